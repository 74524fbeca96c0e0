import os
import time

from symphony.journal.layout import ENDED
from symphony.model.entries.submissions import HandedOff
from symphony.model.enums import Outcome
from symphony.status import catalogue
from tests.web.changes import run
from tests.web.issues import add_issue


def found(client, search):
    return [row["issue_identifier"] for row in client.get(f"/api/v1/-/search?search={search}").json["rows"]]


def end(folder, files):
    os.renames(files.path, folder.issue(files.key, ENDED).path)


def test_search_finds_every_issue_and_an_exact_identifier_first(folder, operator, stranger):
    ended = add_issue(folder, "A-1", "Export invoices")
    for number in range(10, 125):
        run(add_issue(folder, f"A-{number}"), HandedOff("Done."))
    end(folder, ended)
    for client in (operator, stranger):
        assert found(client, "a-1")[:2] == ["A-1", "A-10"] and found(client, "A-124") == ["A-124"]
    assert (found(operator, "invoices+export"), found(stranger, "invoices")) == (["A-1"], [])


def test_an_issue_that_ended_long_ago_is_found_by_its_identifier(folder, operator, monkeypatch):
    monkeypatch.setattr(catalogue, "ENDED_SEARCHED", 1)
    for age, name in enumerate(("A-2", "A-1")):
        os.utime((files := add_issue(folder, name)).journal, (100 - age, 100 - age))
        end(folder, files)
    assert (found(operator, "A-"), found(operator, "A-1")) == (["A-2"], ["A-1"])


def test_a_day_has_all_its_runs(folder, operator):
    issues = [add_issue(folder, f"A-{number}") for number in range(2)]
    run(issues[0], outcome=Outcome.COMPLETED, at=time.time() - 90_000)
    for files in issues * 105:
        run(files, outcome=Outcome.COMPLETED)
    end(folder, issues.pop())
    assert len(operator.get("/api/v1/-/runs").json["rows"]) == 210
    run(issues[0])
    assert len(operator.get("/api/v1/-/runs").json["rows"]) == 211
