import errno
import os
import signal

import pytest

from symphony.errors import RateLimited, TokenRefused, TrackerError
from symphony.trackers import aside
from tests.support.trackers.network import private_authority

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
KILLED = TrackerError("killed")


def test_a_large_result_comes_back_and_no_process_is_left():
    pid, content = aside.run(lambda: (os.getpid(), b"x" * 2**20), KILLED)
    assert pid != os.getpid() and len(content) == 2**20
    with pytest.raises(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)


def test_an_error_keeps_its_class_and_fields():
    def fail():
        raise RateLimited("Wait.", 7)

    with pytest.raises(RateLimited, match="Wait") as raised:
        aside.run(fail, KILLED)
    assert raised.value.wait_s == 7


def test_a_killed_process_is_an_error():
    with pytest.raises(TrackerError, match="killed"):
        aside.run(lambda: os.kill(os.getpid(), signal.SIGTERM), KILLED)


def test_the_process_holds_none_of_the_workers_files(tmp_path):
    with open(tmp_path / "lock", "w") as lock, pytest.raises(OSError, match="Bad file descriptor"):
        aside.run(lambda: os.fstat(lock.fileno()), KILLED)


def test_the_work_is_done_here_when_no_process_can_start(monkeypatch):
    def refuse():
        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")

    monkeypatch.setattr(os, "fork", refuse)
    assert aside.run(os.getpid, KILLED) == os.getpid()


def test_a_worker_keeps_what_its_requests_taught_it(make_board, tmp_path, monkeypatch):
    context, authority = private_authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    monkeypatch.setattr(aside, "is_wanted", lambda: True)
    board = make_board("github", tls=context)
    id, tracker = board.add(), board.open()
    assert tracker.fetch([id]) == tracker.fetch([id])
    with pytest.raises(TokenRefused):
        board.open({"token": "wrong-token"}).fetch([id])
    board.server.allowance = 0
    for _ in range(2):
        with pytest.raises(RateLimited):
            tracker.fetch([id])
    assert [request.status for request in board.server.requests] == [200, 304, 401, 403]
