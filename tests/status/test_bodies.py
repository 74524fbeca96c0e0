import json
import time

import msgspec
import pytest

from symphony.issue import Blocker, Issue, Rules
from symphony.journal import durable
from symphony.journal.layout import StateFolder
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.people import Paused
from symphony.model.entries.runs import Described, Dispatched, Ended, Judged
from symphony.model.entries.waits import WaitBegan
from symphony.model.enums import Outcome, WaitKind
from symphony.status.detail import read_issue
from symphony.status.history import usage_by_issue
from symphony.status.model import read_status
from symphony.status.shapes.detail import IssueBody
from symphony.status.shapes.fleet import Status
from symphony.status.shapes.issues import RecentRun
from symphony.status.waiting import unseen_row


def folder_with(tmp_path, *entries):
    folder = StateFolder(str(tmp_path))
    files = folder.issue("k")
    durable.make_folder(files.path)
    run = Dispatched(None, "", "t", (), "", run=1), Ended(Outcome.FAILED, True, "boom", run=1), Judged(1, run=1)
    Journal(files.journal, IssueEntry).append([Described("1", "A-1", "Title", None, "Todo"), *run, *entries])
    folder.link_name("A-1", "k")
    return folder


@pytest.mark.parametrize(
    ("entry", "status", "kind", "words"),
    [
        (Paused(), "blocked", "paused", "symphonyctl resume A-1"),
        (WaitBegan(WaitKind.QUESTION, "Which?"), "blocked", "question", "Which?"),
        (WaitBegan(WaitKind.TOKENS, None), "blocked", "tokens", "max_tokens_per_issue"),
        (WaitBegan(WaitKind.RETRY, "boom", time.time() + 9999), "retrying", "retry", "failed: boom"),
    ],
)
def test_the_list_and_the_issue_give_the_same_reason(tmp_path, entry, status, kind, words):
    folder = folder_with(tmp_path, entry)
    (row,), body = read_status(folder)[status], read_issue(folder, "a-1")
    assert (body["status"], body["kind"], body["reason"]) == (status, kind, row["reason"])
    assert words in row["reason"]


def test_bodies_have_the_fields_of_their_types(tmp_path):
    folder = folder_with(tmp_path, Paused())
    status = json.loads(json.dumps(read_status(folder)))
    assert status.keys() == Status.__required_keys__
    assert read_issue(folder, "A-1").keys() == IssueBody.__required_keys__
    assert msgspec.convert(status["recent_runs"], list[RecentRun]) == status["recent_runs"] != []
    assert usage_by_issue(folder)["total"]["outcomes"] == status["today"]["outcomes"] == {"failed": 1}


@pytest.mark.parametrize(
    ("state", "blockers", "kind"),
    [("Later", (), "not_eligible"), ("Todo", (Blocker("2", "A-2", "Todo"),), "blockers"), ("Todo", (), "unread")],
)
def test_an_issue_that_only_the_tracker_knows_says_why_it_waits(state, blockers, kind):
    issue, rules = Issue("1", "A-1", "Title", state, blocked_by=blockers), Rules(frozenset({"todo"}), frozenset())
    assert unseen_row("k", issue, rules, has_daemon=False)["kind"] == kind
