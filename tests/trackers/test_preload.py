"""A worker imports nothing after it starts, so `preload` must have loaded all that its tracker calls use."""

import json
import subprocess
import sys

import pytest

from symphony.trackers.registry import KINDS
from tests.support.trackers.network import private_authority

WORKER = """
import json, os, sys, threading
from symphony.errors import TrackerError
from symphony.trackers import registry
from symphony.workflow.settings import TrackerSettings

kind, provider, folder, id, calls = json.loads(sys.argv[1])
tracker = registry.open_tracker(TrackerSettings(kind, provider), folder)
tracker.preload()
assert threading.active_count() == 1
if worker := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
sys.addaudithook(lambda event, args: os.write(1, f"imported {args[0]}\\n".encode()) if event == "import" else None)
(issue,) = tracker.fetch([id]).issues
assert tracker.find([issue.identifier])
assert tracker.post(id, "登录?", "marker") in tracker.comments(id, issue.created_at)
results = [tracker.call_tool(tracker.tools[0].name, call, issue).success for call in calls]
try:
    tracker.comments("999999")
except TrackerError:
    print(results, flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("kind", KINDS)
def test_no_call_imports_anything(make_board, kind, tmp_path, monkeypatch):
    context, authority = private_authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    board = make_board(kind, **{} if kind == "local" else {"tls": context})
    id = board.add("Text")
    calls = [{"query": "{ broken"}, board.closing_call(board.open().fetch([id]).issues[0])]
    if board.server:
        faults = [(502, {}, b"")]
        board.server.fault = lambda: faults.pop() if faults else None
    job = json.dumps([kind, board.provider, board.folder, id, calls])
    done = subprocess.run([sys.executable, "-c", WORKER, job], capture_output=True, text=True)
    assert done.stdout == "[False, True]\n", done.stderr
