"""Ways to run the real symphonyctl on a stage."""

import contextlib
import fcntl
import json
import os
import pty
import struct
import subprocess
import termios

from tests.support.stage import PROGRAMS, until

CTL = PROGRAMS / "symphonyctl"


def run(stage, *args, cwd=None, env=None, expect=0, input="", program=CTL):
    done = subprocess.run(
        [program, *args],
        cwd=cwd or stage.workflow.parent,
        env=stage.env | (env or {}),
        input=input,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=120,
    )
    assert done.returncode == expect, done.stdout + done.stderr
    assert 'File "' + str(CTL) not in done.stderr, done.stderr
    return done


def read(stage, *args, **options):
    return json.loads(run(stage, *args, "--json", **options).stdout)


class Background:
    """A command that goes on running. With a `size` of columns and rows, its output is a terminal."""

    def __init__(self, stage, *args, size=None, env=None):
        self._output, theirs = pty.openpty() if size else os.pipe()
        if size:
            fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        environment = stage.env | {"TERM": "xterm", "NO_COLOR": "", "LC_ALL": "C.UTF-8"} | (env or {})
        self.process = subprocess.Popen(
            [CTL, *args], cwd=stage.workflow.parent, env=environment, stdout=theirs, stderr=theirs
        )
        os.close(theirs)
        os.set_blocking(self._output, False)
        self._seen = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._output)

    def text(self):
        with contextlib.suppress(OSError):
            while data := os.read(self._output, 65536):
                self._seen += data
        return self._seen.decode(errors="replace").replace("\r\n", "\n")

    def shows(self, words):
        until(f"{words!r} is printed", lambda: words in self.text())

    def finish(self):
        until("the command ends", lambda: (self.text(), self.process.poll())[1] is not None)
        return self.text()
