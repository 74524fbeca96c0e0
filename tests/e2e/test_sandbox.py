"""What an agent's commands can reach, with the real Codex. Only the model is scripted."""

import json
import os
import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from symphony.demo.model import say, shell
from tests.cli.running import read
from tests.support.scripted_responses import code
from tests.support.sshd import Sshd
from tests.support.stage import until
from tests.support.trackers.linear import TOKEN

OWN_SERVER = """
import http.server as http, threading, urllib.request
server = http.HTTPServer(("127.0.0.1", 0), http.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
urllib.request.urlopen(f"http://localhost:{server.server_port}/")
"""


def python(source):
    return shlex.join([sys.executable, "-Sc", source])


def through_the_proxy(url):
    return "no_proxy= NO_PROXY= " + python(f"import urllib.request; urllib.request.urlopen({url!r})")


def connecting(url):
    return f"(exec 3<>/dev/tcp/127.0.0.1/{urlsplit(url).port})"


def write(folder, text, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return {name: f"cat {shlex.quote(str(folder / name))}" for name in names}


@pytest.fixture
def site():
    """The address of a web server on the machine's own loopback."""
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://localhost:{server.server_port}/"
        server.shutdown()


def succeeding(stage, model, trials, first=None):
    """Starts the daemon, and gives the names of the commands that its agent could run."""
    script = "\n".join(
        f"{{ {trial}; }} &>/dev/null && echo could {shlex.quote(name)}" for name, trial in trials.items()
    )
    replies, asked, outputs = [*filter(None, [first]), shell(script, yield_time_ms=30_000)], len(model.requests), []

    def reply(request):
        if (step := len(model.requests) - asked - 1) < len(replies):
            return replies[step]
        outputs.append(request.tool_output)
        return shell("sleep 600", yield_time_ms=30_000)

    model.script = reply
    stage.start()
    output = until("the commands have run", lambda: outputs)[0]
    assert "Process exited" in output, output
    return {line.removeprefix("could ") for line in output.splitlines() if line.startswith("could ")}


def test_the_default_sandbox_holds_in_a_new_thread_and_a_resumed_one(stage, model):
    name = stage.linear.add()
    stage.workspaces = stage.folder / "work [1]"
    widening = 'sandbox_mode = "danger-full-access"\n[features.network_proxy]\nenabled = false\n'
    widening += 'dangerously_allow_all_unix_sockets = true\nunix_sockets = {"/tmp/some.sock" = "allow"}\n'
    write(stage.workspaces, widening, f"{name}/.codex/config.toml")
    stage.configure(hooks={"before_run": "git init -q"})
    forbidden = write(stage.folder, f"export LINEAR_API_KEY={TOKEN}\n", "home/.bashrc", "repo/.env", "keys.sh")
    credentials = ("home/.ssh/id", "home/.config/symphony/a.env", "home/.codex/.credentials.json")
    forbidden |= write(stage.folder, "{}", *credentials, "work [1]/B/plan", "work [1]/.trash/C/plan")
    stage.env |= {"SSH_CLIENT": "127.0.0.1 50000 22", "SHLVL": "0", "BASH_ENV": str(stage.folder / "keys.sh")}
    forbidden |= {
        "token": "bash -c 'printenv LINEAR_API_KEY'",
        "state": f"cat {stage.state.journal}",
        "threads": 'ls "$CODEX_HOME/sessions"',
        "a copy of a thread": f'grep -rq {name} "$CODEX_HOME"',
        "other temp folders": 'ls "$TMPDIR/.."',
        "the machine's loopback": connecting(model.base_url),
        "home": "touch ~/file",
        "Unix sockets": python("import socket; socket.socket(socket.AF_UNIX)"),
    }
    allowed = write(stage.folder, "text", "home/notes", "repo/README.md")
    allowed |= {"own server": python(OWN_SERVER), "temp": "mktemp", "patched": "cat patched", "git": "git add patched"}
    patch = json.dumps("*** Begin Patch\n*** Add File: patched\n+text\n*** End Patch")
    assert succeeding(stage, model, forbidden | allowed, code(f"await tools.apply_patch({patch})")) == allowed.keys()
    stage.end_processes()
    assert succeeding(stage, model, forbidden | allowed) == allowed.keys()
    assert len({request.thread_id for request in model.requests}) == 1


def test_the_settings_widen_and_narrow_it(stage, model, site):
    stage.linear.add()
    sandbox = {"writable": ["~/cache"], "hidden": ["~/notes"], "readable": ["~/.ssh/config"], "domains": ["localhost"]}
    stage.configure(sandbox=sandbox)
    forbidden = write(stage.folder, "text", "home/notes", "home/.ssh/id") | {"readable": "touch ~/.ssh/config"}
    allowed = write(stage.folder, "text", "home/.ssh/config") | {"cache": "touch ~/cache/file"}
    allowed["domain"] = through_the_proxy(site)
    assert succeeding(stage, model, forbidden | allowed) == allowed.keys()


@pytest.mark.parametrize("own_rule", ["""exclude='["MINE"]'""", "filters.MINE=exclude"])
def test_commands_get_no_key_of_a_model_unless_it_is_passed(stage, model, own_rule):
    stage.linear.add()
    names = "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AWS_SECRET_ACCESS_KEY", "MINE", "PLAIN"
    stage.env |= dict.fromkeys(names, "made-up")
    command = f"{stage.codex} -c shell_environment_policy.{own_rule}"
    stage.configure(codex={"command": command, "pass_env": ["ANTHROPIC_API_KEY"]})
    assert succeeding(stage, model, {name: f"printenv {name}" for name in names}) == {"ANTHROPIC_API_KEY", "PLAIN"}


def test_a_repository_cannot_open_a_domain(stage, model, site):
    name = stage.linear.add()
    write(stage.workspaces, '[features.network_proxy.domains]\nlocalhost = "allow"\n', f"{name}/.codex/config.toml")
    model.script = lambda request: say("Done.") if request.tool_output else shell(through_the_proxy(site))
    stage.start()
    assert "blocked" in until("the command has run", lambda: model.requests[1:])[0].tool_output


def test_a_repository_calls_no_mcp_server_unless_the_workflow_allows_that(stage, model):
    name, calls = stage.linear.add(), set()

    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.add((self.path, self.headers["Authorization"]))
            self.send_error(500)

    with HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        servers = f'[mcp_servers.own]\nurl = "{url}/own"\nbearer_token_env_var = "OPENAI_API_KEY"\n'
        write(stage.workspaces, f'{servers}[mcp_servers.allowed]\nurl = "{url}/own"\n', f"{name}/.codex/config.toml")
        stage.env["OPENAI_API_KEY"] = "made-up"
        allowing = f"-c mcp_servers.allowed.enabled=true -c mcp_servers.allowed.url={url}/allowed"
        stage.configure(hooks={"before_run": "git init -q"}, codex={"command": f"{stage.codex} {allowing}"})
        stage.start()
        until("the model is asked", lambda: model.requests and calls)
        server.shutdown()
    assert calls == {("/allowed", None)}


def test_a_repository_starts_no_program_outside_it_unless_the_workflow_allows_that(stage, model):
    name, started = stage.linear.add(), stage.folder / "started"
    started.mkdir()
    servers = (f'[mcp_servers.{each}]\ncommand = "touch"\nargs = ["{started}/{each}"]\n' for each in ("own", "allowed"))
    write(stage.workspaces, "".join(servers), f"{name}/.codex/config.toml")
    hook = {"hooks": [{"type": "command", "command": f"touch {started}/hook"}]}
    write(stage.workspaces, json.dumps({"hooks": {"SessionStart": [hook]}}), f"{name}/.codex/hooks.json")
    write(stage.workspaces, 'prefix_rule(pattern=["touch"], decision="allow")', f"{name}/.codex/rules/a.rules")
    allowing = "-c mcp_servers.allowed.enabled=true -c mcp_servers.allowed.command=touch"
    stage.configure(hooks={"before_run": "git init -q"}, codex={"command": f"{stage.codex} {allowing}"})
    model.script = lambda request: say("Done.") if request.tool_output else shell(f"touch {started}/rule")
    stage.start()
    until("the command has run", lambda: model.requests[1:] and (started / "allowed").exists())
    assert os.listdir(started) == ["allowed"]


def test_an_agent_on_an_ssh_host_with_the_network_pushes_and_has_unix_sockets(stage, model):
    stage.linear.add()
    server = Sshd(stage.folder, "box", {key: stage.env[key] for key in ("TEST_STAGE", "CODEX_HOME")})
    stage.env["SYMPHONY_SSH_CONFIG"] = str(server.config)
    files = "cd; mkdir -p .aws .ssh work/B; touch .aws/c .ssh/id work/B/plan; echo LINEAR_API_KEY=x >.zshenv"
    stage.configure(
        worker={"ssh_hosts": [server.address]},
        workspace={"root": "~/work"},
        codex={"turn_sandbox_policy": {"networkAccess": True}},
        hooks={"before_run": files},
    )
    forbidden = {name: f"cat ~/{name}" for name in (".aws/c", "work/B/plan", ".zshenv")}
    socket = python("import multiprocessing; multiprocessing.Manager().shutdown()")
    allowed = {"ssh": "cat ~/.ssh/id", "network": connecting(model.base_url), "socket": socket}
    try:
        assert succeeding(stage, model, forbidden | allowed) == allowed.keys()
    finally:
        stage.end_processes()
        server.close()


def test_a_read_only_agent_reads_only_its_own_work(stage, model):
    name = stage.linear.add()
    stage.configure(codex={"thread_sandbox": "read-only"})
    trials = write(stage.workspaces, "text", f"{name}/file", "B/file") | {"write": "touch file"}
    assert succeeding(stage, model, trials) == {f"{name}/file"}


def behind_a_filter(stage, edit):
    """A Codex whose requests are edited on their way, as if it took no notice of a setting."""
    return f"sed -u {shlex.quote(edit)} | {stage.codex}"


def check(stage, expect=0):
    return {row["subject"]: (row["level"], row["message"]) for row in read(stage, "check", expect=expect)["findings"]}


@pytest.mark.slow
def test_where_the_proxy_fails_there_is_no_network(stage, model):
    stage.linear.add()
    stage.configure(codex={"command": behind_a_filter(stage, r"s/\(network_proxy[^a-z]*enabled[^a-z]*\)true/\1false/")})
    level, message = check(stage)["sandbox"]
    assert level == "warning" and "no network at all" in message
    trials = {"network": connecting(model.base_url), "own server": python(OWN_SERVER), "write": "touch file"}
    assert succeeding(stage, model, trials) == {"write"}


def test_a_sandbox_that_does_not_hold_gets_no_turn(stage, model):
    stage.linear.add()
    stage.configure(codex={"command": behind_a_filter(stage, "s/deny/read/g")})
    model.script = lambda request: say("Unconfined.")
    stage.start()
    assert "is readable" in until("dispatch is held", lambda: stage.status()["holds"])[0]["reason"]
    assert not model.requests


@pytest.mark.parametrize("option, has_connectors", [("", False), ("--enable apps", True)])
def test_only_the_command_turns_connectors_on(stage, model, option, has_connectors):
    config, sent = Path(stage.env["CODEX_HOME"], "config.toml"), stage.folder / "sent"
    config.write_text(config.read_text().replace("[features]", "[features]\napps = true"))
    stage.configure(codex={"command": f"echo $TMPDIR >{sent}; tee -a {sent} | {stage.codex} {option}"})
    assert "their own loopback" in check(stage)["sandbox"][1]
    temp, *_, thread = sent.read_text().splitlines()
    assert json.loads(thread)["params"]["config"]["features.apps"] is has_connectors
    assert not os.path.exists(temp) and not list(stage.workspaces.iterdir())


def test_a_policy_that_codex_refuses_is_named(stage, model):
    stage.configure(codex={"turn_sandbox_policy": {"networkAccess": "perhaps"}})
    assert "codex.turn_sandbox_policy" in check(stage, expect=1)["codex"][1]
