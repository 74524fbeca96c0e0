import json
import logging
import os
from pathlib import Path

from symphony.journal import fifo
from symphony.journal.layout import StateFolder
from symphony.worker.process import log


def test_no_line_is_lost_while_the_daemon_is_behind(tmp_path):
    state = StateFolder(str(tmp_path))
    doorbell = fifo.hold(state.doorbell)
    messages = [f"{number} {'x' * 1000}" for number in range(200)]
    for message in messages:
        log.send(state, logging.WARNING, message, {})
    lines = fifo.drain(doorbell) + Path(state.spool).read_bytes()
    os.close(doorbell)
    assert [json.loads(line)["message"] for line in lines.splitlines()] == messages
