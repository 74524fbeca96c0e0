"""The scheduler's numbers and words, on hand-made states. The simulation covers the interleavings."""

import dataclasses

import pytest

from symphony.daemon.configuration import agents_reach_tracker
from symphony.issue import Blocker, Issue, Rules
from symphony.model.record import Record
from symphony.scheduler import plan as effects
from symphony.scheduler.decide import decide
from symphony.scheduler.state import Config, Now, State
from symphony.scheduler.state.board import IssuesSeen, PollAnswered
from symphony.scheduler.state.conditions import Configured
from symphony.scheduler.state.jobs import DeadlineWaived, JobEnded, JobStarted
from symphony.scheduler.state.journals import JournalRead, LedgerRead
from symphony.status.waiting import waiting_rows
from symphony.times import clock_time
from symphony.workflow.settings import AgentSettings, Settings, WorkerSettings
from tests.support.entries import entry, ledger_entry

RULES = Rules(frozenset({"todo"}), frozenset({"done"}))
NOON = 1_800_014_400.0


class Bench:
    def __init__(self, hosts=(), sections=None, **agent):
        settings = Settings(agent=AgentSettings(**agent), worker=WorkerSettings(hosts), **sections or {})
        config = Config(settings, RULES, "", lease_s=60, agents_reach_tracker=agents_reach_tracker(settings))
        self.state, self.now = State(config, clock_offset=NOON), Now(NOON, 0)
        self.issues, self.effects = {}, []

    def add(self, id, **fields):
        self.issues[id] = dataclasses.replace(
            self.issues.get(id) or Issue(id, id, "Title", "Todo", activity=""), **fields
        )

    def tick(self, seconds=0.0, wall=None):
        """Returns the issues that start a run."""
        self.now = Now(self.now.wall + (seconds if wall is None else wall), self.now.mono + seconds)
        self.state.apply(PollAnswered(list(self.issues.values()), [], self.now.mono, self.now.mono, full=False))
        self.effects = []
        while plan := decide(self.state, self.now):
            self.state.apply(plan)
            if plan.ledger:
                self.state.apply(LedgerRead(plan.ledger))
            for key, entries in plan.entries.items():
                self.state.apply(JournalRead(key, entries, self.now.mono))
            for launch in (effect for effect in plan.effects if isinstance(effect, effects.Launch)):
                self.state.apply(JobStarted(launch.key, launch.job))
            self.effects += plan.effects
        return [effect.key for effect in self.effects if isinstance(effect, effects.Launch) and effect.job == "run"]

    def note(self, key, kind, /, **fields):
        self.state.apply(
            JournalRead(
                key,
                [entry(kind, self.now.wall, run=self.state.records.get(key, Record()).run.number, **fields)],
                self.now.mono,
            )
        )

    def end(self, key, outcome, clean=True, **fields):
        self.note(key, "turn_started")
        self.note(key, "ended", outcome=outcome, clean=clean, **fields)
        self.state.apply(JobEnded(key, self.now.mono))
        return self.tick()

    def reason(self, key):
        return next(row["reason"] for row in waiting_rows(self.state, self.now) if row["key"] == key)


def next_plan(state, now):
    """The first that has something to write or to do."""
    while plan := decide(state, now):
        state.apply(plan)
        if plan.entries or plan.effects:
            return plan


def test_order_is_priority_then_age_then_name():
    bench = Bench()
    for id, priority, created in [("e", 0, "1"), ("d", 2, None), ("c", 2, "2"), ("b", 2, "2"), ("a", 1, "3")]:
        bench.add(id, priority=priority, created_at=created)
    assert bench.tick() == ["a", "b", "c", "d", "e"]


def test_each_wait_says_why():
    bench = Bench(max_concurrent_agents=1)
    bench.add("a")
    bench.add("b")
    bench.add("c", blocked_by=(Blocker("z", "Z-1", "Review"),))
    bench.add("d", refusal="a stranger wrote it")
    bench.tick()
    assert "number 1 in the queue" in bench.reason("b") and "agent.max_concurrent_agents" in bench.reason("b")
    assert (bench.reason("c"), bench.reason("d")) == ("it is blocked by Z-1 (Review)", "a stranger wrote it")


def test_backoff_doubles_up_to_its_limit():
    bench = Bench(max_retry_backoff_ms=50_000)
    bench.add("a")
    bench.tick()
    for attempt, delay_s in enumerate([10, 20, 40, 50, 50], 1):
        bench.end("a", "failed", error="boom")
        assert f"attempt {attempt} is due" in bench.reason("a") and "boom" in bench.reason("a")
        assert (bench.tick(delay_s - 0.5), bench.tick(0.5)) == ([], ["a"])


def test_backoff_keeps_its_length_when_the_clock_goes_back():
    bench = Bench()
    bench.add("a")
    bench.tick()
    bench.end("a", "failed", error="boom")
    assert (bench.tick(1, wall=-86_400), bench.tick(9), bench.tick(1)) == ([], [], ["a"])


