"""What `symphonyctl init` learns from a project, and the WORKFLOW.md that it makes of that."""
