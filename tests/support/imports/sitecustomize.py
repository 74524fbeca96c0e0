"""On PYTHONPATH, lists in the file $LATE_IMPORTS every module that a forked process loads."""

import os
import sys

PID, LIST = os.getpid(), os.environ["LATE_IMPORTS"]


def on_event(event, arguments):
    if event == "import" and os.getpid() != PID:
        with open(LIST, "ab") as file:
            file.write(arguments[0].encode() + b"\n")


sys.addaudithook(on_event)
