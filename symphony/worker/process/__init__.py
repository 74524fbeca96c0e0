"""The fork server, and what every worker process has."""
