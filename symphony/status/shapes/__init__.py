"""The type of every row and body that the CLI, the API and the dashboard show. Field names are published.

Times are UTC text, as `clock_time` gives it. What `symphonyctl status` loads imports these only for type checking.
"""
