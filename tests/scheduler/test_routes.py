"""Routes in the scheduler's decisions. The simulation covers the interleavings."""

import dataclasses

import pytest

from symphony.model.caps import Unit
from symphony.model.entries.turns import ThreadOpened
from symphony.scheduler import plan as effects
from symphony.scheduler.state.conditions import Configured
from symphony.scheduler.state.jobs import JobEnded
from symphony.status.waiting import waiting_rows
from symphony.workflow.settings import RepositorySettings, Route, RouteCondition
from tests.scheduler.test_decisions import Bench

CLAUDE = Route(RouteCondition(label=("claude",)), agent={"kind": "claude", "max_tokens_per_issue": 7})
LARGE = Route(RouteCondition(min_attempt=1), agent={"model": "large"})
WEB = Route(RouteCondition(label=("web",)), repository={"url": "/web.git"})


def routed(*routes):
    return Bench(sections={"routes": routes, "repository": RepositorySettings("/server.git")})


def reload(bench, **sections):
    config = bench.state.config
    bench.state.apply(
        Configured(dataclasses.replace(config, settings=dataclasses.replace(config.settings, **sections)))
    )


def test_only_a_failure_moves_an_issue_up_and_it_stays_there():
    bench, seen = routed(LARGE), []
    bench.add("a")
    bench.tick()
    for outcome in ("completed", "failed", "completed"):
        bench.end("a", outcome)
        assert bench.tick(60) == ["a"]
        seen.append(len(bench.state.records["a"].routing.routes))
    assert seen == [0, 1, 1]


def test_another_agent_has_its_own_cap_and_a_new_thread_with_what_people_said():
    bench = routed(CLAUDE)
    bench.add("a")
    bench.tick()
    bench.note("a", "thread", id="first", replaces=False)
    bench.note("a", "said", text="Use tabs.")
    bench.note("a", "told", notes=[1])
    bench.add("a", labels=("claude",))
    bench.end("a", "completed")
    assert bench.tick(2) == ["a"]
    record = bench.state.records["a"]
    record.fold([ThreadOpened("second", replaces=False, kind="claude")])
    assert (record.routing.agent, record.caps, record.told) == ("claude", {Unit.TOKENS: 7}, ["Use tabs."])


@pytest.mark.parametrize(
    "kind, labels", [("usage_limit", ("claude",)), ("claude_logged_out", ("claude",)), ("remote_unreachable", ("web",))]
)
def test_a_hold_binds_only_what_has_the_fault(kind, labels):
    bench = routed(CLAUDE, WEB)
    bench.add("a", labels=labels)
    bench.tick()
    bench.end("a", "held", error="It says no.", hold={"kind": kind})
    bench.add("b", labels=labels)
    bench.add("c")
    assert bench.tick() == ["c"] and "It says no." in bench.reason("b")
    bench.note("c", "progressed")
    assert bench.tick() == [] and bench.state.ledger.holds
    for name in "ab":
        bench.add(name, state="Done")
    bench.tick(400)
    assert not bench.state.ledger.holds, "nobody is left to try it"


def test_a_usage_limit_does_not_hold_the_agent_that_replaces_it():
    bench = Bench()
    bench.add("a")
    bench.tick()
    assert bench.end("a", "held", error="Spent.", hold={"kind": "usage_limit"}) == []
    reload(bench, agent=dataclasses.replace(bench.state.config.settings.agent, kind="claude"))
    assert bench.tick() == ["a"]


@pytest.mark.parametrize("has_worked", [False, True])
def test_a_workspace_leaves_its_repository_unasked_only_if_it_holds_no_work(has_worked):
    bench = routed(WEB)
    bench.add("a")
    bench.tick()
    bench.note("a", "workspace", path="/w/a", host="", ready=True)
    bench.note("a", "turn_ended", status="completed", worked=has_worked)
    bench.add("a", labels=("web",))
    bench.tick()
    assert "another repository" in bench.state.records["a"].run.stop
    bench.note("a", "ended", outcome="stopped", clean=True)
    bench.state.apply(JobEnded("a", bench.now.mono))
    assert bench.tick(2) == []
    if has_worked:
        assert "/server.git" in bench.reason("a") and "symphonyctl retry a --fresh" in bench.reason("a")
        assert bench.state.index.attention and not bench.state.jobs.live
        bench.note("a", "work_given_up")
        bench.tick()
    assert effects.Launch("a", "remove") in bench.effects
    bench.note("a", "removed")
    bench.state.apply(JobEnded("a", bench.now.mono))
    assert bench.tick(2) == ["a"] and bench.state.records["a"].routing.target.url == "/web.git"


@pytest.mark.parametrize(
    "route, url, is_orphaned",
    [
        (dataclasses.replace(WEB, when=RouteCondition(label=("front",))), "/web.git", False),
        (dataclasses.replace(WEB, repository={"url": "git@example.com:acme/web"}), "git@example.com:acme/web", False),
        (dataclasses.replace(WEB, repository={"url": "/other.git"}), "/web.git", True),
        (LARGE, "/web.git", True),
    ],
)
def test_a_run_keeps_its_agent_and_repository_through_an_edit_of_the_routes(route, url, is_orphaned):
    bench = routed(CLAUDE, WEB)
    bench.add("a", labels=("claude", "web"))
    bench.tick()
    reload(bench, routes=(route,))
    choice = bench.state.config.router.recall(bench.state.records["a"].routing)
    assert (choice.settings.agent.kind, choice.settings.repository.url) == ("claude", url)
    assert choice.is_orphaned == is_orphaned


@pytest.mark.parametrize(
    "part, before, after",
    [("labels", (), ("claude", "web")), ("labels", ("claude",), ()), ("priority", 3, 1)],
    ids=["added", "removed", "priority"],
)
def test_an_agents_edit_chooses_no_route_until_a_person_makes_it_again(part, before, after):
    bench = routed(CLAUDE, WEB, dataclasses.replace(LARGE, when=RouteCondition(priority=(1,))))
    bench.add("a", **{part: before})
    bench.tick()
    record = bench.state.records["a"]
    routes = record.routing.routes
    bench.note("a", "writes", issues=["a"], parts=[part], until=bench.now.wall)
    bench.add("a", **{part: after})
    for _ in range(3):  # until the call is forgotten
        bench.tick(100)
    bench.add("a", labels=(*bench.issues["a"].labels, "by hand"))
    bench.tick(1)
    assert not record.run.stop
    bench.end("a", "completed")
    assert "an agent changed them" in waiting_rows(bench.state, bench.now)[0]["routes"][-1]
    assert bench.tick(2) == ["a"] and record.routing.routes == routes and "by hand" in record.routing.traits.labels
    assert record.traits_of(bench.issues["a"], 0) == record.routing.traits, "its worker would stop after each turn"
    for value in (before, after):
        bench.add("a", **{part: value})
        bench.tick(1)
    bench.end("a", "completed")
    assert bench.tick(2) == ["a"] and record.routing.routes != routes
