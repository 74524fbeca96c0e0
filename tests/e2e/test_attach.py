"""`symphonyctl attach`, with the real Codex in a real terminal."""

import contextlib
import fcntl
import os
import pty
import signal
import struct
import subprocess
import termios

import pytest

from symphony.demo.model import shell
from symphony.text import printable
from tests.cli.running import CTL, run
from tests.e2e.test_hosts_ssh import serve, use  # noqa: F401 - a fixture
from tests.support.stage import until
from tests.support.trackers.linear import TOKEN


class Terminal:
    def __init__(self, stage, *words):
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 120, 0, 0))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        environment = stage.env | {"TERM": "xterm"}
        self.process = subprocess.Popen(
            ["setsid", "-c", CTL, *words], cwd=stage.workflow.parent, env=environment, **streams
        )
        os.close(theirs)
        os.set_blocking(self._ours, False)
        self._seen = b""

    def text(self):
        """Without spaces, which a program may draw by moving the cursor."""
        with contextlib.suppress(OSError):
            while data := os.read(self._ours, 65536):
                self._seen += data
                os.write(self._ours, b"\x1b[1;1R" * data.count(b"\x1b[6n"))
        return "".join(printable(self._seen.decode(errors="replace")).split())

    def close(self):
        print(self.text())
        self.process.kill()
        self.process.wait()
        os.close(self._ours)


@pytest.mark.parametrize("is_remote", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_person_gets_the_thread_and_a_signal_hands_it_back(stage, model, serve, is_remote):  # noqa: F811
    name = stage.linear.add()
    run(stage, "say", name, "Hello")
    assert "has no thread yet" in run(stage, "attach", name, expect=1).stderr
    if is_remote:
        use(stage, serve("far"))
    model.script = lambda _: shell("sleep 60", yield_time_ms=3000)
    stage.start()
    until("the agent works", lambda: len(model.requests) > 1)
    with contextlib.closing(Terminal(stage, "attach", name)) as terminal:
        until("the thread is shown", lambda: f"Workon{name}" in terminal.text())
        record = stage.record(name)
        assert record.paused and not record.is_live
        programs = [each for each in stage.processes() if "resume" in each.cmdline() and "codex" in each.name()]
        assert programs and not any(TOKEN in str(each.environ()) for each in programs)
        terminal.process.send_signal(signal.SIGTERM)
        until("it is handed back", lambda: "ishandedback." in terminal.text())
    until("it runs again", lambda: stage.record(name).run.number == 2 and stage.record(name).run.progressed)
    assert stage.record(name).run.thread == record.thread
