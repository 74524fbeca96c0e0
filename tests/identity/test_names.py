import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from symphony.cli.ctl import main
from symphony.journal.layout import ENDED, StateFolder
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.runs import Described
from symphony.status.names import Ambiguous, find_key
from tests.identity.test_finding_state import project, start
from tests.web.issues import add_issue


@pytest.fixture
def folder(tmp_path):
    return StateFolder(str(tmp_path / "state"))


def rename(files, identifier):
    facts = {"id": "1", "identifier": identifier, "url": None, "title": "A task", "state": "Todo"}
    Journal(files.journal, IssueEntry).append([Described(**facts)])


@pytest.mark.parametrize("has_ended", [False, True])
def test_the_exact_spelling_wins_and_any_other_names_the_candidates(folder, has_ended):
    upper, lower = add_issue(folder, "API"), add_issue(folder, "api")
    if has_ended:
        os.renames(upper.path, folder.issue(upper.key, ENDED).path)
    assert (find_key(folder, "API"), find_key(folder, "api")) == (upper.key, lower.key)
    with pytest.raises(Ambiguous, match="API or api"):
        find_key(folder, "Api")


def test_an_issue_that_has_never_run_is_told_from_one_that_has(folder):
    ran = add_issue(folder, "API")
    Path(folder.board).write_text(json.dumps([{"key": "queued", "issue_identifier": "api"}]))
    assert (find_key(folder, "API"), find_key(folder, "api")) == (ran.key, "queued")


def test_an_old_identifier_holds_until_another_issue_takes_it(folder):
    renamed = add_issue(folder, "ENG-1")
    rename(renamed, "OPS-7")
    folder.link_name("OPS-7", renamed.key)
    assert find_key(folder, "ENG-1") == find_key(folder, "ops-7") == renamed.key
    rename(other := add_issue(folder, "ENG-2"), "ENG-1")
    folder.link_name("ENG-1", other.key)
    assert find_key(folder, "ENG-1") == other.key


def test_the_tracker_is_asked_for_a_closer_spelling_and_for_a_new_name(tmp_path):
    def show(identifier):
        done = CliRunner().invoke(main, ["show", identifier, "--json", "--workflow", str(here)])
        return json.loads(done.stdout) if done.exit_code == 0 else done.output

    here = project(tmp_path / "project")
    root, key = start(here)
    (here / "board/task-1.md").write_text("---\ntitle: Its namesake\nstate: Backlog\n---\n")
    assert show("task-1")["title"] == "Its namesake" and "TASK-1 or task-1" in show("Task-1")
    assert "yet to work on task-1" in CliRunner().invoke(main, ["resume", "task-1", "--workflow", str(here)]).output

    folder = StateFolder(root)
    rename(folder.issue(key), "OLD-1")
    os.unlink(folder.name_link("TASK-1"))
    assert show("TASK-1")["issue_identifier"] == "TASK-1" and find_key(folder, "TASK-1") == key
