"""The scheduler's state as the JSON that every surface shows. Pure, like the scheduler."""

from __future__ import annotations

import msgspec

from symphony.model.caps import NANOS, Unit
from symphony.model.enums import WaitKind
from symphony.model.holds import SHARED_ACCOUNT
from symphony.model.record import Record
from symphony.scheduler import reasons
from symphony.scheduler.limits import spending
from symphony.scheduler.state import Now, State
from symphony.scheduler.state.index import AttentionKind
from symphony.status.issues import approval_row, in_natural_order, is_running, known_issue, question_name, started_row
from symphony.status.review.rows import review_row
from symphony.status.shapes.fleet import Asking, AttentionRow, HoldRow, HostRow, Limits, StandingRow, Summary
from symphony.status.shapes.issues import StartedRow, WaitingRow
from symphony.status.totals import merged_ever, totals
from symphony.status.waiting import unqueued_rows
from symphony.times import clock_time

QUEUE_SHOWN = 100


def summary(state: State, now: Now, waiting: list[WaitingRow]) -> Summary:
    """The body of `status`, before the workers' live details are added. `waiting` may be a moment old."""
    running = [started_row(state, key) for key in state.jobs.live if is_running(state, key)]
    running.sort(key=lambda row: (row["started_s"], row["issue_identifier"]))
    just_ended = state.records.keys() - {row["key"] for row in waiting}
    waiting = [*waiting, *unqueued_rows(state, just_ended)]
    shown = [row for row in waiting if row["status"] != "inactive" and not is_running(state, row["key"])]
    retrying = [row for row in shown if row["status"] == "retrying"]
    blocked = [row for row in shown if row["status"] == "blocked"]
    queued = [row for row in shown if row["status"] in ("queued", "waiting")]
    handed_in = ((row, state.records.get(row["key"])) for row in shown if row["status"] == "review")
    review = [listed for row, record in handed_in if record and (listed := review_row(row, record))]
    review.sort(key=lambda row: row["since"])
    in_checks = sum(row["stage"] == "checks" for row in review)
    return {
        "counts": {
            "running": len(running),
            "retrying": len(retrying),
            "blocked": len(blocked),
            "queued": len(queued),
            "review": len(review),
        },
        "stages": {
            "queued": len(retrying) + len(blocked) + len(queued),
            "working": len(running),
            "checks": in_checks,
            "review": len(review) - in_checks,
            "merged": merged_ever(state),
        },
        "waiting_kinds": {
            "snoozed": sum(row["kind"] == WaitKind.SNOOZE for row in retrying),
            "blockers": sum(row.get("kind") == "blockers" for row in queued),
        },
        "attention": [_attention_row(state, *item) for item in reasons.all_attention(state)],
        "review": review,
        "running": running,
        "retrying": retrying,
        "blocked": blocked,
        "queued": queued[:QUEUE_SHOWN],
        "tasks": _standing_rows(state),
        "paused": state.ledger.paused,
        "holds": _hold_rows(state),
        "hosts": _host_rows(state, running),
        **totals(state, now),
        "limits": _limits(state, now),
    }


def _limits(state: State, now: Now) -> Limits:
    agent, ceilings, shared = state.config.settings.agent, spending.ceilings_today(state, now), state.shared
    limits: Limits = {
        "max_concurrent_agents": agent.max_concurrent_agents,
        "max_tokens_per_day": agent.max_tokens_per_day,
        "max_tokens_today": ceilings.get(Unit.TOKENS, 0),
        "max_usd_per_day": agent.max_usd_per_day,
        "max_usd_today": ceilings.get(Unit.USD, 0) / NANOS,
        "shared": None,
    }
    if shared:
        limits["shared"] = {
            "path": shared.path,
            "max_concurrent_agents": shared.limits.max_concurrent_agents,
            "max_tokens_per_day": shared.limits.max_tokens_per_day,
            "max_usd_per_day": shared.limits.max_usd_per_day,
        }
    return limits


def _standing_rows(state: State) -> list[StandingRow]:
    rows: list[StandingRow] = [
        {
            **known_issue(state, key),
            "state": standing.state,
            "restrictions": msgspec.to_builtins(standing.restrictions),
            "needs": msgspec.to_builtins(standing.needs),
            "budget": {"used_ms": record.budget_used_ms, "limit_ms": standing.limit_ms},
        }
        for key, record in state.records.items()
        if (standing := record.standing) and not state.is_gone(key)
    ]
    return sorted(rows, key=in_natural_order)


def _attention_row(state: State, name: str, kind: AttentionKind, reason: str, key: str | None) -> AttentionRow:
    if key:
        about = _what_is_asked(state.records.get(key) or Record(), kind, name.removeprefix(f"{key} "))
        return {**known_issue(state, key), **about, "id": name, "kind": kind, "reason": reason}
    return {"issue_id": None, "issue_identifier": None, "issue_url": None, "id": name, "kind": kind, "reason": reason}


def _what_is_asked(record: Record, kind: AttentionKind, name: str) -> Asking:
    if kind is AttentionKind.APPROVAL and name in record.approvals:
        return {"request": name, "expires_at": approval_row(record.approvals[name])["expires_at"]}
    question = question_name(record) if kind is AttentionKind.QUESTION else None
    return {"question": question} if question else {}


def _hold_rows(state: State) -> list[HoldRow]:
    rows: list[HoldRow] = [
        {"kind": kind, "host": None, "only": None, "reason": reason, "until": None}
        for kind, reason in state.troubles.items()
    ]
    for hold in state.ledger.holds.values():
        only = None if hold.binds(state.config.router.common_needs) else hold.only
        rows.append(
            {"kind": hold.kind, "host": hold.host, "only": only, "reason": hold.reason, "until": clock_time(hold.until)}
        )
    for agent, reason in state.held_accounts.items():
        only = None if agent in state.config.router.common_needs else agent
        rows.append({"kind": SHARED_ACCOUNT, "host": None, "only": only, "reason": reason, "until": None})
    return rows


def _host_rows(state: State, running: list[StartedRow]) -> list[HostRow]:
    worker = state.config.settings.worker
    down = {hold.host: hold.reason for hold in state.ledger.holds.values()}
    return [
        {
            "name": host,
            "running": sum(row["host"] == host for row in running),
            "limit": worker.max_concurrent_agents_per_host,
            "status": "down" if host in down else "up",
            "reason": down.get(host),
        }
        for host in worker.ssh_hosts
    ]