def test_a_machine_that_slept_through_a_wait_goes_on_at_once():
    bench = Bench()
    bench.add("a")
    bench.tick()
    bench.note("a", "snoozed", until=NOON + 3600, reason="CI")
    bench.end("a", "snoozed")
    assert (bench.tick(1), bench.tick(0.1, wall=7200)) == ([], ["a"])


def test_only_someone_elses_change_renews_the_runs():
    bench = Bench(max_runs=2)
    bench.add("a")
    bench.tick()
    for number in range(2):
        bench.note("a", "writes", issues=["a"], parts=["text"], until=bench.now.wall)
        bench.add("a", description=f"the agent's own edit {number}")
        bench.end("a", "completed")
        started = bench.tick(1)
    assert started == [] and "agent.max_runs" in bench.reason("a")
    bench.add("a", description="a person's edit")
    assert bench.tick() == ["a"]


def test_failures_that_cost_nothing_slow_down_and_never_end():
    bench = Bench()
    bench.add("a")
    while bench.tick(300):
        bench.note("a", "ended", outcome="failed", error="No such repository.", clean=True)
        bench.state.apply(JobEnded("a", bench.now.mono))
        bench.tick()
    assert "attempt 1001" in bench.reason("a") and bench.tick(3300) == ["a"]


def test_the_token_cap_follows_a_reload_and_a_resume_counts_while_the_run_stops():
    bench = Bench(max_tokens_per_issue=50)
    bench.add("a")
    bench.tick()
    bench.state.apply(Configured(Bench(max_tokens_per_issue=100).state.config))
    bench.tick()
    assert bench.effects == [effects.Wake("a")] and bench.state.records["a"].caps == {"tokens": 100}
    bench.note("a", "tokens", thread="t", input=120, output=0)
    bench.tick()
    bench.note("a", "resumed")
    assert bench.end("a", "stopped") == ["a"]


@pytest.mark.parametrize("read_after_s, wakes", [(0.1, False), (30, True)])
def test_only_a_late_first_read_trusts_the_trackers_clock(read_after_s, wakes):
    bench = Bench()
    bench.add("a")
    bench.tick()
    bench.note("a", "writes", issues=["a"], parts=["text"], until=NOON)
    bench.note("a", "snoozed", until=NOON + 3600, reason="CI")
    bench.note("a", "ended", outcome="snoozed", clean=True)
    bench.state.apply(JobEnded("a", bench.now.mono))
    bench.add("a", title="Edited", updated_at=clock_time(NOON + 10))
    assert bench.tick(read_after_s) == (["a"] if wakes else [])


def test_a_worker_that_waits_for_the_disk_is_not_taken_for_frozen():
    bench = Bench()
    bench.add("a")
    bench.tick()
    for _ in range(3):
        bench.state.apply(DeadlineWaived("a"))
        assert (bench.tick(40), bench.effects) == ([], [])


def test_a_hold_lets_one_run_try_and_counts_against_no_issue():
    bench = Bench(max_runs=1)
    bench.add("a")
    bench.tick()
    bench.end("a", "held", error="Out of credit.", hold={"kind": "usage_limit", "until": NOON + 600})
    assert [effect.attention.kind for effect in bench.effects] == ["hold"]
    bench.add("b")
    assert (bench.tick(599), bench.tick(1), bench.tick(1)) == ([], ["a"], [])
    assert "Out of credit." in bench.reason("b")
    bench.note("a", "progressed")
    assert bench.tick() == ["b"] and not bench.state.ledger.holds


@pytest.mark.parametrize("release", ["resume", "midnight"])
def test_the_daily_cap_stops_all_until_it_is_released(release):
    bench = Bench(max_tokens_per_day=100)
    bench.add("a")
    bench.tick()
    bench.note("a", "tokens", thread="t", input=90, output=30)
    bench.tick()
    assert effects.Wake("a", stop=True) in bench.effects
    assert bench.end("a", "suspended") == [] and "max_tokens_per_day" in bench.reason("a")
    if release == "resume":
        bench.state.apply(LedgerRead([ledger_entry("resumed", bench.now.wall)]))
    assert bench.tick(1 if release == "resume" else 43_200) == ["a"]
    bench.note("a", "tokens", thread="t", input=189, output=30)
    bench.tick()
    assert not bench.effects


def test_token_totals_that_repeat_or_fall_count_once():
    bench = Bench()
    for total in [(100, 10), (100, 10), (150, 15), (0, 0), (20, 2), (10, 1), (30, 3)]:
        bench.note("a", "tokens", thread="t", input=total[0], output=total[1])
    bench.note("a", "tokens", thread="sub-agent", input=7, output=0)
    assert bench.state.records["a"].tokens == 165 + 22 + 22 + 7


