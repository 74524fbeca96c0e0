import contextlib
import errno
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from symphony.errors import RateLimited, TokenRefused, TrackerError
from symphony.http.allowance import Allowance
from symphony.loop import Loop
from symphony.worker.process import aside
from tests.support.stage import alive, until
from tests.support.trackers.boards import BOARDS
from tests.support.trackers.network import private_authority

pytestmark = [
    pytest.mark.skipif(not aside.IS_AVAILABLE, reason="needs Linux"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]


def outcome_of(work, allowance=None):
    outcomes = []
    with contextlib.closing(Loop()) as loop:
        aside.call(loop, allowance or Allowance("Test"), work, outcomes.append)
        loop.wait(lambda: outcomes)
    return outcomes[0]


def test_a_large_result_comes_back_and_no_process_or_descriptor_is_left():
    descriptors = psutil.Process().num_fds()
    pid, content = outcome_of(lambda: (os.getpid(), b"x" * 2**20))
    assert pid != os.getpid() and len(content) == 2**20
    assert not psutil.pid_exists(pid) and psutil.Process().num_fds() <= descriptors


def test_an_error_keeps_its_class_and_fields():
    def fail():
        raise RateLimited("Wait.", 7)

    error = outcome_of(fail)
    assert isinstance(error, RateLimited) and (str(error), error.wait_s) == ("Wait.", 7)


def test_a_killed_process_is_an_error():
    error = outcome_of(lambda: os.kill(os.getpid(), signal.SIGTERM))
    assert isinstance(error, TrackerError) and "killed" in str(error)


def test_the_process_holds_none_of_the_workers_files(tmp_path):
    with open(tmp_path / "lock", "w") as lock:
        assert outcome_of(lambda: os.fstat(lock.fileno())).errno == errno.EBADF


def test_a_limit_on_processes_is_an_error_that_names_it(monkeypatch):
    def refuse():
        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")

    monkeypatch.setattr(os, "fork", refuse)
    error = outcome_of(os.getpid)
    assert isinstance(error, TrackerError) and "Resource temporarily unavailable" in str(error)


def test_a_call_that_hangs_ends_with_its_worker():
    code = """
import time
from symphony.loop import Loop
from symphony.http.allowance import Allowance
from symphony.worker.process import aside
aside.call(Loop(), Allowance("Test"), lambda: time.sleep(600), print)
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", code]) as worker:
        try:
            (caller,) = until("the call is under way", psutil.Process(worker.pid).children)
        finally:
            worker.kill()
    until("the call has ended", lambda: not alive(caller.pid))


def test_a_worker_heeds_the_rate_limit_that_one_of_its_calls_met(tmp_path, monkeypatch):
    context, authority = private_authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    monkeypatch.setenv("no_proxy", "*")
    with contextlib.closing(BOARDS["github"](tmp_path, tls=context)) as board:
        id, tracker, stranger = board.add(), board.open(), board.open({"token": "wrong-token"})
        assert [issue.id for issue in outcome_of(lambda: tracker.fetch([id])).issues] == [id]
        assert isinstance(outcome_of(lambda: stranger.fetch([id])), TokenRefused)
        board.server.allowance = 0
        for _ in range(2):
            assert isinstance(outcome_of(lambda: tracker.fetch([id]), tracker.allowance), RateLimited)
        assert [request.status for request in board.server.requests] == [200, 401, 403]


def test_the_wait_after_a_limit_that_names_no_end_doubles_from_call_to_call(tmp_path, monkeypatch):
    waits, monotonic = [], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(waits) * 2)
    with contextlib.closing(BOARDS["github"](tmp_path)) as board:
        id, tracker = board.add(), board.open()
        board.server.fault = lambda: (403, {}, {"message": "You have exceeded a secondary rate limit."})
        for _ in range(6):
            waits.append(outcome_of(lambda: tracker.fetch([id]), tracker.allowance).wait_s)
    assert [round(wait_s / 60) for wait_s in waits] == [1, 2, 4, 8, 15, 15]
