import pytest

from symphony.codex.policy import make_policy
from symphony.workflow.settings import CodexSettings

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


def test_a_thread_has_no_login_shell_no_goal_and_no_network():
    config = policy().thread_params()["config"]
    assert not (config["allow_login_shell"] or config["features.goals"] or config["features.shell_snapshot"])
    assert config["sandbox_workspace_write"]["network_access"] is False


def test_approval_policies_that_codex_dropped_are_translated():
    rejecting = {"reject": {"sandbox_approval": True, "rules": False, "mcp_elicitations": True}}
    granular = {"sandbox_approval": False, "rules": True, "mcp_elicitations": False}
    assert policy(approval_policy=rejecting).approval == {"granular": granular}
    assert policy(approval_policy="on-failure").approval == "on-request"
