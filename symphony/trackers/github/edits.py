"""Who has edited an issue, and when. Only GitHub's GraphQL API tells that of the description."""

from __future__ import annotations

import functools
import operator

from symphony.errors import TrackerError
from symphony.http.payload import name, rows, utc
from symphony.http.services import GitHubClient
from symphony.issue import TEXT
from symphony.trackers.hosted.vouching import Mark

# GitHub lists the newest edit of a description first.
_EDITS = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) {
    author { login }
    userContentEdits(first: 100) { nodes { at: editedAt by: editor { login } } }
    timelineItems(last: 100, itemTypes: [RENAMED_TITLE_EVENT]) {
      nodes { ... on RenamedTitleEvent { at: createdAt by: actor { login } } }
    }
  } }
}"""


def edits_of(client: GitHubClient, repo: str, number: str) -> list[Mark]:
    """Besides its author, only those with a role in the repository can edit an issue."""
    owner, _, project = repo.partition("/")
    body = {"query": _EDITS, "variables": {"owner": owner, "name": project, "number": int(number)}}
    try:
        answer = client.request("POST", "/graphql", body=body, reads=True).body
    except TrackerError as error:
        # Also for a rate limit or a refused token, since the REST API has its own.
        raise TrackerError(str(error), client.code("graphql")) from error
    complaint = "; ".join(error["message"] for error in answer.get("errors") or ())
    if complaint or not (issue := (answer["data"]["repository"] or {}).get("issue")):
        message = f"GitHub does not show who edited GH-{number}: {client.quoted(complaint or 'no such issue')}"
        raise TrackerError(message, client.code("graphql"))
    lists = filter(None, (issue["userContentEdits"], issue["timelineItems"]))
    edits = [edit for found in lists for edit in rows(found["nodes"])]
    strangers = None, issue["author"]
    return [
        Mark(TEXT, (), functools.partial(operator.truth, edit["by"] not in strangers), name(utc(edit["at"])))
        for edit in edits
    ]
