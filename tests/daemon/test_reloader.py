import pytest

from symphony.daemon.reload.reloader import SAVE_S, Reloader
from symphony.daemon.reload.switch_watch import Look, SwitchWatch
from symphony.scheduler.state import Trouble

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


def test_a_switch_of_branches_holds_dispatch_until_it_is_undone(check, reloader, configuration, state):
    assert not check(None, hold="Switched.") and state.troubles == {Trouble.BRANCH_SWITCHED: "Switched."}
    assert check("Work.\n") and not state.troubles and reloader.current is configuration
