"""On PYTHONPATH, makes whichever process writes a chosen journal line kill itself.

$CRASH_PLAN is a folder. Its plan.json lists crashes: the end of the name of the journal's folder, a text in the
line, and the moment, which is before, midway or synced. Each happens once, and leaves a file that says so.
"""

import json
import os
import signal
from pathlib import Path

PLAN = Path(os.environ["CRASH_PLAN"])
CRASHES = json.loads((PLAN / "plan.json").read_text())
real_write = os.write


def write(descriptor, data):
    path = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
    if path.name == "journal.jsonl":
        for number, (name, text, moment) in enumerate(CRASHES):
            if path.parent.name.endswith(name) and text.encode() in data and not (PLAN / f"fired-{number}").exists():
                (PLAN / f"fired-{number}").touch()
                real_write(descriptor, {"before": b"", "midway": data[: len(data) // 2], "synced": data}[moment])
                os.fsync(descriptor)
                os.kill(os.getpid(), signal.SIGKILL)
    return real_write(descriptor, data)


os.write = write
