"""The two programs: symphony and symphonyctl."""
