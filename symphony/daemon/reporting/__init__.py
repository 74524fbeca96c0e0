"""Tells people what the daemon knows and decides: the files of `status`, and lines in the log."""
