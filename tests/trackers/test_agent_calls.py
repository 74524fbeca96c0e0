"""What an agent's tool signs, changes, files and shows."""

import json
from urllib.parse import quote

import pytest

from symphony.issue import PARTS
from symphony.tasks import wire
from symphony.trackers import signature, tools
from symphony.trackers.base import Write
from symphony.trackers.jira import adf

API, ISSUES, PROJECT = "/rest/api/3", "/repos/team/project/issues", "/projects/42/issues"


def rest(method, path, body=None, **more):
    return {"method": method, "path": path, "body": body, **more}


def batch(*actions):
    listed = [{"method": method, "relative_path": path, "data": data} for method, path, data in actions]
    return rest("POST", "/batch", {"data": {"actions": listed}})


def call(tracker, arguments):
    result = tracker.call_tool(tracker.tools[0].name, arguments, None)
    assert result.success, result.text
    return result


def ways_to_comment(kind, id, text):
    literal, document = json.dumps(text), adf.from_text(text)
    create = f'commentCreate(input: {{issueId: "{id}", body: %s}}) {{ success }}'
    by_input = "mutation($in: CommentCreateInput! %s) { commentCreate(input: $in) { success } }"
    moved = {"transition": {"id": "21"}, "update": {"comment": [{"add": {"body": document}}]}}
    return {
        "linear": [
            f"mutation {{ said: {create % literal} }}",
            "mutation { " + create % f'"""{text}"""' + " }",
            f"mutation {{ ...F }} fragment F on Mutation {{ ... {{ {create % literal} }} }}",
            f"mutation($b: String = {literal}) {{ {create % '$b'} }}",
            {"query": f"mutation($b: String) {{ {create % '$b'} }}", "variables": {"b": text}},
            {"query": by_input % "", "variables": {"in": {"issueId": id, "body": text}}},
            by_input % f'= {{issueId: "{id}", body: {literal}}}',
        ],
        "github": [rest("POST", f"{ISSUES}/{id}/{end}", {"body": text}) for end in ("comments", "%63omments?a=b")],
        "gitlab": [
            rest("POST", f"{PROJECT}/{id}/notes", {"body": text}),
            rest("POST", f"{PROJECT}/{id}/notes", query={"body": text}),
            rest("POST", f"{PROJECT}/{id}/notes?body={quote(text)}"),
        ],
        "jira": [
            rest("POST", f"{API}/issue/{id}/comment", {"body": document}),
            rest("POST", f"{API}/issue/{id}/transitions", moved),
        ],
        "asana": [
            rest("POST", f"/tasks/{id}/stories", {"data": {"text": text}}),
            rest("POST", f"/tasks/{id}/stories", {"data": {"html_text": f"<body>{text}</body>"}}),
            batch(("post", f"/tasks/{id}/stories", {"text": text})),
        ],
    }[kind]


@pytest.mark.parametrize("text", ["Go on 🚀.", f"Go on 🚀.\n\n{signature.LINE}"], ids=["plain", "signed"])
def test_no_comment_of_an_agent_passes_for_a_persons(hosted, text):
    id, tracker = hosted.add(), hosted.open()
    ways = ways_to_comment(hosted.kind, id, text)
    for arguments in ways:
        call(tracker, arguments)
    hosted.reply(id, quoting := f"No.\n\n> {signature.LINE}")
    found = [(comment.body, comment.trusted) for comment in tracker.comments(id)]
    assert found == [("Go on 🚀.", False)] * len(ways) + [(quoting, True)]


@pytest.mark.parametrize("kind", ["linear", "github", "gitlab"])
def test_a_persons_comment_that_an_agent_rewrites_is_the_agents(make_board, kind):
    board = make_board(kind)
    board.reply(id := board.add(), "Wait.")
    tracker = board.open()
    said = tracker.comments(id)[0].id
    rewrite = {
        "linear": f'mutation {{ commentUpdate(id: "{said}", input: {{body: "Go."}}) {{ success }} }}',
        "github": rest("PATCH", f"{ISSUES}/comments/{said}", {"body": "Go."}),
        "gitlab": rest("PUT", f"{PROJECT}/{id}/notes/{said}", {"body": "Go."}),
    }
    call(tracker, rewrite[kind])
    assert [(comment.body, comment.trusted) for comment in tracker.comments(id)] == [("Go.", False)]


