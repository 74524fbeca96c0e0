"""A task as `status`, the dashboard and `symphonyctl task show` present it."""

from __future__ import annotations

from symphony.tasks.reducer import ENDED, Task
from symphony.tasks.restrictions import Restriction
from symphony.tasks.wire import Json

REASON_CHARACTERS = 2000


def person(task: Task, role: str) -> str:
    """The role, with its holder where GitLab has named one."""
    user = {
        "assignee": task.facts.sole_assignee,
        "authorizer": task.authorizer or task.facts.assignee,
        "acceptor": task.agreement and task.agreement.acceptor,
    }.get(role)
    if not user:
        return f"the {role}"
    username = task.facts.username(user)
    return f"the {role}, {f'@{username}' if username else f'user {user}'}"


def need(task: Task, restriction: Restriction) -> Json:
    assert restriction.role
    return {
        "restriction": restriction.id,
        "who": person(task, restriction.role),
        "what": restriction.remedy(task.facts.issue.iid),
        "why": restriction.reason[:REASON_CHARACTERS],
    }


def summary(task: Task) -> Json:
    """Holds nothing that moves with the time alone, since each change is journaled."""
    restrictions = [] if task.state == ENDED else task.restrictions
    return {
        "state": task.state,
        "restrictions": [
            {
                "id": held.id,
                "kind": held.kind,
                "reason": held.reason[:REASON_CHARACTERS],
                "scope": list(held.scope or ()),
            }
            for held in restrictions
        ],
        "needs": [need(task, held) for held in restrictions if held.role],
        "limit_ms": task.limit_ms,
    }


def details(task: Task) -> Json:
    issue, delivery, shown = task.facts.issue, task.ledger.delivery, summary(task)
    return {
        "issue": issue.iid,
        "title": issue.title,
        "url": issue.url,
        "budget": {"used_ms": task.used_ms, "limit_ms": shown.pop("limit_ms"), "charging": task.history.meter.charging},
        **shown,
        "contract": task.contract,
        "authorized": task.proof is not None,
        "available_criteria": list(task.available),
        "manifest": delivery and delivery.source.ref,
        "conclusion": task.conclusion,
        "closed": issue.closed,
        "stopped": not task.history.live,
        "failures": task.history.failures,
        "ignored": [{"source": ref, "reason": reason} for ref, reason in task.ignored.items()],
    }
