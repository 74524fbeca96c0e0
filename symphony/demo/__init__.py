"""A scripted model and a sample board."""
