"""The corners of ACP, with a scripted agent in the real sandbox."""

import json
import math

import pytest

from symphony.agents import events
from symphony.agents.acp import tool_port
from symphony.agents.base import History
from symphony.errors import AgentError, AgentUnavailable, Refused
from symphony.hosts.local import LocalHost
from symphony.trackers.base import Tool, ToolResult
from symphony.workflow.settings import CodexSettings, SandboxSettings

MODELS = {"id": "m", "category": "model", "options": [{"group": "g", "options": [{"value": "maker/large"}]}]}
EFFORTS = {"id": "e", "category": "thought_level", "options": [{"value": "low"}, {"value": "high"}]}


def started(agent, tools=()):
    agent.start()
    agent.start_thread(tools)
    return agent


def test_the_agents_requests_are_answered_although_their_ids_are_ours(bench):
    agent = started(bench.scripted())
    options = [{"kind": kind, "optionId": kind[::-1]} for kind in ("reject_once", "allow_always", "allow_once")]
    assert bench.turn(agent, [["ask", "session/request_permission", {"options": options}]]).status == "completed"
    assert json.loads(*bench.told("message"))["result"]["outcome"]["optionId"] == "ecno_wolla"
    bench.turn(agent, [["ask", "fs/read_text_file", {"path": "a"}]])
    assert json.loads(*bench.told("message"))["error"]["code"] == -32601


def test_text_is_never_a_command_and_messages_are_told_whole(bench):
    agent = started(bench.scripted())
    for text in ("/compact", "\ufeff\n /init", "!ls"):
        bench.turn(agent, text)
        assert bench.told("message") == [f"Message:\n{text}"]
    bench.turn(agent, [["say", "One "], ["say", "not ours", "s:2"], ["say", "text."]])
    assert bench.told("message") == ["One text."]


def test_how_turns_end(bench):
    agent = started(bench.scripted())
    for ending, status, code in [
        ({"result": {"stopReason": "max_tokens"}}, "completed", None),
        ({"result": {"stopReason": "cancelled"}}, "interrupted", None),
        ({"result": {"stopReason": "refusal"}}, "failed", "turn_failed"),
        ({"error": {"code": -32000, "message": "Sign in"}}, "failed", "acp_logged_out"),
        ({"error": {"code": -32603, "data": {"details": "Overloaded"}}}, "failed", "model_unavailable"),
        ({"result": None}, "completed", None),
    ]:
        over = bench.turn(agent, [["end", ending]])
        assert (over.status, over.error and over.error.code) == (status, code)
    with pytest.raises(AgentError, match=r"exited with status 1.*out of memory"):
        bench.turn(agent, [["exit", "out of memory"]])


def test_a_running_command_is_no_stall_and_an_unknown_agent_gets_no_second_prompt(bench):
    agent = started(bench.scripted())
    command = {"sessionUpdate": "tool_call", "toolCallId": "1", "kind": "execute", "rawInput": {"command": "make"}}
    bench.begin(agent, [["update", command], ["wait"], ["received"]])
    bench.wait(lambda: bench.told("command") == ["make"])
    assert agent.excused_silence_s() == math.inf
    agent.steer("Hurry.")
    agent.interrupt()
    assert bench.finish(agent).status == "interrupted" and agent.excused_silence_s() == 0
    assert json.loads(*bench.told("message"))[-1]["method"] == "session/cancel" and not bench.of(events.InputTaken)


@pytest.mark.parametrize("progress_every_s", [0, 60], ids=["slow", "quick"])
def test_an_agent_without_http_gets_the_tools_through_a_bridge(bench, monkeypatch, progress_every_s):
    monkeypatch.setattr(tool_port, "PROGRESS_EVERY_S", progress_every_s)
    bench.on_call = lambda call: call.reply(ToolResult(True, f"answer of {call.name}"))
    bench.turn(started(bench.scripted(), [Tool("ping", "", {})]), [["tool", "ping"]])
    assert bench.told("message") == ["answer of ping"]


