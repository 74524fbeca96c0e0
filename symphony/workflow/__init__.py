"""WORKFLOW.md as settings and a prompt."""
