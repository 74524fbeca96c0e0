"""The coding agents, behind one interface."""
