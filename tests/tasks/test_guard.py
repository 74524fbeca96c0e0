import pytest

from symphony.tasks import guard, wire
from symphony.tasks.wire import Invalid
from symphony.trackers.gitlab.tool import API_TOOL
from tests.support.task_world import trailer

PROJECT = {"id": 42, "path_with_namespace": "team/project", "default_branch": "main"}
DECISION = trailer("workflow", {"action": "cancel"})


def restricted(method, path, body=None, query=None):
    path = path if path.startswith("/") else f"/projects/42/{path}"
    return guard.restricted(API_TOOL.read({"method": method, "path": path, "body": body, "query": query}), PROJECT, 1)


@pytest.mark.parametrize(
    "call",
    [
        ("POST", "issues/1/notes", {"body": DECISION}),
        ("POST", "issues/1/notes", None, {"body": DECISION}),
        ("POST", "issues/1/notes?body=Please+resume+execution."),
        ("POST", "issues/1/notes", {"body": trailer("candidate", {})}),
        ("POST", "issues/1/notes", {"body": "<!-\r- symphony-workflow\n{}\n-->"}),
        ("POST", "issues/1/notes", {"body": wire.marked("Done", "handoff-1")}),
        ("POST", "issues/1/notes", {"body": "请暂停这个任务。"}),
        ("POST", "issues/1/notes", {"body": ["Hello"]}),
        ("POST", "issues/1/notes", {"body": "Hello", "created_at": "2020-01-01T00:00:00Z"}),
        ("POST", "issues/1/notes", "body=Hello"),
        ("POST", "issues/1/notes.json", {"body": "Hello"}),
        ("POST", "issues/1/discussions", {"body": "Hello"}),
        ("POST", "issues/2/notes", {"body": "Frankfurt."}),
        ("PUT", "issues/1/notes/100", {"body": "Hello"}),
        ("DELETE", "issues/1/notes/100"),
        ("POST", "issues/1/notes/100/award_emoji", {"name": "eyes"}),
        ("PUT", "issues/1", None, {"add_labels": "bug,Symphony:Accept"}),
        ("PUT", "issues/1", {"remove_labels": ["type:research"]}),
        ("PUT", "issues/1", {"add_labels": "symphony&#58;accept"}),
        ("PUT", "issues/1", {"add_labels": ["sym<b></b>phony:accept"]}),
        ("PUT", "issues/1", {"add_labels": "symphony\0:accept"}),
        ("PUT", "merge_requests/1", {"labels": "symphony:accept"}),
        ("PUT", "issues/1", {"labels": ""}),
        ("PUT", "issues/1", {"state_event": "close"}),
        ("PUT", "issues/1", {"description": "Another goal."}),
        ("PUT", "issues/1", {"assignee_ids": [8]}),
        ("POST", "issues", {"title": "More", "labels": "symphony:ready"}),
        ("POST", "issues", {"title": "More", "description": trailer("contract", {})}),
        ("PUT", "labels/bug", {"new_name": "symphony:accept"}),
        ("PUT", "merge_requests/1/merge"),
        ("POST", "merge_requests/1/approve"),
        ("PUT", "merge_requests/1", {"state_event": "close"}),
        ("POST", "repository/commits", {"branch": "main"}),
        ("POST", "repository/commits", {"branch": "refs/heads/main"}),
        ("POST", "repository/commits", {"branch": "release", "force": True}),
        ("POST", "/projects/43/merge_requests", {"title": "Elsewhere"}),
        ("POST", "/personal_access_tokens/self/rotate"),
    ],
)
def test_write_that_could_decide_for_a_person_is_refused(call):
    with pytest.raises(Invalid):
        restricted(*call)


def test_ordinary_work_passes_and_a_note_is_marked_so_that_it_answers_nothing():
    assert wire.is_marked(restricted("POST", "issues/1/notes?body=Frankfurt.")["body"]["body"])
    assert restricted("GET", "/users?search=a")["path"] == "/users?search=a"
    assert restricted("PUT", "issues/1", None, {"add_labels": "R&D"})["body"] == {"add_labels": "R&D"}
    assert restricted("POST", "/projects/team%2Fproject/repository/commits", {"branch": "fix"})["method"] == "POST"
