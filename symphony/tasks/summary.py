"""A task as `status`, the dashboard and `symphonyctl task show` present it."""

from __future__ import annotations

import msgspec

from symphony.model.entries.extension import Need, Standing, StandingRestriction
from symphony.tasks.agreements.restrictions import Restriction
from symphony.tasks.reducer import ENDED, Task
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


def need(task: Task, restriction: Restriction) -> Need:
    assert restriction.role
    who, what = person(task, restriction.role), restriction.remedy(task.facts.issue.iid)
    return Need(restriction.id, who, what, restriction.reason[:REASON_CHARACTERS])


def standing(task: Task) -> Standing:
    """Holds nothing that moves with the time alone, since each change is journaled."""
    held = [] if task.state == ENDED else task.restrictions
    obstacles = [
        StandingRestriction(each.id, each.kind, each.reason[:REASON_CHARACTERS], list(each.scope or ()))
        for each in held
    ]
    needs = [need(task, each) for each in held if each.role]
    return Standing(task.state, obstacles, needs, task.limit_ms, task.facts.engine)


def details(task: Task) -> Json:
    issue, delivery, shown = task.facts.issue, task.rulings.delivery, standing(task)
    return {
        "issue": issue.iid,
        "title": issue.title,
        "url": issue.url,
        "budget": {"used_ms": task.used_ms, "limit_ms": task.limit_ms, "charging": task.history.meter.charging},
        "state": task.state,
        "restrictions": msgspec.to_builtins(shown.restrictions),
        "needs": msgspec.to_builtins(shown.needs),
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
