"""Where a workflow is: its folder, its state and its git checkout."""
