"""What a reviewer reads: the rows of `review[]`, a change in full, and its diff."""
