"""One run: workspace, hooks, turns and agent tools."""
