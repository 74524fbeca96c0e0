"""The routes that show a change to its reviewer. All need the token."""

from __future__ import annotations

import os
import posixpath
from typing import TYPE_CHECKING

from flask import Blueprint, Response, request, send_file

from symphony.errors import SymphonyError
from symphony.journal.layout import StateFolder
from symphony.status.review.change import evidence_row, find_change, read_change, require_head
from symphony.text import one_line
from symphony.web.messages import BadRequest, query_issue, reply

if TYPE_CHECKING:
    from symphony.status.review.diff import Comparison


class NoSuchFile(SymphonyError):
    """The change has no file or evidence of that name."""

    code = "file_not_found"


def requested_comparison(folder: StateFolder, workflow_path: str) -> Comparison:
    """For the request's `issue`, `head` and `since`."""
    from symphony.status.review.diff import compare  # a workflow with no repository loads no git

    if (since := request.args.get("since")) not in (None, "review"):
        raise BadRequest("`since` must be review, or be left out.")
    found = find_change(folder, query_issue())
    require_head(found.record, found.change, request.args.get("head"))
    return compare(folder, workflow_path, found, since_review=bool(since))


def routes(folder: StateFolder, workflow_path: str) -> Blueprint:
    changes = Blueprint("changes", __name__, url_prefix="/api/v1/-")

    @changes.get("/change")
    def change() -> Response:
        return reply(read_change(folder, query_issue()))

    @changes.get("/diff")
    def diff() -> Response:
        from symphony.status.review.diff import read_diff

        path = request.args.get("path")
        body = read_diff(requested_comparison(folder, workflow_path), path)
        if path is not None and not body["files"]:
            raise NoSuchFile("The diff has no file with that path.")
        return reply(body)

    @changes.get("/evidence")
    def evidence() -> Response:
        files, _, found = find_change(folder, query_issue())
        listed = found.submission.evidence if found.submission else ()
        item = next((item for item in listed if item.name == request.args.get("name")), None)
        if not item or not os.path.isfile(path := os.path.join(files.path, item.file)):
            raise NoSuchFile("The change has no evidence of that name, or it has been purged.")
        name = one_line(posixpath.basename(item.name)) or "evidence"
        response = send_file(path, evidence_row(item)["media_type"], as_attachment=True, download_name=name)
        response.headers.update({"Content-Security-Policy": "default-src 'none'; sandbox", "Cache-Control": "no-store"})
        return response

    return changes
