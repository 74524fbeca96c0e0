import json

import pytest
from click.testing import CliRunner

from symphony.cli.ctl import main
from symphony.cli.output.reviews import proof
from symphony.journal.layout import StateFolder
from symphony.model.change import Check, CheckState
from symphony.model.entries.landing import Assessed
from symphony.model.entries.submissions import HandedOff, WorkSaved
from symphony.model.progress import Size, Stage, Verification
from symphony.text import printable
from tests.web.changes import hand_in, run, write
from tests.web.issues import add_issue


def ctl(*words):
    return CliRunner().invoke(main, words).stdout


@pytest.fixture(autouse=True)
def two_workflows(tmp_path, monkeypatch):
    """One has a change with a failed check, and the other a hand-off. The present folder is in neither."""
    folders = {str(tmp_path / name / "WORKFLOW.md"): StateFolder(str(tmp_path / name / "state")) for name in "ab"}
    monkeypatch.setattr("symphony.journal.registry.Registry.all", lambda _: folders)
    monkeypatch.chdir(tmp_path)
    change, plain = (add_issue(folder, "A-1", "Export \x1b[2J") for folder in folders.values())
    hand_in(change, "a" * 40, "Adds \x1b]0;x\x07it.", size=Size(2, 30, 4), verify=Verification(True))
    checks = Check("1", "lint", CheckState.PASSED), Check("2", "e2e", CheckState.FAILED)
    write(change, Assessed(Stage.CHECKS, "e2e is run again", checks), WorkSaved(("f",), "git fetch saved.bundle"))
    run(plain, HandedOff("It has headers."))
    (tmp_path / "a" / "WORKFLOW.md").write_text(
        f"---\ntracker: {{kind: local}}\nstate: {{root: {tmp_path}/a/state}}\n---\n"
    )


def test_review_lists_every_workflow_outside_a_project():
    text = ctl("review")
    assert text == printable(text) and text.endswith("2 in review, 1 ready for you. They took 200 tokens.\n")
    for words in ("Adds it.", "2 files, +30 -4", "verify passed; e2e failed; 1 check passed", "It has headers."):
        assert words in text
    assert [len(each["review"]) for each in json.loads(ctl("review", "--json"))["workflows"]] == [1, 1]


def test_status_and_usage_add_the_workflows_up():
    totals = json.loads(ctl("status", "--json"))["totals"]
    assert (totals["counts"]["review"], totals["today"]["total_tokens"]) == (2, 200)
    assert json.loads(ctl("usage", "--json"))["total"] == totals["today"]
    assert "All workflows" in ctl("usage") and "Total" in ctl("status")


def test_status_and_show_tell_of_a_review_and_of_saved_work():
    assert "In review (1)" in ctl("status", "--workflow", "a")
    text = ctl("show", "A-1", "--workflow", "a")
    assert all(words in text for words in ("Adds it.", "e2e is run again", "a" * 40, "git fetch saved.bundle"))


def test_the_checks_of_a_test_matrix_are_counted():
    checks = [{"name": f"test {number}", "state": "pending" if number else "failed"} for number in range(70)]
    assert proof({"verify": None, "checks": checks}) == "test 0 failed; 69 checks pending"
