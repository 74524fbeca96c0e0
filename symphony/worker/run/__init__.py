"""One run: its turns, their limits, and the agent's tools."""
