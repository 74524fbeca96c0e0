"""What can hold a task back, and who lifts each kind how."""

from __future__ import annotations

import shlex
from dataclasses import dataclass

from symphony.tasks.agreements.agreement import Condition

_DECIDE = "symphonyctl task decide {issue}"
_RELEASE = f"run `{_DECIDE} release {{id}}`"
_REWORK = f'request rework with `{_DECIDE} rework CRITERION -m "what to repair"`'
_RESUME = 'write "Please resume execution." in the issue'

# Kind: who acts, what they do, and whether a notice asks for it. Nobody acts on what settles itself.
_REMEDIES: dict[str, tuple[str | None, str, bool]] = {
    "proposal": ("assignee", "read the agreement, then run `symphonyctl task authorize {issue}`", False),
    "authorization": ("authorizer", "check the description, then run `symphonyctl task authorize {issue}`", True),
    "assignee": ("authorizer", "make yourself the issue's only assignee", True),
    "type": ("authorizer", "keep exactly one type label, the agreement's", True),
    "routing": ("authorizer", "add the label `symphony:ready` yourself", False),
    "external_routing": ("authorizer", f"see that `symphony:ready` is on the issue, and {_RELEASE}", True),
    "reopen": ("authorizer", f"to let the work go on, {_RELEASE}", True),
    "closed": ("authorizer", f"reopen the issue, or run `{_DECIDE} cancel REASON`", True),
    "pause": ("authorizer", _RESUME, False),
    "clarification": ("authorizer", f'write "Please pause this task." or {_RESUME.removeprefix("write ")}', True),
    "decision": ("assignee", "answer the agent's question in the issue", False),
    "restriction": ("authorizer", _RELEASE, False),
    "dependency": (None, "", False),
    "scope": ("authorizer", f"authorize a changed agreement, or keep this one and {_RELEASE}", True),
    "scope_done": (None, "", False),
    "budget": ("authorizer", f"add time with `{_DECIDE} budget 1h`, or cancel the task", True),
    "deadline": ("authorizer", "authorize an agreement with a later deadline, or cancel the task", True),
    "clock": ("authorizer", f"set the clock of Symphony's machine right, then {_RELEASE}", True),
    "incident": ("authorizer", f"remove the cause, then {_RESUME}", True),
    "unconfirmed_stop": ("operator", "make Codex start on the task's host again; Symphony keeps trying", False),
    "held": (None, "", False),  # the scheduler asks for what it needs
    "request": (None, "", False),
    "review": ("acceptor", f"review the merge request, then {_REWORK}, or have the authorizer {_RELEASE}", False),
    "continuation": ("acceptor", f"merge the merge request, which lets the work go on, or {_REWORK}", False),
    "merge": ("acceptor", f"merge the approved merge request, or {_REWORK}", False),
    "attestation": ("acceptor", f"finish the checks and the review and submit a new manifest, or {_REWORK}", False),
    "evidence": ("acceptor", f"submit and accept a new manifest, or {_REWORK}", True),
    "acceptance": ("acceptor", f"add the label `symphony:accept` (afresh, if it is on already), or {_REWORK}", False),
    "closure": ("authorizer", "close the issue", True),
    "closing": (None, "", False),
}


@dataclass(frozen=True)
class Restriction:
    """One reason why a task, or part of it, may not be worked on."""

    id: str
    kind: str
    reason: str
    source: str = ""  # tells one occurrence from the next
    scope: tuple[str, ...] | None = None  # the criteria that it blocks; None is the whole task
    condition: Condition | None = None
    position: int = -1  # in the journal, where only a decision that was consumed later can lift it

    @property
    def role(self) -> str | None:
        return _REMEDIES[self.kind][0]

    @property
    def announced(self) -> bool:
        return _REMEDIES[self.kind][2]

    def remedy(self, issue: int) -> str:
        return _REMEDIES[self.kind][1].format(issue=issue, id=shlex.quote(self.id))
