"""What `symphonyctl task` does: proposals and decisions, under a person's own token."""
