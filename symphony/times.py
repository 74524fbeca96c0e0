"""Moments as UTC text and back, and how long to wait before trying again."""

import time
from datetime import datetime, timezone


def clock_time(moment: float) -> str:
    """To the second, as the status and the API show times."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def exact_time(moment: float) -> str:
    """In the form that `Issue` has its times in, with which it can be compared as text."""
    return datetime.fromtimestamp(moment, timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def moment_of(text: str) -> float:
    """Seconds since 1970, from either form."""
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def backoff_s(failures: int, first_s: float, longest_s: float) -> float:
    """Doubles with each failure in a row."""
    return min(first_s * 2.0 ** min(failures - 1, 20), longest_s)
