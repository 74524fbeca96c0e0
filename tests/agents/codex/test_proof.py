"""When a proof is repeated, shared or takes the loopback away."""

import os

from symphony.agents.codex import proof
from symphony.agents.codex.policy import OwnConfig, ThreadPolicy
from symphony.agents.codex.protocol import CodexReply
from symphony.agents.codex.startup import Server
from symphony.agents.proofs import Proofs
from symphony.workspaces.sandbox import Network, Sandbox


def policy(name="A", hidden=("/state",), digest=""):
    sandbox = Sandbox(f"/work/{name}", (f"/work/{name}", f"/tmp/{name}"), hidden, Network.PRIVATE)
    return ThreadPolicy(sandbox.workspace, "never", "workspace-write", {}, sandbox, OwnConfig(digest=digest))


class Exits:
    def __init__(self, *statuses):
        self._statuses = list(statuses)

    def ask(self, method, params, timeout_s):
        return CodexReply(1, {"exitCode": self._statuses.pop(0), "stderr": "no proxy"}, None)


def test_only_a_lasting_failure_takes_the_loopback_away():
    for statuses, expected in {(1, 1, 0): (Network.PRIVATE, ""), (1, 1, 1, 0): (Network.NONE, "no proxy")}.items():
        proved, complaint = proof.proved(Exits(*statuses), policy(), "/tmp/A", 1)
        assert (proved.sandbox.network, complaint) == expected


def test_a_proof_serves_another_workspace_only_under_the_same_conditions_and_for_a_while(tmp_path):
    def conditions(version="1", **changes):
        return proof.conditions(policy("B", **changes), Server(version, "/codex"), "/tmp/B")

    proofs = Proofs(str(tmp_path), "")
    proofs.add(proof.conditions(policy(), Server("1", "/codex"), "/tmp/A"))
    assert proofs.has(conditions()) and not Proofs(str(tmp_path), "box").has(conditions())
    assert not any(map(proofs.has, [conditions("2"), conditions(hidden=()), conditions(digest="other")]))
    os.utime(next(tmp_path.iterdir()), (0, 0))
    assert not proofs.has(conditions())
