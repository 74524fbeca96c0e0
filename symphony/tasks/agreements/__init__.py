"""A task's terms, free of I/O: what notes and labels say, who may decide what, and what a delivery must show."""
