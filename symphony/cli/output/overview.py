"""The status body as text: what needs a person first, then the work, then its cost and its surroundings."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from symphony.cli.output import figures
from symphony.cli.output.columns import GAP, INDENT, Cell, facts, fitted, paragraph, table
from symphony.cli.output.figures import amount, counted
from symphony.cli.output.terminal import ALARM, BLANK, BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW, Line, Span
from symphony.model.caps import in_dollars
from symphony.status.rate_limits import windows
from symphony.text import one_line
from symphony.times import moment_of

if TYPE_CHECKING:
    from symphony.status.shapes.fleet import StandingRow, Status, WorkflowRow
    from symphony.status.shapes.issues import RunningRow, WaitingRow
    from symphony.status.shapes.services import TrackerRow

QUEUE_LINES = 10
REASON_LINES = 4
PROBLEMS_SHOWN = 5
_HIGH_PERCENT = 80


def condition(body: Status | WorkflowRow) -> Span:
    daemon = body["daemon"]
    if not daemon["running"]:
        how = {"drained": "it has drained", "crashed": "it crashed"}.get(daemon.get("exit") or "")
        return Span(f"not running: {how}" if how else "not running", ALARM)
    if daemon["mode"] != "serving":
        return Span(daemon["mode"], YELLOW)
    if body["paused"]:
        return Span("paused", YELLOW)
    return Span("running", GREEN)


def remedy(kind: str, identifier: str, name: str | None = None) -> str:
    """The command that settles the question or request of that name. Other reasons name their own."""
    issue = shlex.quote(identifier)
    if kind == "question":
        return f"symphonyctl say {issue}{f' --question {name}' if name else ''} TEXT"
    return f"symphonyctl approve {issue}{f' --request {name}' if name else ''}  # or deny" if kind == "approval" else ""


def deadline(expires_at: str | None) -> str:
    return f"It is declined {figures.due(moment_of(expires_at))}, unless you answer." if expires_at else ""


class Overview:
    """The lines of `status`. `most` bounds the rows of each list, for a screen that does not scroll."""

    def __init__(self, workflow: str, body: Status, width: int | None, most: int | None = None) -> None:
        self._workflow, self._body, self._width, self._most = workflow, body, width, most

    def lines(self) -> list[Line]:
        work = [
            *self._attention(),
            *self._review(),
            *self._running(),
            *self._retrying(),
            *self._blocked(),
            *self._queued(),
        ]
        if not work and self._body["daemon"]["running"]:
            work = [BLANK, [Span("No issue runs or waits.")]]
        lines = [*self._heading(), *work, *self._hosts(), *self._tasks(), BLANK, *self._footer()]
        return [fitted(line, self._width) for line in lines]

    def _heading(self) -> list[Line]:
        body, daemon = self._body, self._body["daemon"]
        about = [f"pid {daemon['pid']}"] if daemon["running"] else ["start it with `symphony`"]
        about += [f"up {figures.since(daemon['started_at'])}"] if daemon.get("started_at") else []
        about += [url] if (url := daemon.get("url")) else []
        lines: list[Line] = [
            [Span("Symphony is ", BOLD), condition(body), Span(f" ({', '.join(about)})")],
            [Span(one_line(self._workflow), DIM)],
        ]
        if body["paused"]:
            lines += paragraph([], Span("No turn starts until `symphonyctl resume`.", YELLOW), self._width)
        return lines

    def _section(self, title: Span, lines: list[Line], left_out: int) -> list[Line]:
        more = [[Span(f"{INDENT}and {left_out:,} more", DIM)]] if lines and left_out else []
        return [BLANK, [title], *lines, *more] if lines or left_out else []

    def _list(self, title: str, header: Sequence[str], rows: Sequence[Sequence[Cell | None]], total: int) -> list[Line]:
        lines = table(header, rows, self._width, prose=("TITLE", "NOW", "WHY"), numbers=("TIME", "TURN", "TOKENS"))
        return self._section(Span(title, BOLD), lines, total - len(rows))

    def _lesser_list(
        self, name: str, header: Sequence[str], rows: Sequence[Sequence[Cell | None]], total: int = 0
    ) -> list[Line]:
        """It gets rows only once all that needs a person and all that runs is in view."""
        total = total or len(rows)
        spare = self._most and max(self._most - max(len(self._body["attention"]), len(self._body["running"])), 0)
        return self._list(f"{name} ({total:,})", header, rows[:spare], total)

    def _attention(self) -> list[Line]:
        items = self._body["attention"]
        shown, lines = items[: self._most], []
        for item in shown:
            name = one_line(item["issue_identifier"] or "")
            label = [Span(INDENT + name + GAP if name else INDENT, BOLD), Span(item["kind"].replace("_", " "), YELLOW)]
            command = remedy(item["kind"], name, item.get("request"))
            reason = paragraph([Span(INDENT * 2)], item["reason"], self._width)
            if name and len(reason) > REASON_LINES:
                reason[REASON_LINES - 1 :] = [[Span(f"{INDENT * 2}… `symphonyctl show {name}` has the rest", DIM)]]
                if item["kind"] == "approval":  # nobody is invited to approve what is not in view
                    command = f"symphonyctl show {shlex.quote(name)}"
            if lapse := deadline(item.get("expires_at")):
                reason.append([Span(INDENT * 2 + lapse, DIM)])
            lines += [[*label, Span(f"{GAP}{command}" if command else "", CYAN)], *reason]
        return self._section(Span(f"Needs you ({len(items)})", ALARM), lines, len(items) - len(shown))

    def _review(self) -> list[Line]:
        items = self._body["review"]
        shown = items[: min(self._most or QUEUE_LINES, QUEUE_LINES)]
        rows = [(row["issue_identifier"], figures.since(row["since"]), row["title"], row["reason"]) for row in shown]
        title = f"In review ({len(items):,}): see `symphonyctl review`"
        return self._list(title, ("ISSUE", "AGE", "TITLE", "WHY"), rows, len(items))

    def _running(self) -> list[Line]:
        body, narrow = self._body, (self._width or 100) < 100
        rows = [
            (
                row["issue_identifier"],
                None if narrow else row["state"],
                row["host"],
                figures.duration(row["seconds_running"]),
                None if narrow else str(row["turn_count"]),
                amount(row["tokens"]["total_tokens"]),
                figures.known_dollars(row["tokens"]),
                row["title"],
                activity(row),
            )
            for row in body["running"]
        ]
        # With no daemon, the body's limits are only the defaults.
        slots = f" of {body['limits']['max_concurrent_agents']}" if body["tracker"] else ""
        header = "ISSUE", "STATE", "HOST", "TIME", "TURN", "TOKENS", "COST", "TITLE", "NOW"
        return self._list(f"Running ({len(rows)}{slots})", header, rows[: self._most], len(rows))

    def _retrying(self) -> list[Line]:
        retries, snoozes = [], []
        for row in self._body["retrying"]:
            name, due = row["issue_identifier"], figures.due(moment_of(row["due_at"]))
            why = Span(row["error"], RED) if row["error"] and not row.get("place") else _obstacle(row)
            if row["kind"] == "snooze":
                snoozes.append((name, due, row["title"], why))
            else:
                retries.append((name, str(row["attempt"]), due, row["title"], why))
        return [
            *self._lesser_list("Retrying", ("ISSUE", "ATTEMPT", "DUE", "TITLE", "WHY"), retries),
            *self._lesser_list("Snoozed", ("ISSUE", "DUE", "TITLE", "WHY"), snoozes),
        ]

    def _blocked(self) -> list[Line]:
        rows = [(row["issue_identifier"], row["title"], row["reason"]) for row in self._body["blocked"]]
        return self._lesser_list("Blocked", ("ISSUE", "TITLE", "WHY"), rows)

    def _queued(self) -> list[Line]:
        behind, lines = self._body["waiting_kinds"].get("blockers", 0), []
        lists = ("Queued", self._body["counts"]["queued"] - behind, False), ("Waiting for blockers", behind, True)
        for name, total, has_blockers in lists:
            found = [row for row in self._body["queued"] if (row.get("kind") == "blockers") == has_blockers]
            rows = [(row["issue_identifier"], row["title"], _obstacle(row)) for row in found[:QUEUE_LINES]]
            lines += self._lesser_list(name, ("ISSUE", "TITLE", "WHY"), rows, total)
        return lines

    def _hosts(self) -> list[Line]:
        rows = [
            (
                host["name"],
                Span(host["status"], GREEN if host["status"] == "up" else RED),
                f"{host['running']} of {host['limit']}" if host["limit"] else str(host["running"]),
                host["reason"],
            )
            for host in sorted(self._body["hosts"], key=lambda host: host["status"] == "up")
        ]
        return self._lesser_list("Hosts", ("HOST", "STATUS", "AGENTS", "WHY"), rows)

    def _tasks(self) -> list[Line]:
        rows = [
            (task["issue_identifier"], task["state"], _budget(task), task["title"], _task_wait(task))
            for task in self._body.get("tasks") or ()
        ]
        return self._lesser_list("Tasks", ("ISSUE", "STATE", "BUDGET", "TITLE", "WHY"), rows)

    def _footer(self) -> list[Line]:
        body, tracker = self._body, self._body["tracker"]
        problems = list(tracker["problems"].values()) if tracker else []
        shown = [Span(problem, YELLOW) for problem in problems[: min(PROBLEMS_SHOWN, self._most or PROBLEMS_SHOWN)]]
        if left_out := len(problems) - len(shown):
            shown.append(Span(f"and {left_out:,} more", DIM))
        pairs: list[tuple[str, Cell | None]] = [
            ("Tokens", _tokens(body)),
            ("Cost", _dollars(body)),
            ("Shared", _shared_limits(body)),
            ("Rate limits", _rate_limits(body)),
            ("Tracker", _health(tracker) if tracker else None),
        ]
        return facts([*pairs, *(("" if n else "Unreadable", span) for n, span in enumerate(shown))], self._width)


def activity(row: RunningRow) -> Span:
    """What a running issue's agent is doing."""
    if row["stopping"]:
        return Span(row["reason"], YELLOW)
    if row["activity"] or not row["last_event"]:
        return Span(row["activity"] or "starting", DIM)
    prefix = {"message": "", "run": "", "command": "$ "}.get(row["last_event"], f"{row['last_event']}: ")
    return Span(prefix + one_line(row["last_message"] or ""))


