"""The routes that show the read model."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Mapping, Sequence

from flask import Blueprint, Response, request

from symphony.journal import transcript
from symphony.journal.layout import StateFolder
from symphony.status import history
from symphony.status.catalogue import Catalogue
from symphony.status.detail import find_folder, read_issue
from symphony.status.model import read_status, read_waiting
from symphony.status.search import matching
from symphony.status.shapes.changes import Stage
from symphony.status.shapes.issues import IssueRow, RunningRow, WaitingRow
from symphony.web import metrics, watchers
from symphony.web.guard import has_token, open_on_loopback
from symphony.web.messages import BadRequest, query_issue, query_number, reply
from symphony.web.withholding import issue_without_text, without_text

FOUND_SHOWN = 100
STAGE_SHOWN = 50


def routes(folder: StateFolder) -> Blueprint:
    reads = Blueprint("reads", __name__)
    catalogue = Catalogue(folder)

    @reads.get("/api/v1/state")
    @open_on_loopback
    def state() -> Response:
        if "watching" in request.args:
            watchers.note()
        return _shown(read_status(folder))

    @reads.get("/api/v1/<identifier:identifier>")
    @reads.get("/api/v1/-/show")
    @open_on_loopback
    def show(identifier: str | None = None) -> Response:
        body = read_issue(folder, identifier or query_issue())
        return reply(body if has_token() else issue_without_text(body))

    @reads.get("/api/v1/-/transcript")
    def events() -> Response:
        files = find_folder(folder, query_issue())
        found, cursor = transcript.read(files.transcript, request.args.get("cursor"), query_number("last", 1))
        return reply({"events": found, "cursor": cursor})

    @reads.get("/api/v1/-/queue")
    @open_on_loopback
    def queue() -> Response:
        return _found(read_waiting(folder), None)

    @reads.get("/api/v1/-/search")
    @open_on_loopback
    def search() -> Response:
        live: list[RunningRow | WaitingRow] = [*read_status(folder)["running"], *read_waiting(folder)]
        rows: dict[str, RunningRow | WaitingRow] = {}
        for row in (*live, *catalogue.ended(request.args.get("search", "").strip())):
            rows.setdefault(row["key"], row)
        return _found(rows.values(), FOUND_SHOWN)

    @reads.get("/api/v1/-/runs")
    @open_on_loopback
    def runs() -> Response:
        return _shown({"rows": catalogue.runs_of_a_day()})

    @reads.get("/api/v1/-/stages")
    @open_on_loopback
    def stages() -> Response:
        limit, status, merged = query_number("limit", 1) or STAGE_SHOWN, read_status(folder), catalogue.merged()
        rows: dict[Stage, Sequence[IssueRow]] = {
            "queued": [*status["blocked"], *status["retrying"], *status["queued"]],
            "working": status["running"],
            "checks": [row for row in status["review"] if row["stage"] == "checks"],
            "review": [row for row in status["review"] if row["stage"] == "review"],
            "merged": merged,
        }
        totals: dict[Stage, int] = {**status["stages"], "merged": len(merged)}
        return _shown({stage: {"total": totals[stage], "rows": rows[stage][:limit]} for stage in rows})

    @reads.get("/api/v1/-/usage")
    def usage() -> Response:
        report = history.USAGE_BY.get(request.args.get("by", "day"))
        if report is None:
            raise BadRequest("`by` must be day, issue or model.")
        return reply(report(folder, _since()))

    @reads.get("/metrics")
    @open_on_loopback
    def prometheus() -> Response:
        return Response(metrics.render(read_status(folder)), content_type=metrics.CONTENT_TYPE)

    @reads.get("/healthz")
    @open_on_loopback
    def health() -> Response:
        """A tracker that is down is no reason to restart the daemon, so it does not change the HTTP status."""
        status = read_status(folder)
        tracker = status["tracker"]["status"] if status["tracker"] else None
        return reply({"status": "ok", "mode": status["daemon"]["mode"], "tracker": tracker})

    return reads


def _shown(body: Mapping[str, object]) -> Response:
    return reply(body if has_token() else without_text(body))


def _found(rows: Iterable[RunningRow | WaitingRow], usual_limit: int | None) -> Response:
    offset, limit = query_number("offset", 0) or 0, query_number("limit", 1) or usual_limit
    found = matching(rows, request.args.get("search", ""), reads_text=has_token())
    return _shown({"total": len(found), "rows": found[offset:][:limit]})


def _since() -> str:
    text = request.args.get("since")
    try:
        return datetime.date.fromisoformat(text).isoformat() if text else ""
    except ValueError as error:
        raise BadRequest("`since` must be a day, such as 2026-01-31.") from error
