"""The loop, polling, starting and adopting workers, reload and cleanup."""
