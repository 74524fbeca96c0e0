"""Workspaces that borrow from the mirror: making them, updating them, and taking their work out."""
