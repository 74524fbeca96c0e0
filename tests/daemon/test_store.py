import os
import shutil

import pytest

from symphony.daemon import store as store_module
from symphony.daemon.store import Store
from symphony.journal import fifo
from symphony.journal.issue_journal import IssueJournal
from symphony.model.entries.ledger import DispatchPaused
from symphony.model.entries.people import Paused
from symphony.model.entries.runs import Dispatched, Started
from symphony.model.entries.waits import QuestionPosted
from symphony.scheduler.plan import Plan
from symphony.scheduler.state import State


def test_a_new_daemon_loads_what_the_last_knew_across_a_segment(state, store, key, monkeypatch):
    monkeypatch.setattr(store_module, "SEGMENT_BYTES", 0)
    assert store.commit_ledger(Plan(0, ledger=[DispatchPaused()])) and store.append(key, [Paused()])
    Store(store.folder, loaded := State(state.config)).load()
    assert loaded.journals == state.journals
    assert (loaded.ledger.segment, loaded.ledger.paused, loaded.records[key].paused) == (1, True, True)


def test_an_issue_that_someone_has_just_written_to_is_not_archived(state, store, key):
    state.index.stale.clear()
    IssueJournal(store.folder.issue(key)).append([Paused()])
    store.archive(key)
    assert state.records[key].paused
    state.index.stale.clear()
    store.archive(key)
    assert key not in state.records and not store.folder.issue_keys()
    store.unarchive(key)
    assert state.records[key].paused


def test_a_deleted_journal_leaves_its_issue_on_the_board_with_no_history(state, store, key):
    shutil.rmtree(store.folder.issue(key).path)
    assert not store.append(key, [Paused()])
    assert key not in state.records and key in state.board.issues


def test_a_damaged_journal_is_named_and_not_written_to(state, store, key):
    with open(store.folder.issue(key).journal, "a") as journal:
        journal.write("nonsense\n[]\n")
    assert not store.append(key, [Paused()])
    assert "journal.jsonl:3 is damaged" in state.journals.damaged[key]


@pytest.mark.parametrize(
    "started, is_taken",
    [([], False), ([Started(run=1, pid=1)], False), ([Started(run=1, pid=1, skips_optional=True)], True)],
    ids=["not yet started", "of 0.1", "of this release"],
)
def test_an_optional_entry_waits_for_a_worker_that_would_stop_at_it(state, store, key, started, is_taken):
    files = store.folder.issue(key)
    store.append(key, [Dispatched(run=1, attempt=None, host="", tag="t", probes=(), prompt=""), *started])
    alive, size = fifo.hold(files.alive), os.path.getsize(files.journal)
    assert store.append(key, [QuestionPosted(1)]) == is_taken == (os.path.getsize(files.journal) > size)
    assert is_taken or key in state.index.timers.due(1e18)
    assert store.append(key, [Paused()]) and not state.troubles
    os.close(alive)
    assert store.append(key, [QuestionPosted(1)])
