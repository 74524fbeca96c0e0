"""How long to wait before trying again."""


def backoff_s(failures: int, first_s: float, longest_s: float) -> float:
    """Doubles with each failure in a row."""
    return min(first_s * 2.0 ** min(failures - 1, 20), longest_s)
