import os
import time

import pytest

from symphony.journal.layout import ENDED
from symphony.journal.reader import read_record
from symphony.model.change import Check, CheckState
from symphony.model.entries.landing import Assessed, HeadMoved, HeadVerified, IssueMoved, Landed
from symphony.model.entries.people import Paused
from symphony.model.entries.submissions import Approved, HandedOff, Submitted, WorkSaved
from symphony.model.progress import Destination, Evidence, Size, Stage, Verification
from tests.web.changes import hand_in, run, write
from tests.web.issues import add_issue, error_of

FIRST, SECOND = "a" * 40, "b" * 40


@pytest.fixture
def files(folder):
    return add_issue(folder, "A-1")


def post(client, command, **fields):
    return client.post(f"/api/v1/-/{command}", json={"issue": "A-1", **fields})


def change(client):
    return client.get("/api/v1/-/change?issue=A-1").json


def test_a_hand_off_is_listed_and_sent_back_with_no_repository(operator, files):
    assert error_of(post(operator, "rework", text="Again.")) == (409, "no_change")
    run(files, HandedOff("The export has headers."))
    status = operator.get("/api/v1/state").json
    (row,) = status["review"]
    assert (row["summary"], row["stage"], row["head"], row["checks"]) == (
        "The export has headers.",
        "review",
        None,
        None,
    )
    assert status["counts"] == {"running": 0, "retrying": 0, "blocked": 0, "queued": 0, "review": 1}
    assert status["attention"] == [] and operator.get("/api/v1/A-1").json["review"] == row
    assert "repository.url" in post(operator, "merge").json["error"]["message"]
    assert post(operator, "rework", text="Again.").json["message"] == "A-1 is sent back, but no daemon is running."
    assert operator.get("/api/v1/state").json["counts"] | {"queued": 1} == status["counts"] | {"queued": 1, "review": 0}


def test_a_row_has_size_and_proof_and_its_text_needs_a_token(operator, stranger, files):
    hand_in(files, FIRST, "secret " * 500, size=Size(2, 30, 4), verify=Verification(True, 1, "secret"))
    write(files, Assessed(Stage.CHECKS, "secret", (Check("1", "secret", CheckState.PENDING, "secret"),)))
    (row,) = operator.get("/api/v1/state").json["review"]
    assert (row["files"], row["insertions"], row["deletions"], row["verify"]) == (2, 30, 4, "passed")
    assert (row["stage"], row["total_tokens"], len(row["summary"])) == ("checks", 100, 1000)
    assert len(change(operator)["summary"]) == 3500 and change(operator)["verify_output"] == "secret"
    for route in ("state", "A-1", "-/stages", "-/search", "-/queue", "-/runs"):
        reply = stranger.get(f"/api/v1/{route}")
        assert reply.status_code == 200 and "secret" not in reply.text
    assert stranger.get("/api/v1/state").json["review"][0]["head"] == FIRST
    for route in ("change", "diff", "evidence"):
        assert error_of(stranger.get(f"/api/v1/-/{route}?issue=A-1")) == (401, "token_required")


PASSED = Verification(True, 1, "12 passed")
FAILED_IN_QUEUE = HeadVerified(FIRST, "base", passed=False)
PUSHED = HeadMoved(SECOND, only_merges_base=False)


def again(head):
    return Submitted("Add it", "Again.", "symphony/A-1", head, Verification(True, 1, "13 passed"))


@pytest.mark.parametrize(
    ("entries", "shown"),
    [
        ([again(FIRST)], (FIRST, "passed", "13 passed", 1, True)),
        ([again(SECOND)], (SECOND, "passed", "13 passed", 0, False)),
        ([FAILED_IN_QUEUE], (FIRST, "failed", None, 1, True)),
        ([FAILED_IN_QUEUE, again(SECOND)], (SECOND, "passed", "13 passed", 0, False)),
        ([HeadMoved(SECOND, only_merges_base=True)], (SECOND, "passed", "12 passed", 0, True)),
        ([PUSHED], (SECOND, None, None, 0, False)),
        ([PUSHED, HeadVerified(SECOND, "base", passed=True)], (SECOND, "passed", None, 0, False)),
    ],
)
def test_no_head_is_shown_with_the_proof_or_approval_of_another(operator, files, entries, shown):
    hand_in(files, FIRST, verify=PASSED)
    write(files, Assessed(Stage.REVIEW, "it waits", (Check("1", "ci", CheckState.PASSED),)), Approved(FIRST), *entries)
    body = change(operator)
    assert (body["head"], body["verify"], body["verify_output"], len(body["checks"]), body["approved"]) == shown


def test_an_approved_head_that_failed_in_the_queue_can_be_tried_again(operator, files):
    hand_in(files, FIRST, verify=PASSED)
    write(files, Approved(FIRST), FAILED_IN_QUEUE)
    assert change(operator)["can_merge"] and post(operator, "merge", head=FIRST).status_code == 200
    assert not change(operator)["can_merge"]


