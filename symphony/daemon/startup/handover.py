"""Replaces the daemon's code in place. The lock and the doorbell stay open, so no worker finds the daemon gone."""

from __future__ import annotations

import os
import signal
import sys
from typing import NamedTuple, NoReturn

SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGHUP}
_VARIABLE = "SYMPHONY_RESTART"


class Handover(NamedTuple):
    """The open descriptors that make a process the daemon, and the restart that it answers."""

    lock: int
    doorbell: int
    request: str


def own_command() -> list[str]:
    return [sys.executable, *sys.orig_argv[1:]]


def hand_over(handover: Handover) -> NoReturn:
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # they wait for the new daemon's handlers
    for descriptor in handover[:2]:
        os.set_inheritable(descriptor, True)
    os.execve(sys.executable, own_command(), os.environ | {_VARIABLE: " ".join(map(str, handover))})


def take_handover() -> Handover | None:
    """Call it before starting any process, none of which may inherit the lock."""
    if not (words := os.environ.pop(_VARIABLE, "").split()):
        return None
    handover = Handover(int(words[0]), int(words[1]), words[2])
    for descriptor in handover[:2]:
        os.set_inheritable(descriptor, False)
    return handover
