import contextlib
import errno
import multiprocessing
import os
import random
import resource
import signal

import pytest

from symphony.errors import JournalError, StorageError, Unsynced
from symphony.journal import writer
from symphony.journal.reader import JournalReader
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.entries.turns import TrackerWrite
from symphony.model.ledger import Ledger
from symphony.model.record import Record
from tests.support.entries import entry
from tests.support.paths import FIXTURES

FIRST, SECOND, THIRD = entry("said", 1, text="é\n"), entry("paused", 2), entry("resumed", 3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal.jsonl"


def entries(path, family=IssueEntry):
    return JournalReader(str(path), family).read()


def test_each_writer_reads_what_all_wrote_once(path):
    one, other = Journal(str(path), IssueEntry), Journal(str(path), IssueEntry)
    one.append([FIRST])
    assert other.read() == [FIRST]
    other.append([SECOND, THIRD])
    assert (one.read(), other.read(), one.read()) == ([FIRST, SECOND, THIRD], [SECOND, THIRD], [])


@pytest.mark.parametrize("filler", [None, b"\0"], ids=["cut", "zeros"])
def test_a_last_line_torn_at_any_byte_is_dropped_whole(path, filler):
    Journal(str(path), IssueEntry).append([FIRST])
    sound = path.read_bytes()
    Journal(str(path), IssueEntry).append([SECOND, THIRD])
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size].ljust(len(whole), filler) if filler else whole[:size])
        kept = [FIRST] if size >= len(sound) else []
        assert entries(path) == kept
        Journal(str(path), IssueEntry).append([THIRD])
        assert entries(path) == [*kept, THIRD]


def test_a_last_line_whose_middle_never_reached_the_disk_is_dropped(path):
    Journal(str(path), IssueEntry).append([FIRST])
    path.write_bytes(path.read_bytes() + b'[{"ty\0\0\0\0"}]\n')
    Journal(str(path), IssueEntry).append([SECOND])
    assert entries(path) == [FIRST, SECOND]


def test_damage_further_up_is_named_and_left_alone(path):
    for item in (FIRST, SECOND, THIRD):
        Journal(str(path), IssueEntry).append([item])
    path.write_bytes(damaged := path.read_bytes().replace(b'"paused"', b'"pau'))
    for action in (lambda: entries(path), lambda: Journal(str(path), IssueEntry).append([FIRST])):
        with pytest.raises(JournalError, match=rf"{path}:3 is damaged"):
            action()
    assert path.read_bytes() == damaged


def test_a_later_format_is_refused_untouched(path):
    path.write_bytes(content := b'{"format":2}\nwho knows')
    with pytest.raises(JournalError, match=r"format 2.*Upgrade"):
        Journal(str(path), IssueEntry).append([FIRST])
    assert path.read_bytes() == content


def _append_past_a_size_limit(path, limit):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    try:
        Journal(path, IssueEntry).append([SECOND])
    except StorageError as error:
        os._exit(7 if path in str(error) else 1)


def test_a_write_that_fills_the_disk_halfway_leaves_nothing(path):
    Journal(str(path), IssueEntry).append([FIRST])
    limit = path.stat().st_size + 9
    child = multiprocessing.get_context("spawn").Process(target=_append_past_a_size_limit, args=(str(path), limit))
    child.start()
    child.join()
    assert (child.exitcode, path.stat().st_size, entries(path)) == (7, limit, [FIRST])
    Journal(str(path), IssueEntry).append([THIRD])
    assert entries(path) == [FIRST, THIRD]


def test_a_failed_sync_is_not_acknowledged(path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(Unsynced, match="No space left"):
        Journal(str(path), IssueEntry).append([FIRST])
    monkeypatch.undo()
    Journal(str(path), IssueEntry).append([])
    assert entries(path) == [FIRST]


def test_a_frozen_holder_of_the_lock_freezes_nobody_else(path, monkeypatch):
    monkeypatch.setattr(writer, "LOCK_WAIT_S", 0.01)
    with Journal(str(path), IssueEntry).locked(), pytest.raises(StorageError, match="keeps it locked"):
        Journal(str(path), IssueEntry).append([FIRST])


def test_starting_over_keeps_the_old_segment(path):
    journal = Journal(str(path), IssueEntry)
    journal.append([FIRST])
    with journal.locked():
        journal.start_over(SECOND, f"{path}.old")
    Journal(str(path), IssueEntry).append([THIRD])
    assert (journal.read_again(), entries(f"{path}.old")) == ([SECOND, THIRD], [FIRST])


def test_mangled_journals_raise_only_our_own_error(path):
    chance, refused = random.Random(1), 0
    samples = sorted((FIXTURES / "state-1").rglob("journal.jsonl"))
    pieces = [b"null", b"[]", b"{}", b"1e999", b"NaN", b'""', b"-1", b"\xff", b"\n", b"[" * 3000, b"9" * 5000]
    for _ in range(1500):
        sample = chance.choice(samples)
        parts = sample.read_bytes().split(b":")
        place = chance.randrange(len(parts))
        parts[place] = chance.choice(pieces) + b"," + parts[place].partition(b",")[2]
        path.write_bytes(b":".join(parts))
        refused += 1
        with contextlib.suppress(JournalError):
            Ledger().fold(entries(path, LedgerEntry)) if sample.parent.name == "state-1" else Record().fold(
                entries(path)
            )
            refused -= 1
    assert 0 < refused < 1500


def test_an_unknown_entry_is_skipped_only_if_it_is_marked_optional(path):
    Journal(str(path), IssueEntry).append([FIRST])
    sound = path.read_bytes()
    path.write_bytes(sound + b'[{"type":"later","at":2,"optional":true},{"type":"paused","at":2,"new_field":1}]\n')
    assert entries(path) == [FIRST, SECOND]
    path.write_bytes(sound + b'[{"type":"later","at":2}]\n')
    with pytest.raises(JournalError, match=r":3 has a 'later' entry.*Upgrade"):
        entries(path)


def test_an_entry_with_a_field_of_the_wrong_type_is_named(path):
    Journal(str(path), IssueEntry).append([odd := entry("said", 1, text="\ud800")])
    assert entries(path) == [odd]
    path.write_bytes(path.read_bytes() + b'[{"type":"said","at":2,"text":7}]\n')
    with pytest.raises(JournalError, match=r":3 is damaged .*text"):
        entries(path)


def test_a_tracker_call_has_ended_however_its_time_is_rounded():
    record = Record()
    for now, lasts_s in ((100.0004, 300), (101.0004, 0), (102.0006, 300), (103.0006, 0)):
        record.fold([TrackerWrite(None, ["state"], until=now + lasts_s).stamped(now)])
        assert record.run.is_moving == bool(lasts_s)