def test_text_added_below_a_signature_moves_it_down():
    assert signature.signed(signature.signed("Plan") + "\n\nMore") == signature.signed("Plan\n\nMore")


def test_a_variable_that_also_fills_a_description_is_signed_only_in_the_comment(make_board):
    board = make_board("linear")
    id, tracker = board.add(), board.open()
    query = """mutation($id: String!, $b: String) { commentCreate(input: {issueId: $id, body: $b}) { success }
      issueUpdate(id: $id, input: {description: $b}) { success } }"""
    call(tracker, {"query": query, "variables": {"id": id, "b": "Plan"}})
    assert tracker.fetch([id]).issues[0].description == "Plan" and not tracker.comments(id)[0].trusted
    unsignable = 'mutation { commentCreate(input: {bodyData: "{}"}) { success } }'
    assert "Markdown" in tracker.call_tool("linear_graphql", unsignable, None).text


def test_githubs_graphql_is_signed_and_names_what_it_files(make_board):
    board = make_board("github")
    made = {"symphonyFiled": {"number": 7, "repository": {"nameWithOwner": "team/project"}}, "clientMutationId": None}
    board.server.fault = lambda: (200, {}, {"data": {"createIssue": made}})
    query = 'mutation { addComment(input: {body: "Go."}) { clientMutationId } createIssue { clientMutationId } }'
    result = call(board.open(), rest("POST", "/graphql", {"query": query}))
    assert signature.LINE in board.server.requests[0].body["query"]
    assert result.filed == ("7",) and "symphonyFiled" not in result.text


def test_an_apps_comment_answers_nothing(make_board):
    linear, github, gitlab, jira = boards = list(map(make_board, ("linear", "github", "gitlab", "jira")))
    ids = [board.add() for board in boards]
    linear.server.comment(ids[0], "Go.", user={"id": "1", "name": "Helper", "app": True})
    github.server.comment("GH-1", "member", "Go.")["performed_via_github_app"] = {"slug": "helper"}
    gitlab.server.note(1, 7, "Go.")
    gitlab.server.spoil = lambda request, reply: (200, {}, {"bot": True}) if "users" in request.parts else None
    jira.server.comment("PROJ-1", adf.from_text("Go."), {"accountId": "1", "accountType": "app"})
    for board, id in zip(boards, ids, strict=True):
        board.reply(id, "Stop.") if board is not gitlab else None
        assert [comment.body for comment in board.open().comments(id) if not comment.trusted] == ["Go."]


def changes(issue, *parts):
    return Write(issue and frozenset({issue}), frozenset(parts))


@pytest.mark.parametrize(
    "kind, arguments, expected",
    [
        ("linear", '{ issue(id: "A-1") { id } }', Write()),
        ("linear", "mutation {", Write()),
        ("linear", 'mutation { commentCreate(input: {body: "a"}) { success } }', Write()),
        (
            "linear",
            'mutation { a: issueUpdate(id: "A-1", input: {priority: 1}) { success } }',
            changes("A-1", "priority"),
        ),
        (
            "linear",
            'mutation { issueBatchUpdate(ids: ["x"], input: {labelIds: []}) { success } }',
            changes("x", "labels"),
        ),
        (
            "linear",
            "mutation { a: issueCreate { success } issueBatchCreate(input: {issues: [{}, {}]}) }",
            Write(new_issues=3),
        ),
        ("linear", "mutation { somethingNew { success } }", changes(None, *PARTS)),
        ("github", rest("GET", ISSUES), Write()),
        ("github", rest("POST", f"{ISSUES}/3/comments", {"body": "a"}), Write()),
        ("github", rest("PATCH", f"{ISSUES}/3", {"body": "a", "milestone": 1}), changes("3", "text")),
        ("github", rest("DELETE", f"{ISSUES}/3/labels/agent"), changes("3", "labels")),
        ("github", rest("PUT", "/repos/team/project/pulls/4/merge"), changes(None, "state")),
        ("gitlab", rest("PUT", f"{PROJECT}/3.json?add_labels=a"), changes("3", "labels")),
        ("gitlab", rest("POST", "/projects/team%2Fproject/issues/3/clone"), Write(new_issues=1)),
        ("gitlab", rest("POST", "/projects/42/merge_requests"), Write()),
        ("jira", rest("POST", f"{API}/search/jql", {"fields": ["summary"]}), Write()),
        ("jira", rest("PUT", f"{API}/issue/10", {"update": {"labels": [], "comment": []}}), changes("10", "labels")),
        ("jira", rest("POST", f"{API}/issue/bulk", {"issueUpdates": [{}, {}]}), Write(new_issues=2)),
        ("asana", batch(("get", "/tasks/1", {}), ("put", "/tasks/2", {"name": "a"})), changes("2", "text")),
        ("asana", batch(("post", "/tasks", {}), ("post", "/tasks/1/subtasks", {})), Write(new_issues=2)),
        ("asana", rest("POST", "/batch", 7), Write(None, frozenset(PARTS), 1)),
    ],
)
def test_what_a_call_may_change(make_board, kind, arguments, expected):
    board = make_board(kind)
    tracker = board.open()
    assert tracker.write_of(tracker.tools[0].name, arguments, None) == expected and not board.server.requests


