"""When an issue's description was last edited. Gitea's API does not tell, and its web pages take no token."""

from __future__ import annotations

import re

from symphony.errors import TrackerError
from symphony.http.payload import MALFORMED, name, rows, utc
from symphony.http.services import TokenlessClient
from symphony.issue import TEXT, Issue
from symphony.trackers.hosted.vouching import UNTOLD, Mark, by_nobody

_TIME = re.compile(r' datetime="([^"]+)"')  # in a line of HTML, where the quotes in a person's name are escaped


def description_edits(web: TokenlessClient, repo: str, issue: Issue) -> list[Mark]:
    """Where the history is not public, the issue's last change of any kind may have been an edit.

    No edit counts as a member's: Gitea keeps 20 versions, so a member's may have displaced a stranger's.
    """
    try:
        reply = web.request("GET", f"/{repo}/issues/{issue.id}/content-history/list", {"comment_id": 0})
        times = sorted(name(utc(_TIME.findall(version["name"])[-1])) for version in rows(reply.body["results"] or []))
    except (TrackerError, *MALFORMED):
        return [Mark(UNTOLD, (), by_nobody, name(issue.updated_at))]
    return [Mark(TEXT, (), by_nobody, times[-1])] if len(times) > 1 else []  # the first is the text as it was filed
