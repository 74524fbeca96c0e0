"""Issues in a state directory, for tests that need no daemon."""

import os
import time

from symphony.journal.layout import issue_key
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry
from tests.support.entries import entry


def add_issue(folder, identifier, title="A task"):
    files = folder.issue(issue_key("test-", identifier))
    os.makedirs(files.path)
    os.makedirs(folder.names, exist_ok=True)
    described = entry(
        "described", time.time(), id=identifier, identifier=identifier, url=None, title=title, state="Todo"
    )
    Journal(files.journal, IssueEntry).append([described])
    folder.link_name(identifier, files.key)
    return files


def error_of(response):
    assert response.json["error"]["message"]
    return response.status_code, response.json["error"]["code"]
