"""State that a release stored opens whole in every later one. The fixtures are never rewritten."""

import shutil
from pathlib import Path

import pytest

from symphony.control import commands
from symphony.journal.layout import StateFolder
from symphony.journal.reader import read_record
from symphony.status.detail import find_folder, read_issue
from symphony.status.history import usage_by_issue
from symphony.status.model import read_status
from symphony.tasks.history import TaskHistory
from tests.support.paths import FIXTURES
from tests.support.stage import until


@pytest.fixture
def stored(stage):
    shutil.copytree(FIXTURES / "state-1", stage.state.path, symlinks=True)
    for journal in Path(stage.state.path).rglob("*.jsonl"):
        journal.write_text(journal.read_text().replace("/srv/example", str(stage.folder)))
    for number in range(1, 8):
        name = stage.linear.add("Done" if number == 1 else "Todo", id=f"00000000-0000-4000-8000-00000000000{number}")
        if number > 1:
            (stage.workspaces / name).mkdir(parents=True)
    return stage


def test_format_1_is_read_whole(stored):
    status = stored.status()
    assert status["paused"] and status["codex_totals"]["total_tokens"] == 15_600
    assert status["codex_totals"]["cost_usd"] is status["codex_totals"]["cached_input_tokens"] is None
    blocked = {row["issue_identifier"]: row["kind"] for row in status["blocked"]}
    assert blocked == {"ENG-2": "question", "ENG-4": "paused", "ENG-6": "tokens"}
    assert {row["issue_identifier"]: row["kind"] for row in status["retrying"]} == {"ENG-3": "retry", "ENG-7": "snooze"}
    ended = read_issue(stored.state, "eng-1")
    assert ended["status"] == "ended" and ended["runs"][0]["outcome"] == "handed_off" and ended["recent_events"]
    spent = {row["issue_identifier"]: row["total_tokens"] for row in usage_by_issue(stored.state)["rows"]}
    assert spent == {f"ENG-{number}": 9000 if number == 6 else 1100 for number in range(1, 8)}


def test_a_daemon_carries_on_from_format_1(stored):
    threads = {name: stored.record(name).thread for name in ("ENG-2", "ENG-4", "ENG-5")}
    commands.resume(stored.state)
    commands.resume(stored.state, "ENG-4")
    stored.start()
    stored.linear.comment("ENG-2", "Frankfurt.", createdAt="2100-01-01T00:00:00.000Z")
    assert "Frankfurt." in stored.prompts("ENG-2")[0] and "Use staging." in stored.prompts("ENG-4")[0]
    for name, thread in threads.items():
        assert stored.wait("thread/resume", name)[0]["params"]["threadId"] == thread


def test_tasks_of_format_1_are_read_whole():
    folder = StateFolder(str(FIXTURES / "state-1-tasks"))
    tasks = {row["issue_identifier"]: row["restrictions"][0]["kind"] for row in read_status(folder)["tasks"]}
    assert tasks == {"GL-1": "incident", "GL-2": "reopen"}
    histories = [
        TaskHistory.of(read_record(folder.issue(key)).extension_entries) for key in sorted(folder.issue_keys())
    ]
    summaries = [(len(each.sources), len(each.requests), each.failures, each.meter.used_ms) for each in histories]
    assert summaries == [(7, 0, 4, 1791), (9, 3, 0, 1845)]


def test_changes_costs_and_routes_of_format_1_are_read_whole(stage):
    shutil.copytree(FIXTURES / "state-1-landing", stage.state.path, symlinks=True)
    status = stage.status()
    assert not status["blocked"]
    assert (status["codex_totals"]["total_tokens"], status["codex_totals"]["cost_usd"]) == (770, 1.05)
    (row,) = status["review"]
    shown = {key: row[key] for key in ("issue_identifier", "stage", "summary", "verify", "files", "cost_usd")}
    assert list(shown.values()) == ["ENG-2", "review", "Adds two, with notes.", "passed", 2, 0.75]
    record = stage.record("ENG-2")
    assert record.change.sent_back_head not in (None, record.change.head) and record.thread
    (evidence,) = record.change.submission.evidence
    assert Path(find_folder(stage.state, "ENG-2").path, evidence.file).read_text() == "seen\n"
    assert "route 1 (label hard) sets agent.effort to high" in stage.ctl("show", "ENG-2").stdout
    assert read_issue(stage.state, "ENG-1")["reason"].startswith("it is merged as ")
    assert "1 change for 220 tokens, $0.30" in stage.ctl("usage").stdout


def test_a_later_format_is_refused_untouched(stored):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path(stored.state.path).rglob("*")}

    journal = Path(stored.state.journal)
    journal.write_bytes(journal.read_bytes().replace(b'"format":1', b'"format":2'))
    before = contents()
    assert stored.start().wait() == 1 and "format 2" in stored.output()
    assert "format 2" in stored.ctl("pause").stderr and "format 2" in stored.ctl("status").stderr
    until("no process is left", lambda: not stored.processes())
    assert contents() == before
