"""`symphonyctl check`."""

import contextlib
import os
import shlex
import socket
import stat

import pytest
from codex_cli_bin import bundled_codex_path

from tests.cli.running import read, run
from tests.support.ports import free_port
from tests.support.sshd import Sshd
from tests.support.stage import until


def findings(stage, level, **options):
    found = read(stage, "check", expect=1, **options)["findings"]
    return {finding["subject"]: finding["message"] for finding in found if finding["level"] == level}


def test_warnings_alone_pass_and_no_turn_starts(stage):
    stage.linear.add()
    stage.configure(poling={}, workspace={"root": None})
    text = run(stage, "check").stdout
    assert "Did you mean polling?" in text and "codex: Version 0.177.4" in text
    assert text.endswith("0 errors, 1 warning.\n")
    assert not stage.events("turn/start") and not stage.processes()
    assert stat.S_IMODE(os.stat(stage.state.path).st_mode) == 0o700


def test_every_fault_is_named_in_one_go(stage):
    tracker, workspace = {"active_states": ["In Progres"]}, {"min_free_mb": 10**9}
    stage.configure("{{ issue.titel }}", tracker=tracker, workspace=workspace)
    errors = findings(stage, "error", env={"AGENT_VERSION": "codex/0.1.0"})
    assert errors.keys() == {"prompt", "tracker.active_states", "state.root", "workspace.root", "codex"}
    assert "Did you mean In Progress?" in errors["tracker.active_states"] and "too old" in errors["codex"]


def test_a_missing_token_and_an_unusable_folder_are_named(stage):
    stage.workspaces.touch()
    errors = findings(stage, "error", env={"LINEAR_API_KEY": ""})
    assert "LINEAR_API_KEY" in errors["tracker"] and "Cannot write" in errors["workspace.root"]


def test_the_login_command_names_the_packaged_codex_when_none_is_on_the_path(stage):
    stage.configure(codex={"command": None})
    folders = [folder for folder in os.get_exec_path() if not os.path.exists(f"{folder}/codex")]
    message = findings(stage, "error", env={"PATH": os.pathsep.join(folders), "OPENAI_API_KEY": ""})["codex"]
    assert f"`{shlex.quote(str(bundled_codex_path()))} login`" in message


def test_broken_settings_are_one_error(stage):
    stage.write_workflow(b"---\nagent: [\n---\n")
    assert findings(stage, "error").keys() == {"settings"}


@pytest.mark.slow
def test_a_port_in_use_is_an_error_unless_our_daemon_has_it(stage):
    stage.configure(server={"port": stage.port})
    stage.start()
    until("the API answers", stage.api)
    run(stage, "check")
    stage.end_processes()
    with socket.create_server(("127.0.0.1", stage.port)):
        assert "is in use" in findings(stage, "error")["server"]


def test_each_host_is_tried(stage):
    with contextlib.closing(Sshd(stage.folder, env={"TEST_STAGE": str(stage.folder)})) as server:
        dead = f"127.0.0.1:{free_port()}"
        stage.configure(worker={"ssh_hosts": [dead, server.address]})
        found = read(stage, "check", env={"SYMPHONY_SSH_CONFIG": str(server.config)}, expect=1)["findings"]
    levels = {finding["subject"]: finding["level"] for finding in found}
    assert levels[dead] == "error" and levels[f"codex on {server.address}"] == "ok"


def test_codex_is_tried_through_the_launcher(stage):
    stage.configure(worker={"launcher": "env LAUNCHED=yes"})
    run(stage, "check")
    assert stage.events("launch")[0]["env"]["LAUNCHED"] == "yes"
