"""From a new process to the one daemon of a workflow, on the right state."""
