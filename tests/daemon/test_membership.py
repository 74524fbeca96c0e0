"""What workflows share with no limits.yaml."""

import contextlib
import itertools
import time

import pytest

from symphony.daemon.sharing.membership import Membership
from symphony.journal.pool import Pool
from symphony.loop import Loop
from symphony.model.entries.ledger import DispatchResumed, Held, Lifted
from symphony.scheduler.state import Config, State
from symphony.scheduler.state.journals import LedgerRead
from symphony.workflow.settings import AgentSettings, Settings
from tests.scheduler.test_decisions import RULES

STAMPS = itertools.count(1)


class Daemon:
    def __init__(self, folder, loop, kind="codex"):
        folder.mkdir()
        self.state, self._loop = State(Config(Settings(agent=AgentSettings(kind=kind)), RULES, "")), loop
        self._membership, self._clock = Membership(self.state, loop, str(folder), folder.name), itertools.count()
        self.step()

    def step(self, *entries):
        """Returns the kinds of agent that others hold."""
        self.state.apply(LedgerRead([entry.stamped(next(STAMPS)) for entry in entries]))
        self._loop.spin(0)
        self._membership.follow(next(self._clock))
        self._membership.tick()
        return list(self.state.held_accounts)


def limit(kind="usage_limit"):
    return Held(id="it", kind=kind, host=None, reason="Spent.", until=time.time() + 600, only="codex")


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    with contextlib.closing(Loop()) as loop:
        yield lambda name, **agent: Daemon(tmp_path / name, loop, **agent)


def test_a_usage_limit_holds_those_on_its_account_until_it_lifts_or_they_resume(start):
    one, other, claude = start("one"), start("other"), start("third", kind="claude")
    one.step(limit("codex_logged_out"))
    assert other.step() == []
    one.step(limit())
    assert (one.step(), other.step(), claude.step()) == ([], ["codex"], [])
    late = start("late")
    assert "one uses the same account" in late.state.held_accounts["codex"], "before its first decision"
    assert other.step(DispatchResumed()) == [] and late.step() == ["codex"]
    one.step(limit())
    assert other.step() == ["codex"]
    one.step(Lifted(id="it"))
    assert other.step() == late.step() == []


def test_a_quiet_step_reads_nobodys_file(start, monkeypatch):
    one, _ = start("one"), start("other")
    monkeypatch.delattr(Pool, "others")
    assert one.step() == []


def test_a_pool_that_cannot_be_used_stops_nothing(start, tmp_path):
    (tmp_path / "home").touch()
    one = start("one")
    assert one.step(limit()) == [] and not one.state.troubles and not one.state.shared