def test_a_worker_that_does_not_stop_is_killed():
    bench = Bench()
    bench.add("a")
    bench.tick()
    bench.note("a", "started", pid=1)
    bench.note("a", "paused")
    bench.tick()
    bench.tick(104)
    assert not bench.effects
    bench.tick(1)
    assert bench.effects == [effects.Kill("a")]


def test_a_frozen_fork_server_or_turn_is_killed():
    bench = Bench()
    bench.add("a")
    bench.tick()
    assert (bench.tick(44), bench.effects, bench.tick(1), bench.effects) == ([], [], [], [effects.Kill("a")])
    bench.note("a", "started", pid=1)
    bench.note("a", "turn_started", timeout_s=1000)
    bench.tick()
    assert (bench.tick(1104), bench.effects, bench.tick(1), bench.effects) == ([], [], [], [effects.Kill("a")])


def test_an_answer_from_before_a_run_ended_starts_nothing_in_a_new_daemon():
    state = Bench().state
    run = entry("dispatched", NOON, run=1, attempt=None, host="", tag="t", probes=[], prompt="")
    named = entry("described", NOON, id="a", identifier="a", title="", url=None, state="Todo")
    state.apply(JournalRead("a", [named, run, entry("ended", NOON, run=1, outcome="handed_off", clean=True)], 5))
    state.apply(IssuesSeen([Issue("a", "a", "Title", "Todo")], [], began=4, fresh_at=6))
    state.apply(JournalRead("a", next_plan(state, Now(NOON, 6)).entries["a"], 6))
    assert next_plan(state, Now(NOON, 6)).effects == [effects.Read({"a": "a"})]


def test_issues_take_turns_at_trying_a_hold():
    bench = Bench(max_concurrent_agents=1)
    bench.add("a")
    bench.add("b")
    tries = []
    for _ in range(4):
        tries += bench.tick(300)
        bench.end(tries[-1], "held", error="No such command.", hold={"kind": "codex_not_found"})
    assert tries == ["a", "a", "b", "a"]


@pytest.mark.parametrize("kind, lifts", [("codex_logged_out", True), ("usage_limit", False)])
def test_new_agent_settings_lift_only_a_hold_that_is_about_them(kind, lifts):
    bench = Bench()
    bench.add("a")
    bench.tick()
    bench.end("a", "held", error="No.", hold={"kind": kind})
    bench.state.apply(Configured(bench.state.config))
    assert bench.tick() == []
    bench.state.apply(Configured(dataclasses.replace(bench.state.config, agent_settings="other")))
    assert bench.tick() == (["a"] if lifts else [])


def test_a_step_examines_only_what_changed():
    bench = Bench(max_concurrent_agents=2)
    for id in "abcdef":
        bench.add(id)
    bench.tick()
    bench.note("a", "progressed")
    assert list(decide(bench.state, bench.now).assessments) == ["a"]


def test_an_issue_leaves_a_dead_host_only_on_purpose_and_after_its_lease():
    bench = Bench(hosts=("x", "y"))
    bench.add("a")
    bench.tick()
    bench.note("a", "workspace", path="/w", host="x", ready=True)
    bench.end("a", "held", clean=False, error="No route.", hold={"kind": "host_unreachable"})
    bench.note("a", "chore_failed", error="No route.", until=NOON + 1000)
    bench.state.apply(JobEnded("a", bench.now.mono))
    bench.note("a", "retried", host="y")
    bench.note("a", "chore_failed", error="No route.", until=NOON + 1000)
    assert bench.tick(59) == [] and "not yet proved gone: No route." in bench.reason("a")
    assert bench.tick(1) == ["a"] and bench.state.records["a"].run.host == "y"


def test_a_large_fleet_starts_in_rounds_that_each_follow_a_read():
    state = Bench(max_concurrent_agents=250).state
    issues = [Issue(f"{number:03}", f"A-{number:03}", "Title", "Todo") for number in range(250)]
    state.apply(IssuesSeen(issues, [], 0, 0))
    first = next_plan(state, Now(NOON, 0))
    assert [launch.key for launch in first.effects] == [issue.id for issue in issues[:100]]
    for launch in first.effects:
        state.apply(JournalRead(launch.key, first.entries[launch.key], 2))
        state.apply(JobStarted(launch.key, launch.job))
    (read,) = next_plan(state, Now(NOON + 2, 2)).effects
    assert list(read.ids) == [issue.id for issue in issues[100:200]]


def test_a_queue_that_waits_for_a_state_moves_when_a_running_issue_leaves_that_state():
    bench = Bench(max_concurrent_agents_by_state={"todo": 1})
    rules = Rules(frozenset({"todo", "doing"}), frozenset())
    bench.state.apply(Configured(dataclasses.replace(bench.state.config, rules=rules)))
    bench.add("a")
    bench.add("b")
    assert bench.tick() == ["a"] and bench.tick(1) == []
    bench.add("a", state="Doing")
    assert bench.tick(1) == ["b"]