def test_a_thread_keeps_its_private_folder_until_it_is_deleted(bench):
    first = bench.scripted()
    thread = first.start_thread([])
    bench.turn(first, [["run", "echo kept >$XDG_STATE_HOME/note"]])
    first.close()
    again, other = bench.scripted(), bench.scripted()
    assert again.resume_thread(thread, [], has_spent=False) is History.KEPT
    bench.turn(again, [["run", "cat $XDG_STATE_HOME/note"]])
    assert bench.told("message") == ["kept"]
    bench.turn(started(other), [["run", f"cat {bench.private}/*/state/note"]])
    assert "No such file" in bench.told("message")[0]
    again.close()
    for name in (thread, thread, "..:x"):
        again.delete_thread(name)
    assert len(list(bench.private.iterdir())) == 1

    lost = bench.scripted()
    assert lost.resume_thread("a thread of Codex", [], has_spent=False) is History.GONE
    assert lost.resume_thread(thread, [], has_spent=False) is History.GONE
    assert lost.start_thread([]) and bench.turn(lost, "Hello.").status == "completed"


def test_the_model_and_effort_are_chosen_or_refused(bench):
    traits = {"options": [MODELS, EFFORTS]}
    bench.turn(started(bench.scripted(traits, model="large", effort="high")), [["received"]])
    chosen = [each["params"] for each in json.loads(*bench.told("message")) if "configId" in each["params"]]
    assert [(each["configId"], each["value"]) for each in chosen] == [("m", "maker/large"), ("e", "high")]
    with pytest.raises(AgentUnavailable, match="small was asked for, and the agent offers maker/large"):
        started(bench.scripted(traits, model="small"))


def test_check_says_what_this_agent_cannot_do(bench):
    agent = bench.scripted({"capabilities": {}}, sandbox=SandboxSettings(domains=("example.com",)))
    caveat = agent.check().caveat
    for words in ("whole network", "sandbox.domains has no effect", "no tokens", "`say`", "cannot resume", "`attach`"):
        assert words in caveat
    with pytest.raises(Refused, match="attach"):
        agent.attach_command(f"{'0' * 16}:s")


def test_check_names_what_is_wrong(bench):
    remote, cluster = LocalHost(), LocalHost()
    remote.name, cluster.queues = "far", True
    logged_out = {"refuses": {"session/new": {"code": -32000, "message": "Authentication required"}}}
    for agent, words in [
        (bench.agent("no-such-agent acp"), r"cannot be run.*no-such-agent"),
        (bench.agent("echo bad option >&2; exit 2"), r"does not start an agent.*bad option"),
        (bench.scripted({"version": 7}), "It speaks 7"),
        (bench.scripted(logged_out), "no login"),
        (bench.scripted(host=remote), "own machine"),
        (bench.scripted(host=cluster), "own machine"),
    ]:
        with pytest.raises(AgentUnavailable, match=words):
            agent.check()
        agent.close()
    assert not list(bench.private.iterdir())


@pytest.mark.parametrize(
    ("bwrap", "words"),
    [
        ("exec no-such-bwrap", "Install the package `bubblewrap`"),
        ("echo No permissions to create a namespace >&2; exit 1", "unprivileged user namespaces"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "does not hold"),
    ],
)
def test_no_agent_runs_without_a_working_bubblewrap(bench, bwrap, words):
    bench.write("home/bin/bwrap", f"#!/bin/sh\n{bwrap}")
    (bench.home / "bin/bwrap").chmod(0o755)
    bench.write("home/.bash_profile", "PATH=~/bin:$PATH")
    agent = bench.agent("touch ran")
    for attempt in (agent.start, lambda: agent.start_thread([]), lambda: agent.run_script("touch ran", 30)):
        with pytest.raises(AgentUnavailable, match=words):
            attempt()
    assert not (bench.workspace / "ran").exists()


@pytest.mark.parametrize(("mode", "writes"), [("read-only", False), ("danger-full-access", True)])
def test_no_setting_of_codex_lifts_the_sandbox(bench, mode, writes):
    agent = started(bench.scripted(codex=CodexSettings(thread_sandbox=mode)))
    bench.turn(agent, [["run", f"touch inside {bench.folder}/outside"]])
    assert (bench.workspace / "inside").exists() == writes and not (bench.folder / "outside").exists()
