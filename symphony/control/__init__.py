"""The operator's commands, for symphonyctl and the HTTP API alike."""