def _obstacle(row: WaitingRow) -> str:
    """The reason, without the place in the queue, which the order of the rows shows."""
    return row.get("obstacle") or row["reason"]


def _budget(task: StandingRow) -> str:
    return " of ".join(figures.duration(ms / 1000) for ms in (task["budget"]["used_ms"], task["budget"]["limit_ms"]))


def task_needs(task: StandingRow) -> list[str]:
    return [f"{need['who']}: {need['what']}" for need in task["needs"]]


def _task_wait(task: StandingRow) -> str:
    return "; ".join(task_needs(task) or [held["reason"] for held in task["restrictions"]])


def _tokens(body: Status) -> str:
    totals, cap = body["codex_totals"], body["limits"].get("max_tokens_today") if body["tracker"] else None
    today = amount(body["today"]["total_tokens"]) + (f" of {amount(cap)}" if cap else "")
    split = f"{amount(totals['input_tokens'])} in, {amount(totals['output_tokens'])} out"
    split += f", {amount(cached)} cached" if (cached := totals["cached_input_tokens"]) else ""
    spent = f"{amount(totals['total_tokens'])} in all" + (f" ({split})" if totals["total_tokens"] is not None else "")
    return f"{today} today; {spent}; agent time {figures.duration(totals['seconds_running'])}"


