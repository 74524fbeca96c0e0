import os
import time
from types import SimpleNamespace

import pytest

from symphony.daemon import poller as poller_module
from symphony.daemon.configuration import Configuration
from symphony.daemon.poller import Poller
from symphony.errors import RateLimited, TokenRefused, TrackerError
from symphony.scheduler.plan import Read
from symphony.scheduler.state import Trouble


@pytest.fixture
def poller(configuration, state, store, loop, monkeypatch):
    monkeypatch.setattr(poller_module, "time", SimpleNamespace(monotonic=lambda: 100, time=time.time))
    return Poller(state, store, loop, configuration.reconciler)


def test_a_refused_token_holds_dispatch_until_a_poll_is_answered(poller, state, loop):
    poller.tick(100)
    loop.finish(TokenRefused("No."))
    assert (state.troubles, poller.health["status"]) == ({Trouble.TOKEN_REFUSED: "No."}, "refused")
    poller.tick(poller.tick(100))
    loop.finish()
    assert (state.troubles, poller.health["status"]) == ({}, "ok")
    assert [issue.identifier for issue in state.board.issues.values()] == ["TASK-1"]


def test_a_quiet_poll_leaves_the_health_alone_and_marks_its_time(poller, store, loop):
    poller.tick(100)
    loop.finish()
    poller.health = health = poller.health | {"last_success_at": "1970-01-01T00:00:00Z"}
    os.utime(store.folder.last_answer, (0, 0))
    poller.tick(poller.tick(100))
    loop.finish()
    assert poller.health == health and os.path.getmtime(store.folder.last_answer) > 0


def test_a_rate_limit_outranks_a_refresh(poller, loop):
    poller.tick(100)
    loop.finish(RateLimited("Slow down.", wait_s=600))
    poller.refresh()
    assert poller.tick(101) == 700 and not loop.pending


def test_an_answer_of_a_replaced_tracker_is_dropped(poller, configuration, state, loop):
    poller.tick(100)
    poller.use(Configuration(configuration.workflow).reconciler)
    loop.finish()
    assert not state.board.polled and not state.board.issues


def test_failed_reads_back_off_until_one_is_answered(poller, state, loop, key):
    read, delays = Read({key: state.records[key].id}), []
    for error in [*[TrackerError("Down.")] * 6, None, TrackerError("Down.")]:
        state.apply(read)
        poller.read(read.ids)
        loop.finish(error)
        delays += [state.board.read_after - 100] if error else []
    assert delays == [1, 2, 4, 8, 16, 30, 1]
    assert not state.board.reading and not state.board.reads_under_way
