"""Dollars, and the limits that a user's workflows share."""

import json
import shlex
import sys

import pytest

from symphony.control import commands
from tests.support.paths import ROOT
from tests.support.stage import HOLD, alive, until
from tests.support.team import Team

PRICES = {"Scripted": {"input": 1000, "output": 0}}  # a dollar for 1,000 tokens


@pytest.fixture
def team(request, tmp_path):
    team = Team(tmp_path, getattr(request, "param", 2))
    yield team
    team.close()
    for stage in team.stages:
        if stage.daemon:
            print(f"--- {stage.folder}\n{stage.output()[-2000:]}")
            assert "Traceback" not in stage.output()


def waits_for(stage, name, words):
    until(f"{name} waits for {words}", lambda: words in stage.row("queued", name)["reason"])


def test_a_cap_in_dollars_needs_a_price_and_then_no_daemon(stage):
    name = stage.linear.add()
    stage.plan(name, [["hold", "go"], ["tokens", 1500, 0], ["hold"]], [["tokens", 100, 0], ["hold"]])
    stage.configure(agent={"max_usd_per_issue": 1.2})
    stage.start()
    waits_for(stage, name, "the model scripted has no price")
    assert not stage.events("turn/start") and "scripted has no price" in stage.ctl("check", "--json").stdout
    stage.configure(agent={"max_usd_per_issue": 1.2}, prices=PRICES)
    pid = stage.wait("turn/start")[0]["pid"]
    stage.kill_daemon()
    stage.open_gate("go")
    until("the agent stops", lambda: not alive(pid))
    stage.configure(agent={"max_usd_per_issue": 1.2}, prices={"scripted": {"input": 2000, "output": 0}})
    stage.start()
    assert "$1.50 (agent.max_usd_per_issue)" in stage.row("blocked", name)["reason"]
    commands.resume(stage.state, name)
    until("only new tokens have the new price", lambda: stage.status()["codex_totals"]["cost_usd"] == 1.7)
    (row,) = json.loads(stage.ctl("usage", "--by", "model", "--json").stdout)["rows"]
    assert (row["model"], row["cost_usd"], row["cached_input_tokens"]) == ("scripted", 1.7, 0)
    assert "$1.70" in stage.ctl("show", name).stdout and "$1.70 today" in stage.ctl("status").stdout


def test_slots_outlast_a_daemon_and_a_broken_file_and_a_usage_limit_is_passed_on(team):
    one, other = team.stages
    team.limits.write_text("max_concurrent_agents: [")
    first, second = one.linear.add(), other.linear.add()
    one.plan(first, [["hold", "go"], one.move("Done")])
    other.plan(second, [["fail", "Try tomorrow.", "usageLimitExceeded"]])
    one.start()
    waits_for(one, first, "Nothing starts until the shared limits can be read")
    team.limits.write_text("max_concurrent_agents: 1")
    one.wait("turn/start")
    one.kill_daemon()
    other.start()
    waits_for(other, second, f"max_concurrent_agents in {team.limits}")
    team.limits.write_text("max_concurrent_agent: 5")
    other.kill_daemon()
    other.start()
    until("it is reported", lambda: any("last good limits" in row["reason"] for row in other.status()["attention"]))
    other.let_polls_pass()
    assert not other.events("launch")
    one.open_gate("go")
    waits_for(other, second, "usage limit")
    team.limits.unlink()
    third = one.linear.add()
    one.start()
    waits_for(one, third, f"{other.workflow} uses the same account")
    assert not one.events("launch", third) and commands.resume(one.state) == "Each hold is tried again."
    one.wait("turn/start", third)


def test_a_shared_cap_binds_workers_that_have_no_daemon(team):
    team.limits.write_text("max_usd_per_day: 1")
    for stage in team.stages:
        name = stage.linear.add()
        stage.plan(name, [["hold", "go"], ["tokens", 600, 0], ["hold"]], HOLD)
        stage.configure(prices=PRICES)
        stage.start()
    pids = [stage.wait("turn/start")[0]["pid"] for stage in team.stages]
    one, other = team.stages
    one.kill_daemon(), other.kill_daemon()
    one.open_gate("go")
    until("the first has spent", lambda: one.record(name).tokens)
    other.open_gate("go")
    until("the second stops", lambda: not alive(pids[1]))
    one.start()
    waits_for(one, name, f"max_usd_per_day ($1.00) in {team.limits}")
    team.limits.write_text("max_usd_per_day: 2")
    one.wait("turn/start", count=2)


@pytest.mark.parametrize("team", [5], indirect=True)
@pytest.mark.slow
def test_five_workflows_that_are_killed_at_random_keep_to_one_limit_and_leak_no_slot(team):
    team.work_under_kills(limit=2, issues=2, kills=6, seed=1)
    team.prove_all_slots_free(2)
    assert team.most_at_once() == 2


def test_a_cap_that_one_route_gives_to_anothers_acp_agent_holds_only_the_issues_that_match_both(stage):
    both, one = stage.linear.add(labels=["cheap", "capped"]), stage.linear.add("Backlog", labels=["cheap"])
    routes = [
        {"when": {"label": "capped"}, "agent": {"max_tokens_per_issue": 1000}},
        {"when": {"label": "cheap"}, "agent": {"kind": "acp"}},
    ]
    command = shlex.join([sys.executable, "-SE", str(ROOT / "tests/agents/acp/scripted_agent.py"), "{}"])
    stage.configure("[]", routes=routes, acp={"command": command}, agent={"max_retry_backoff_ms": 600_000})
    stage.start()
    waits_for(stage, both, "agent.max_tokens_per_issue of route 1 cannot be counted")
    stage.linear.edit(one, state="Todo")
    stage.row("running", one)
    until("the other has a turn", lambda: stage.record(one).run.turns)
    assert not stage.record(both).run.turns and not stage.record(one).run.probes