def _dollars(body: Status) -> str | None:
    totals, cap = body["codex_totals"], body["limits"].get("max_usd_today") if body["tracker"] else None
    if not (totals["cost_usd"] or cap):
        return None if totals["total_tokens"] == 0 else f"{figures.UNKNOWN} (see `prices`)"
    today = figures.dollars(body["today"]) + (f" of {in_dollars(cap)}" if cap else "")
    return f"{today} today; {figures.dollars(totals)} in all"


def _shared_limits(body: Status) -> str | None:
    if not (shared := body["limits"].get("shared")):
        return None
    agents, tokens, usd = shared["max_concurrent_agents"], shared["max_tokens_per_day"], shared["max_usd_per_day"]
    limits = (
        agents and counted(agents, "agent"),
        tokens and f"{amount(tokens)} tokens a day",
        usd and f"{in_dollars(usd)} a day",
    )
    return (
        f"{', '.join(str(limit) for limit in limits if limit) or 'no limit'} for all your workflows ({shared['path']})"
    )


def _rate_limits(body: Status) -> Span | None:
    parts, highest = [], 0.0
    for window in windows(body["rate_limits"]):
        highest = max(highest, window.used_percent)
        length = "" if window.minutes is None else f" of {_window(window.minutes)}"
        reset = "" if window.resets_at is None else f", resets {figures.due(window.resets_at)}"
        parts.append(f"{window.used_percent:.0f}%{length} used{reset}")
    return Span("; ".join(parts), YELLOW if highest >= _HIGH_PERCENT else PLAIN) if parts else None


def _window(minutes: float) -> str:
    unit, size = next((pair for pair in (("day", 1440), ("hour", 60)) if minutes % pair[1] == 0), ("minute", 1))
    return counted(int(minutes // size), unit)


def _health(tracker: TrackerRow) -> Span:
    answered = tracker["last_success_at"]
    last = f"last answered {figures.since(answered)} ago" if answered else "has not answered yet"
    if tracker["error"]:
        return Span(f"{tracker['kind']}: {tracker['status'].replace('_', ' ')}, {last}. {tracker['error']}", RED)
    return Span(f"{tracker['kind']}: {last}")
