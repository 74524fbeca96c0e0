"""Under `repository`, the agent's tool reads anything and writes only issues, comments and labels."""

import pytest

from tests.trackers.polling import requests_during, started

REPO, PROJECT, JIRA = "/repos/team/project", "/projects/team%2Fproject", "/rest/api/3"
ALLOWED = {
    "github": [
        *(f"GET {REPO}/pulls/2/files", f"POST {REPO}/issues", f"PATCH {REPO}/issues/1", f"POST {REPO}/labels"),
        *(f"POST {REPO}/issues/1/comments", f"DELETE {REPO}/issues/1/labels/needs%20work", "POST /markdown"),
        f"POST {REPO}/issues/1/dependencies/blocked_by",
    ],
    "gitlab": [
        *(f"GET {PROJECT}/merge_requests/1", f"POST {PROJECT}/issues", "PUT /projects/42/issues/1?add_labels=a"),
        *(f"PUT {PROJECT}/issues/1/notes/5", f"POST {PROJECT}/issues/1/links", f"POST {PROJECT}/labels"),
    ],
    "jira": [
        *(f"GET {JIRA}/project", f"POST {JIRA}/search/jql", f"POST {JIRA}/issue/PROJ-1/transitions"),
        *(f"POST {JIRA}/issue", f"PUT {JIRA}/issue/20001/comment/3", f"POST {JIRA}/issueLink"),
    ],
    "asana": ["GET /users/me", "POST /tasks", "POST /tasks/1/stories", "POST /sections/5/addTask", "PUT /tasks/1"],
}
REFUSED = {
    "github": [
        *(f"PUT {REPO}/pulls/2/merge", f"POST {REPO}/pulls/2/reviews", f"POST {REPO}/pulls", f"POST {REPO}/merges"),
        *(f"POST {REPO}/statuses/abc", f"POST {REPO}/check-runs", f"PUT {REPO}/contents/issues", f"DELETE {REPO}"),
        *(f"PATCH {REPO}/git/refs/heads/issues/1", f"POST {REPO}/releases", f"DELETE {REPO}/branches/main/protection"),
        *(f"POST {REPO}/dispatches", "POST /user/keys", f"POST {REPO}/issues/%32/comments", f"PATCH {REPO}//issues/2"),
        *("POST /repos/./team/labels/x", f"POST {REPO}/issues?sudo=owner", "POST /graphql?query=mutation"),
    ],
    "gitlab": [
        *(f"PUT {PROJECT}/merge_requests/1/merge", f"POST {PROJECT}/merge_requests/1/approve", f"PUT {PROJECT}"),
        *(f"POST {PROJECT}/merge_requests/1/notes", f"POST {PROJECT}/statuses/abc", f"POST {PROJECT}/pipeline"),
        *(f"POST {PROJECT}/repository/files/issues", f"POST {PROJECT}/repository/commits", f"POST {PROJECT}/releases"),
        *(f"POST {PROJECT}/issues?merge_request_to_resolve_discussions_of=1", f"POST {PROJECT}/issues?_method=PUT"),
    ],
    "jira": [f"DELETE {JIRA}/project/PROJ", f"POST {JIRA}/webhook", f"PUT {JIRA}/issue/archive"],
    "asana": ["DELETE /projects/42", "POST /webhooks", "POST /projects/42/addMembers"],
}


def refusal(tracker, call):
    if isinstance(call, str):
        call = dict(zip(("method", "path"), call.split(), strict=True))
    result = tracker.refusal_of(tracker.tools[0].name, call)
    assert result is None or not result.success
    return result and result.text


@pytest.mark.parametrize("kind", ALLOWED)
def test_only_the_routes_of_issues_are_written(make_board, kind):
    board = make_board(kind)
    board.add()
    tracker = started(board)
    board.server.requests.clear()
    assert [call for call in ALLOWED[kind] if refusal(tracker, call)] == []
    assert [call for call in REFUSED[kind] if "call `submit`" not in (refusal(tracker, call) or "")] == []
    assert not board.server.requests


def test_the_agent_may_still_end_its_issue(board):
    tracker = board.open()
    (issue,) = tracker.fetch([board.add()]).issues
    assert refusal(tracker, board.closing_call(issue)) is None


@pytest.mark.parametrize("arguments", [None, [], {"method": "POST"}, {"method": "POST", "path": "/batch"}])
def test_a_call_that_cannot_be_judged_is_not_let_through(hosted, arguments):
    assert refusal(hosted.open(), arguments)


def test_graphql_on_github_only_reads(make_board):
    tracker = make_board("github").open()

    def ask(query):
        return refusal(tracker, {"method": "POST", "path": "/graphql", "body": {"query": query}})

    assert ask("query { viewer { login } }") is None
    assert "REST routes" in ask("mutation { ...M } fragment M on Mutation { addComment: mergePullRequest { x } }")


def test_linear_takes_the_mutations_of_issues(make_board):
    tracker = make_board("linear").open()
    assert refusal(tracker, {"query": "mutation { issueUpdate { success } commentCreate { success } }"}) is None
    assert "teamDelete" in refusal(tracker, {"query": "mutation { issueUpdate: teamDelete { success } }"})


def test_each_action_of_an_asana_batch_is_judged(make_board):
    def batch(*paths):
        actions = [{"method": "post", "relative_path": path} for path in paths]
        return {"method": "POST", "path": "/batch", "body": {"data": {"actions": actions}}}

    tracker = make_board("asana").open()
    assert refusal(tracker, batch("/tasks")) is None and "/webhooks" in refusal(tracker, batch("/tasks", "/webhooks"))


@pytest.mark.slow
def test_a_pull_request_is_not_written_through_the_routes_of_issues(make_board):
    board = make_board("gitea")
    board.repository = board.real.new_repository()
    board.api, root = board.repository.api, f"/repos/{board.repository.project}"
    issue = board.add()
    board.repository.commit("file", "text", "work", "main")
    pull = board.api("POST", "pulls", {"title": "Work", "head": "work", "base": "main"})["number"]
    on_issue, on_pull = (board.api("POST", f"issues/{n}/comments", {"body": "Hm."})["id"] for n in (issue, pull))
    tracker = board.open({"repo": board.repository.project})
    for route in ("PATCH {}/issues/{}", "POST {}/issues/{}/labels", "POST {}/issues/{}/comments"):
        assert refusal(tracker, route.format(root, issue)) is None
        assert "is a pull request" in refusal(tracker, route.format(root, pull))
    assert refusal(tracker, f"PATCH {root}/issues/comments/{on_issue}") is None
    assert "on a pull request" in refusal(tracker, f"DELETE {root}/issues/comments/{on_pull}")
    assert refusal(tracker, f"DELETE {root}/issues/{issue}/comments/{on_pull}")
    assert refusal(tracker, f"PATCH {root}/issues/99")
    tracker.fetch([issue, str(pull)])
    assert not requests_during(board, lambda: refusal(tracker, f"PATCH {root}/issues/{issue}"))
    assert refusal(tracker, f"PATCH {root}/issues/{pull}")
