import queue

import pytest

from symphony.daemon.reload.reloader import ASK_AGAIN_S, SAVE_S, Reloader
from symphony.daemon.reload.switch_watch import Look, SwitchWatch
from symphony.errors import TrackerError
from symphony.scheduler.state import Trouble
from tests.support.stage import until

BROKEN = "---\nagent: [\n---\nWork.\n"
GOOD = "---\nagent: {max_concurrent_agents: 3}\n---\nWork.\n"


@pytest.fixture
def reloader(configuration, state):
    return Reloader(configuration, None, state, lambda _: None)


@pytest.fixture
def check(reloader, monkeypatch):
    def check(text, now=0, hold=None):
        monkeypatch.setattr(SwitchWatch, "tick", lambda *_: Look((hash(text),), text, hold))
        return reloader.check(now)

    return check


def test_an_edit_is_put_in_force_once_and_keeps_the_tracker(check, reloader, configuration):
    assert [check("Work.\n"), check(GOOD), check(GOOD)] == [False, True, False]
    assert reloader.current.settings.agent.max_concurrent_agents == 3
    assert reloader.current.tracker is configuration.tracker


def test_a_broken_file_holds_dispatch_at_once_and_is_reported_if_it_stays(check, reloader, configuration, state):
    assert not check(BROKEN) and state.reloading and not state.troubles
    assert not check(BROKEN, now=SAVE_S) and "last good settings" in state.troubles[Trouble.WORKFLOW]
    assert reloader.current is configuration
    assert check("Work.\n") and not state.reloading and not state.troubles


def test_a_new_project_waits_for_its_tracker_and_is_asked_again(check, reloader, configuration, state, monkeypatch):
    answers = queue.SimpleQueue()

    def key_prefix(*_):
        if isinstance(answer := answers.get(), Exception):
            raise answer
        return answer

    monkeypatch.setattr("symphony.daemon.reload.reloader.may_be_renamed", lambda *_: True)
    monkeypatch.setattr("symphony.daemon.reload.reloader.SAVE_S", 0)
    monkeypatch.setattr("symphony.daemon.configuration.key_prefix", key_prefix)
    renamed = "---\ntracker: {provider: {path: other}}\n---\nWork.\n"
    assert not check(renamed) and state.reloading and reloader.current is configuration
    answers.put(TrackerError("Down."))
    until("it is reported", lambda: check(renamed) or state.troubles)
    assert "Down." in state.troubles[Trouble.WORKFLOW] and reloader.current is configuration
    answers.put("same-")
    until("it is in force", lambda: check(renamed, now=ASK_AGAIN_S))
    assert reloader.current.scheduling.prefix == "same-" and not state.reloading and not state.troubles


def test_a_switch_of_branches_holds_dispatch_until_it_is_undone(check, reloader, configuration, state):
    assert not check(None, hold="Switched.") and state.troubles == {Trouble.BRANCH_SWITCHED: "Switched."}
    assert check("Work.\n") and not state.troubles and reloader.current is configuration
