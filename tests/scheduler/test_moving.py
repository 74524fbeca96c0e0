"""`retry --host` for an issue that has a run."""

import time

import pytest

from symphony.control import commands
from symphony.errors import Refused
from symphony.journal.layout import StateFolder
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry
from tests.scheduler.test_decisions import Bench
from tests.support.entries import entry
from tests.web.issues import add_issue


def test_run_that_reaches_its_host_after_all_is_stopped_for_the_move():
    bench = Bench(hosts=("first", "spare"))
    bench.add("a")
    assert bench.tick() == ["a"]
    record = bench.state.records["a"]
    bench.note("a", "retried", host="spare")
    bench.tick()
    assert (record.run.host, bool(record.run.stop)) == ("first", True)
    bench.end("a", "stopped")
    bench.tick(1)
    assert record.is_live and record.run.host == "spare"


def test_move_is_refused_only_once_a_turn_has_begun(tmp_path):
    folder = StateFolder(str(tmp_path))
    journal = Journal(add_issue(folder, "A-1").journal, IssueEntry)
    journal.append([entry("dispatched", time.time(), run=1, attempt=None, host="far", tag="t", probes=[], prompt="")])
    assert "run on local" in commands.retry(folder, "A-1", "local")
    journal.append([entry("turn_started", time.time())])
    with pytest.raises(Refused, match="is running"):
        commands.retry(folder, "A-1", "local")
