"""Puts an edited workflow in force while the daemon runs."""
