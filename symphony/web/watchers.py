"""Whether a dashboard is open. The server goes with the daemon, and to a page every end would look like a crash."""

from __future__ import annotations

import math
import time

POLL_S = 3.0  # more than a visible page's pause between two requests
_last_asked = -math.inf


def note() -> None:
    global _last_asked
    _last_asked = time.monotonic()


def let_them_see_the_end() -> None:
    if time.monotonic() - _last_asked < POLL_S:
        time.sleep(POLL_S)
