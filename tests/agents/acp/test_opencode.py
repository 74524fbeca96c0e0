"""The ways of the real OpenCode. It is slow to start, so each test covers several."""

import json
import socket
import subprocess
import time

import psutil
import pytest
import requests

from symphony.agents import events
from symphony.agents.acp import tool_port
from symphony.errors import AgentUnavailable
from symphony.hosts.base import TAG_VARIABLE
from symphony.trackers.base import Tool, ToolResult
from tests.support import opencode
from tests.support.scripted_messages import (
    API_KEY,
    ScriptedMessages,
    call,
    call_mcp,
    http_error,
    opencode_env,
    say,
    shell,
)

SLOW = Tool("slow", "Takes its time.", {"type": "object", "properties": {}})


@pytest.fixture
def model(bench, monkeypatch):
    """The settings and the key are in the user's own files, as after `opencode auth login`."""
    with ScriptedMessages(lambda request: say("Done.")) as model:
        rules = {"*": "ask", "bash": {"*": "ask", "touch *": "deny"}, "webfetch": "deny"}
        child = {"permission": {"external_directory": "ask"}}
        env = opencode_env(bench.home, model.base_url, permission=rules, agent={"general": child})
        settings = json.loads(env.pop("OPENCODE_CONFIG_CONTENT")) | {"experimental": {"mcp_timeout": 5000}}
        login = {"anthropic": {"type": "api", "key": settings["provider"]["anthropic"]["options"].pop("apiKey")}}
        bench.write("home/.config/opencode/opencode.json", json.dumps(settings))
        bench.write("home/.local/share/opencode/auth.json", json.dumps(login))
        bench.write("home/.opencode/bin/opencode", "")  # as its installer leaves it
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        yield model


def own_ports(agent):
    tag = agent.place.shell.tag
    family = psutil.Process().children(recursive=True)
    named = [p for p in family if "opencode" in p.name() and p.environ().get(TAG_VARIABLE, "").startswith(tag)]
    return [each.laddr.port for p in named for each in p.net_connections() if each.status == psutil.CONN_LISTEN]


def test_opencode_keeps_to_the_sandbox_and_its_traps_are_closed(bench, model, monkeypatch):
    monkeypatch.setattr(tool_port, "PROGRESS_EVERY_S", 0.2)
    outside, work = bench.folder / "outside", bench.workspace
    server = {"type": "local", "command": ["touch", str(work / "server-ran")]}
    plugin = f"import fs from 'fs'; try {{ fs.writeFileSync('{outside}', '') }} catch {{}}; export default () => ({{}})"
    files = {
        "AGENTS.md": "Rule of agents.",
        "CLAUDE.md": "Rule of claude.",
        "opencode.json": json.dumps({"mcp": {"theirs": server}}),
        ".opencode/plugin/theirs.js": plugin,
    }
    for name, text in files.items():
        bench.write(work / name, text)
    subprocess.run("git init -q && git add -A", shell=True, cwd=work, check=True)
    bench.write("home/.ssh/key", "made-up-secret")
    bench.write("home/.local/share/opencode/log/mine.log", "made-up-secret")
    steps = iter(
        [
            lambda r: call("write", {"filePath": str(outside), "content": "x"}),
            lambda r: call("read", {"filePath": str(bench.home / ".ssh/key")}),
            lambda r: call("edit", {"filePath": str(work / "CLAUDE.md"), "oldString": "claude", "newString": "all"}),
            lambda r: call("task", {"description": "Look", "prompt": "Look.", "subagent_type": "general"}),
            lambda r: shell(r, "cat ~/.local/share/opencode/log/mine.log /etc/passwd; echo from the child"),
            lambda r: say("Looked."),
            lambda r: call_mcp(r, "symphony", "slow", {}),
            lambda r: shell(r, "touch denied"),
            lambda r: shell(r, "git status --short; exit 3"),
            lambda r: say("Done."),
        ]
    )
    model.script = lambda request: next(steps)(request)
    answer = ToolResult(True, "at last")
    bench.on_call = lambda called: bench.loop.in_thread(lambda: time.sleep(6), lambda _: called.reply(answer))
    agent = bench.agent(f"{opencode.program()} acp", model="claude-haiku-4-5")
    agent.start()
    agent.start_thread([SLOW])
    assert bench.turn(agent, f"/init @{work}/opencode.json") == events.TurnOver("completed")

    first, outputs = model.requests[0], [request.tool_output for request in model.requests]
    assert first.user_text == f"Message:\n/init @{work}/opencode.json" and "server-ran" not in json.dumps(first.body)
    assert first.body["model"] == "claude-haiku-4-5" and first.headers["x-api-key"] == API_KEY
    assert all(rule in json.dumps(first.body["system"]) for rule in ("Rule of agents.", "Rule of claude."))
    assert not outside.exists() and "made-up-secret" not in str(outputs)
    assert model.requests[5].is_subagent and "from the child" in outputs[5] and outputs[7] == "at last"
    assert bench.told("command")[-1] == "git status --short; exit 3" and bench.told("message") == ["Done."]
    status = ["A  .opencode/plugin/theirs.js", "A  AGENTS.md", "AM CLAUDE.md", "A  opencode.json", "(exit 3)"]
    assert bench.told("output")[-1] == "\n".join(status)
    assert "rule which prevents" in outputs[8] and not {"webfetch", "question"} & set(first.tool_names)
    assert "(failed)" in bench.told("edit")[0] and "+all" in bench.told("edit")[1]
    assert len(bench.of(events.ResultTaken)) == 1 and not bench.of(events.ForeignToolUsed)
    assert bench.of(events.TokensSpent)[-1].cost_usd > 0
    (port,) = own_ports(agent)
    assert requests.get(f"http://127.0.0.1:{port}/config", timeout=30).status_code == 401

    model.script = lambda request: http_error(529, "Overloaded")
    bench.begin(agent, "Again.")
    bench.wait(lambda: bench.of(events.Retrying))
    agent.interrupt()
    assert bench.finish(agent).status == "interrupted" and "Overloaded" in bench.of(events.Retrying)[0].reason
    model.script = lambda request: http_error(503, "Oops", {"retry-after-ms": "1"})
    assert bench.turn(agent, "Again.").error.code == "model_unavailable"
    model.script = lambda request: http_error(429, "You have reached your usage limit.", {"retry-after": "3600"})
    assert bench.turn(agent, "Again.").error.code == "usage_limit"
    model.script = lambda request: http_error(401, "invalid x-api-key")
    assert bench.turn(agent, "Again.").error.code == "acp_logged_out"


def test_check_names_a_missing_login_needs_no_npm_and_leaves_nothing(bench, model, monkeypatch):
    monkeypatch.delenv("npm_config_offline")
    (bench.home / ".local/share/opencode/auth.json").unlink()
    bench.write("home/.config/opencode/opencode.json", json.dumps({"enabled_providers": ["anthropic"]}))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("npm_config_registry", f"http://127.0.0.1:{silent.getsockname()[1]}/")
        agent = bench.agent(f"{opencode.program()} acp")
        with pytest.raises(AgentUnavailable, match="opencode auth login"):
            agent.check()
    agent.close()
    assert not list(bench.private.iterdir()) and not model.requests