@pytest.mark.parametrize("reason", ["it waits for the check ci", "it is paused. Run `symphonyctl resume A-1`"])
def test_a_pause_is_named_once(operator, files, reason):
    hand_in(files, FIRST)
    write(files, Paused(), Assessed(Stage.REVIEW, reason))
    assert change(operator)["reason"].count("symphonyctl resume A-1") == 1


@pytest.mark.parametrize("fields", [{"head": FIRST}, {}, {"head": "b"}])
def test_a_verdict_on_another_head_is_refused(operator, files, fields):
    hand_in(files, FIRST)
    post(operator, "rework", head=FIRST, text="Again.")
    hand_in(files, SECOND)
    before = read_record(files)
    assert error_of(post(operator, "merge", **fields)) == (409, "head_moved")
    assert error_of(post(operator, "rework", text="No.", **fields)) == (409, "head_moved")
    assert read_record(files) == before
    assert post(operator, "merge", head=SECOND).status_code == 200 and change(operator)["approved"]


@pytest.mark.parametrize("stage", [Stage.CHECKS, Stage.REVIEW])
def test_merge_names_a_request_for_changes_that_blocks_it(operator, files, stage):
    hand_in(files, FIRST)
    write(files, Assessed(stage, "it waits", waits_for_person=stage is Stage.REVIEW, objectors=("ann",)))
    assert "but it waits for ann to lift the request" in post(operator, "merge", head=FIRST).json["message"]
    assert read_record(files).change.stage is stage


def test_remarks_reach_the_agent_in_one_note_and_end_the_review(operator, files):
    hand_in(files, FIRST)
    remarks = [{"path": "a.py", "line": 3, "text": "Why?"}, {"path": "b.py", "line": 9, "text": "Keep.", "side": "old"}]
    for wrong in ({"line": 0}, {"line": "3"}, {"text": " "}, {"side": "left"}, {"more": 1}):
        assert error_of(post(operator, "rework", head=FIRST, remarks=[remarks[0] | wrong])) == (400, "bad_request")
    assert error_of(post(operator, "rework", head=FIRST)) == (409, "refused")
    assert post(operator, "rework", head=FIRST, text="Nearly.", remarks=remarks).status_code == 200
    (note,) = read_record(files).notes.values()
    assert note.endswith("Nearly.\n\na.py:3: Why?\n\nb.py:9 (a line that you removed): Keep.")
    body = change(operator)
    assert (body["stage"], body["reviewed_head"], body["can_merge"]) == ("queued", FIRST, False)
    assert error_of(post(operator, "merge", head=FIRST)) == (409, "refused")


def test_merges_are_counted_and_stay_on_the_board_once_the_issue_has_ended(operator, folder, files):
    hand_in(files, FIRST)
    assert 'symphony_changes{stage="review"} 1' in operator.get("/metrics").text
    write(files, Landed(FIRST), IssueMoved(Destination.DONE, "Done"), WorkSaved(("f",), "git fetch it"))
    status = operator.get("/api/v1/state").json
    merges = [(row["day"], row["merged"], row["total_tokens"], row["cost_usd"]) for row in status["merges"]]
    assert merges == [(time.strftime("%Y-%m-%d", time.gmtime()), 1, 100, None)]
    assert not any(status["counts"].values()) and "symphony_merges_total 1" in operator.get("/metrics").text
    os.renames(files.path, folder.issue(files.key, ENDED).path)
    (row,) = operator.get("/api/v1/-/stages").json["merged"]["rows"]
    assert (row["issue_identifier"], row["total_tokens"], change(operator)["stage"]) == ("A-1", 100, "merged")
    assert operator.get("/api/v1/A-1").json["saved_work"] == [{"command": "git fetch it"}]


@pytest.mark.parametrize(
    ("name", "media_type"),
    [
        ("shots/a.PNG", "image/png"),
        ("a.webm", "video/webm"),
        ("a.html", "text/plain"),
        ("a.svg", "text/plain"),
        ("a\r\nb é.js", "application/octet-stream"),
    ],
)
def test_evidence_is_never_a_page(operator, files, name, media_type):
    content = b"<script>alert(1)</script>" * 2000
    with open(f"{files.path}/copy", "wb") as file:
        file.write(content)
    hand_in(files, FIRST, evidence=(Evidence(name, "copy", len(content)),))

    def get(name):
        query = {"issue": "A-1", "name": name}
        return operator.get("/api/v1/-/evidence", query_string=query, headers={"Accept-Encoding": "gzip"})

    with get(name) as reply:
        assert (reply.data, reply.mimetype) == (content, media_type)
        assert reply.headers["Content-Disposition"].startswith("attachment")
        assert "sandbox" in reply.headers["Content-Security-Policy"]
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert change(operator)["evidence"][0]["media_type"] == media_type
    assert {error_of(get(other)) for other in ("copy", "journal.jsonl", "../journal.jsonl")} == {
        (404, "file_not_found")
    }
