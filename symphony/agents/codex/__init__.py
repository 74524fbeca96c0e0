"""The client of the Codex app-server."""
