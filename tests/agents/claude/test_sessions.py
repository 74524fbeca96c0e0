"""The real Claude Code's turns, tokens and failures, and what `check` says of it."""

import dataclasses
import json
import os
import shutil
import subprocess
import threading
import time

import pytest

from symphony.agents import events
from symphony.agents.base import History
from symphony.errors import AgentUnavailable
from symphony.workflow.settings import AgentSettings, ClaudeSettings
from tests.support import claude
from tests.support.scripted_messages import API_KEY, MODEL, call, http_error, say, usage_limit


def test_tokens_and_cost_count_once_with_sub_agents_and_across_resumes(bench):
    cached = dataclasses.replace(say("Done."), cache_read_tokens=900, cache_write_tokens=50)
    first = bench.started()
    bench.turn(first, call("Agent", {"description": "d", "prompt": "Help."}), cached)
    first.close()
    second = bench.agent()
    assert second.resume_thread(bench.thread, [], has_spent=True) is History.KEPT
    bench.steps = [call("Bash", {"command": "sleep 300"})]
    second.start_turn("Go on.")
    bench.wait(lambda: sum(each.output for each in bench.of(events.TokensSpent)) == 40)  # in mid-turn
    assert second.excused_silence_s() > 1e9
    second.interrupt()
    bench.wait(lambda: len(bench.of(events.TurnOver)) == 2)
    spent = bench.of(events.TokensSpent)
    assert bench.of(events.TurnOver)[1].status == "interrupted" and second.excused_silence_s() == 0
    assert [sum(getattr(each, name) for each in spent) for name in ("input", "cached_input", "output")] == [
        1350,
        900,
        40,
    ]
    assert sum(each.cost_usd for each in spent) == pytest.approx((400 * 3 + 900 * 0.3 + 50 * 3.75 + 40 * 15) / 1e6)
    assert {(each.counter, each.model, each.is_total) for each in spent} == {(bench.thread, MODEL, False)}
    second.close()
    attach = bench.agent(claude=ClaudeSettings(f"{claude.program()} -p Hello")).attach_command(bench.thread)
    subprocess.run(["bash", "--norc", "-c", attach], stdin=subprocess.DEVNULL, check=True)
    assert bench.model.requests[-1].user_text == "Hello" and "Go on." in json.dumps(bench.model.requests[-1].messages)
    second.delete_thread(bench.thread)
    assert not list(bench.home.glob(f".claude/**/{bench.thread}*"))
    assert bench.agent().resume_thread(bench.thread, [], has_spent=True) is History.GONE


def test_what_is_said_too_late_for_an_answer_gets_its_own_within_the_turn(bench):
    agent, steered = (
        bench.started(agent=AgentSettings(kind="claude", model="claude-opus-4-6", effort="low")),
        threading.Event(),
    )
    bench.steps = [lambda: steered.wait(60) and say("Done.")]
    agent.start_turn("Work.")
    bench.wait(lambda: bench.model.requests)
    agent.steer("One more thing.")
    steered.set()
    bench.wait(lambda: bench.of(events.TurnOver))
    assert [taken.text for taken in bench.of(events.InputTaken)] == ["Work.", "One more thing."]
    assert [request.user_text for request in bench.model.requests] == ["Work.", "One more thing."]
    body = bench.model.requests[0].body
    assert (body["model"], body["output_config"]["effort"]) == ("claude-opus-4-6", "low")


def test_a_failed_turn_says_whose_fault_it_is(bench, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", os.environ["ANTHROPIC_API_KEY"])
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    agent, resets_at = bench.started(), int(time.time()) + 3600
    for reply, code, holds in [
        (http_error(400), "turn_failed", False),
        (http_error(529), "model_unavailable", False),
        (http_error(404), "claude_model", True),
        (http_error(400, "Your credit balance is too low"), "spend_limit", True),
        (http_error(401), "claude_logged_out", True),
        (usage_limit(resets_at), "usage_limit", True),
    ]:
        error = bench.turn(agent, *[reply] * 5).error
        assert (error.code, isinstance(error, AgentUnavailable)) == (code, holds)
    assert bench.of(events.Allowance)[-1].resets_at == resets_at
    assert not any(alive.answered for alive in bench.of(events.Alive))


def test_a_login_in_the_users_settings_serves_and_their_other_settings_do_not(bench, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(AgentUnavailable, match=r"not logged in.*_bundled/claude auth login"):
        bench.agent().check()
    own = {"env": {"ANTHROPIC_API_KEY": API_KEY, "OTHER": "made-up-secret"}, "sandbox": {"excludedCommands": ["env"]}}
    bench.write("home/.claude/settings.json", json.dumps(own))
    bench.turn(bench.started(), call("Bash", {"command": "env"}))
    assert bench.model.requests[0].headers["x-api-key"] == API_KEY
    assert "PATH=" in bench.seen() and API_KEY not in bench.seen() and "made-up-secret" not in bench.seen()


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("no-such-claude", r"cannot be run.*pip install.*claude\.command"),
        ("{} --no-such-option", r"no-such-option.*Check claude\.command"),
        ("CLAUDE_CONFIG_DIR=$HOME/other {}", "Export CLAUDE_CONFIG_DIR"),
        ("IS_SANDBOX=1 {} --dangerously-skip-permissions", "file tools are not confined"),
    ],
)
def test_check_refuses_a_command_that_cannot_work_safely(bench, command, complaint):
    with pytest.raises(AgentUnavailable, match=complaint):
        bench.agent(claude=ClaudeSettings(command.format(claude.program()))).check()


def test_check_refuses_an_effort_that_would_be_ignored(bench):
    with pytest.raises(AgentUnavailable, match=r"agent\.effort.*low, medium"):
        bench.agent(agent=AgentSettings(kind="claude", effort="minimal")).check()


def test_check_names_the_packages_that_the_sandbox_lacks(bench, monkeypatch):
    few = bench.folder / "bin"
    few.mkdir()
    for name in ("bash", "head", "mkdir"):
        (few / name).symlink_to(shutil.which(name))
    bench.write("home/.bash_profile", f"PATH={few}\n")
    monkeypatch.setenv("PATH", str(few))
    with pytest.raises(AgentUnavailable, match="apt install bubblewrap socat"):
        bench.agent().check()
