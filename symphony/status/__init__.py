"""The read model that the CLI, the API and the dashboard show."""
