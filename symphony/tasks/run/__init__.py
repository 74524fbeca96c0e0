"""A task's runs and chores, inside a worker."""
