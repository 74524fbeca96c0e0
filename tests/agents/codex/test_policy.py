import dataclasses

import pytest

from symphony.agents.codex.policy import grants_of, home_paths, make_policy
from symphony.hosts.local import LocalHost
from symphony.workflow.settings import CodexSettings
from symphony.workspaces.sandbox import Grants, Network, Sandbox

DEFAULT = {
    "type": "workspaceWrite",
    "writableRoots": ["/w/.git"],
    "networkAccess": False,
    "excludeSlashTmp": True,
    "excludeTmpdirEnvVar": False,
}


def policy(**settings):
    return make_policy(CodexSettings(**settings), "/w", ["/w/.git"])


@pytest.mark.parametrize(
    "given, sent",
    [
        (None, DEFAULT),
        ("workspace-write", DEFAULT),
        ({"type": "workspaceWrite", "networkAccess": True}, DEFAULT | {"networkAccess": True}),
        ({"writableRoots": ["/cache", ".git"]}, DEFAULT | {"writableRoots": ["/cache", "/w/.git"]}),
        ({"type": "workspaceWrite", "writableRoots": []}, DEFAULT | {"writableRoots": []}),
        ("danger-full-access", {"type": "dangerFullAccess"}),
        ({"type": "futureSandbox", "x": 1}, {"type": "futureSandbox", "x": 1}),
    ],
)
def test_what_is_left_out_gets_the_safe_default(given, sent):
    assert policy(turn_sandbox_policy=given).turn_sandbox == sent


def test_either_sandbox_setting_implies_the_other():
    assert policy(thread_sandbox="read-only").turn_sandbox == {"type": "readOnly"}
    assert policy(turn_sandbox_policy={"type": "dangerFullAccess"}).thread_sandbox == "danger-full-access"


@pytest.mark.parametrize("mode", ["workspace-write", "danger-full-access"])
def test_a_thread_has_no_login_shell_no_goal_and_no_connectors(mode):
    config = policy(thread_sandbox=mode).thread_params()["config"]
    assert not any(
        config[key] for key in ("allow_login_shell", "features.goals", "features.shell_snapshot", "features.apps")
    )


@pytest.mark.parametrize(
    "given, grants",
    [
        (None, Grants(("/w", "/w/.git", "/t"))),
        ({"networkAccess": True, "excludeTmpdirEnvVar": True, "writableRoots": []}, Grants(("/w",), has_network=True)),
        ({"excludeSlashTmp": False}, Grants(("/w", "/w/.git", LocalHost().resolve("/tmp"), "/t"))),
        ("read-only", Grants()),
        ("danger-full-access", None),
        ({"type": "externalSandbox"}, None),
    ],
)
def test_the_codex_keys_keep_their_meaning(given, grants):
    assert grants_of(policy(turn_sandbox_policy=given), LocalHost(), "/t") == grants


def test_the_log_of_a_closed_database_is_hidden_before_it_exists(tmp_path):
    (tmp_path / "thread_history_9.sqlite").touch()
    assert f"{tmp_path.resolve()}/thread_history_9.sqlite-wal" in home_paths(LocalHost(), str(tmp_path))[0]


def test_no_turn_replaces_the_profile_of_its_thread():
    confined = dataclasses.replace(policy(), sandbox=Sandbox("/w", ("/w",), ("/s",), Network.PRIVATE, ("pypi.org",)))
    thread = confined.thread_params(goals=True)
    assert "sandbox" not in thread and "sandboxPolicy" not in confined.turn_params()
    assert thread["config"]["features.network_proxy"]["domains"] == {"pypi.org": "allow"}
    assert policy(thread_sandbox="danger-full-access").turn_params()["sandboxPolicy"] == {"type": "dangerFullAccess"}


def test_approval_policies_that_codex_dropped_are_translated():
    rejecting = {"reject": {"sandbox_approval": True, "rules": False, "mcp_elicitations": True}}
    granular = {"sandbox_approval": False, "rules": True, "mcp_elicitations": False}
    assert policy(approval_policy=rejecting).approval == {"granular": granular}
    assert policy(approval_policy="on-failure").approval == "on-request"