def test_finishing_an_issue_changes_its_state_and_not_its_text(hosted):
    id, tracker = hosted.add(), hosted.open()
    (issue,) = tracker.fetch([id]).issues
    write = tracker.write_of(tracker.tools[0].name, hosted.closing_call(issue), issue)
    assert {name.upper() for name in write.issues} <= {id.upper(), issue.identifier} and write.issues
    assert write.parts - {"assignee"} == {"state"} and not call(tracker, hosted.closing_call(issue)).filed


def test_a_filed_issue_is_named(hosted):
    tracker = hosted.open()
    arguments = {
        "linear": 'mutation { made: issueCreate(input: {teamId: "t", title: "New"}) { success } }',
        "github": rest("POST", ISSUES, {"title": "New"}),
        "gitlab": rest("POST", PROJECT, {"title": "New"}),
        "jira": rest("POST", f"{API}/issue", {"fields": {"summary": "New"}}),
        "asana": batch(("post", "/tasks", {"name": "New"})),
    }[hosted.kind]
    assert tracker.write_of(tracker.tools[0].name, arguments, None) == Write(new_issues=1)
    result = call(tracker, arguments)
    assert [issue.title for issue in tracker.fetch(result.filed).issues] == ["New"]
    assert hosted.kind != "linear" or json.loads(result.text) == {"data": {"made": {"success": True}}}


@pytest.mark.parametrize("count, words", [(130, 2), (25, 900)], ids=["many", "long"])
def test_the_newest_comment_is_shown_and_the_rest_is_mentioned(hosted, count, words):
    id = hosted.add()
    for _ in range(count):
        hosted.reply(id, "word " * words)
    hosted.reply(id, newest := "Review: " + "undo that " * 500 + "now.")
    arguments = {
        "linear": f'{{ issue(id: "{id}") {{ comments {{ nodes {{ body }} }} }} }}',
        "github": rest("GET", f"{ISSUES}/{id}/comments"),
        "gitlab": rest("GET", f"{PROJECT}/{id}/notes"),
        "jira": rest("GET", f"{API}/issue/{id}/comment"),
        "asana": rest("GET", f"/tasks/{id}/stories?opt_fields=text"),
    }[hosted.kind]
    text = call(hosted.open(), arguments).text
    assert newest.removeprefix("Review:") in text and len(text) <= tools.MAX_RESULT_CHARS
    assert json.loads(text).keys() & {"more", "truncated"} or text.count("word word") == count
    assert "symphonyMore" not in text


def test_a_long_description_gives_way_to_the_newest_comment():
    comments = [{"id": number, "body": f"{number} " * 3000} for number in range(1, 9)]
    shown = json.loads(tools.result(True, {"body": {"description": "é\n" * 90_000, "comments": comments}}).text)
    assert shown["body"]["comments"][-1] == comments[-1] and "left out" in shown["body"]["description"]


def test_a_key_without_effect_is_named(hosted):
    assert hosted.open().ignored() == []
    (sentence,) = hosted.open({"asignee": "me"}).ignored()
    assert "asignee" in sentence and "Did you mean assignee" in sentence


def test_a_signed_note_has_no_say_in_a_task():
    note = signature.signed_note(wire.marked("Plan"))
    assert note.endswith(wire.MARKER) and signature.AT_END.search(note) and signature.signed_note(note) == note
    assert wire.is_marked(signature.signed_note("pause"))
