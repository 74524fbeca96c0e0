"""The routes that show the read model."""

from __future__ import annotations

import datetime

from flask import Blueprint, Response, request

from symphony.journal.layout import StateFolder
from symphony.status import history
from symphony.status.detail import find_folder, read_issue, read_transcript
from symphony.status.model import read_status, read_waiting
from symphony.status.shapes import WaitingRow
from symphony.web import metrics
from symphony.web.guard import has_token, open_on_loopback
from symphony.web.messages import BadRequest, query_issue, query_number, reply
from symphony.web.withholding import issue_without_text, without_text


def routes(folder: StateFolder) -> Blueprint:
    reads = Blueprint("reads", __name__)

    @reads.get("/api/v1/state")
    @open_on_loopback
    def state() -> Response:
        body = read_status(folder)
        return reply(body if has_token() else without_text(body))

    @reads.get("/api/v1/<identifier:identifier>")
    @reads.get("/api/v1/-/show")
    @open_on_loopback
    def show(identifier: str | None = None) -> Response:
        body = read_issue(folder, identifier or query_issue())
        return reply(body if has_token() else issue_without_text(body))

    @reads.get("/api/v1/-/transcript")
    def events() -> Response:
        files = find_folder(folder, query_issue())
        found, cursor = read_transcript(files, request.args.get("cursor"), query_number("last", 1))
        return reply({"events": found, "cursor": cursor})

    @reads.get("/api/v1/-/queue")
    def queue() -> Response:
        offset, limit = query_number("offset", 0) or 0, query_number("limit", 1)
        rows = read_waiting(folder)
        if words := request.args.get("search", "").casefold().split():
            rows = [row for row in rows if _mentions(row, words)]
        return reply({"total": len(rows), "rows": rows[offset:][:limit]})

    @reads.get("/api/v1/-/usage")
    def usage() -> Response:
        report = {"day": history.usage_by_day, "issue": history.usage_by_issue}.get(request.args.get("by", "day"))
        if report is None:
            raise BadRequest("`by` must be day or issue.")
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


def _mentions(row: WaitingRow, words: list[str]) -> bool:
    text = " ".join((row["issue_identifier"], row["title"], row["state"], row["reason"])).casefold()
    return all(word in text for word in words)


def _since() -> str:
    text = request.args.get("since")
    try:
        return datetime.date.fromisoformat(text).isoformat() if text else ""
    except ValueError as error:
        raise BadRequest("`since` must be a day, such as 2026-01-31.") from error
