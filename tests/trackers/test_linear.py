import json
import os

import graphql
import pytest

from symphony.errors import RateLimited, TrackerError
from symphony.trackers.linear import queries as linear_queries
from tests.support.trackers import linear
from tests.trackers.polling import by_id, requests_during, started, tick

DOCUMENTS = {
    **{name: text for name, text in vars(linear_queries).items() if str(text).startswith(("query ", "mutation "))},
    **linear_queries.NESTED,
    **{
        f"{scoped.owner}_{name}": text
        for scoped in (linear_queries.PROJECT, linear_queries.TEAM)
        for name, text in vars(scoped).items()
        if text.startswith("query ")
    },
}


@pytest.fixture
def board(make_board):
    return make_board("linear")


@pytest.mark.parametrize("name", DOCUMENTS)
def test_every_query_is_valid_and_cheap_enough(name):
    """Against Linear's own schema when LINEAR_SCHEMA names it, and else against the stand-in's."""
    assert ("Cycle" in linear.schema().type_map) == bool(os.environ.get("LINEAR_SCHEMA"))
    document = graphql.parse(DOCUMENTS[name])
    assert graphql.validate(linear.schema(), document) == []
    largest = dict.fromkeys(("first", "watchCount", "blockerCount"), linear_queries.PAGE)
    assert linear.complexity(document, largest) <= linear.MAX_COMPLEXITY


def test_the_stand_in_counts_complexity_as_documented():
    assert round(linear.complexity(graphql.parse("{ issues { nodes { id title createdAt } } }"), {})) == 50 * 1.3


def test_fields(board):
    blocker = board.add(state="Backlog")
    id = board.add(None, priority=2.0, assignee=board.server.viewer)
    board.block(id, blocker)
    board.record(id)["inverseRelations"].append({"id": "0", "type": "related", "issue": board.record(blocker)})
    (issue,) = board.open().fetch([id]).issues
    assert (issue.identifier, issue.priority, issue.branch_name, issue.description) == ("ENG-2", 2, "eng-2", None)
    assert type(issue.priority) is int and issue.assignee_id == board.server.viewer["id"] and issue.native_ref is None
    assert [(one.identifier, one.state) for one in issue.open_blockers] == [("ENG-1", "Backlog")]
    board.server.edit("ENG-2", state="In Progress", priority=1.5)
    (issue,) = board.open().fetch([id]).issues
    assert issue.blocked_by and not issue.open_blockers and issue.priority is None


def test_the_first_listing_and_a_fetch_are_one_request_each(board):
    ids, tracker = [board.add() for _ in range(250)], board.open({"assignee": "me"}, active_states=("TODO",))
    assert len(requests_during(board, lambda: tracker.poll([], full=True))) == 1
    assert len(requests_during(board, lambda: tracker.fetch(ids))) == 1


def test_a_change_comes_whole_in_the_ticks_one_request(board):
    running = board.add(old=True)
    tracker = started(board, [running])
    board.finish(running)
    board.add()
    updates = []
    assert len(requests_during(board, lambda: updates.append(tick(tracker, running)))) == 1
    assert len(updates[0].issues) == 2


def test_nested_lists_are_paged(board):
    id = board.add(labels=[f"label-{number}" for number in range(310)])
    for _ in range(60):
        board.block(id, board.add(state="Backlog"))
    (issue,) = board.open().poll([], full=True).issues
    assert len(issue.labels) == 310 and len(issue.open_blockers) == 60


def test_more_watched_issues_than_a_page_holds(board):
    ids = sorted(board.add(old=True) for _ in range(260))
    tracker = started(board)
    board.reply(ids[-1], "Here.")
    assert list(by_id(tick(tracker, *ids))) == ids[-1:]


def test_an_archived_issue_is_finished_or_gone(board):
    finished, dropped = board.add(old=True), board.add(old=True)
    tracker = started(board)
    board.finish(finished)
    for id in (finished, dropped):
        board.record(id)["archivedAt"] = board.record(finished)["updatedAt"]
    update = tick(tracker, finished, dropped)
    assert list(by_id(update)) == [finished] and update.gone == [dropped]


def test_an_issue_dated_in_the_future_hides_no_change(board):
    board.add(updatedAt="2999-01-01T00:00:00.000Z")
    tracker = started(board)
    added = {board.add() for _ in range(30)}
    assert by_id(tick(tracker)).keys() == added


def test_polling_slows_down_and_a_limit_lasts_until_the_reset(board):
    board.server.skew_s, board.server.allowance = 5000, 2002
    tracker = started(board)
    tick(tracker)
    assert round(tracker.pause_s()) == 4
    board.server.allowance = 1
    tick(tracker)
    assert tracker.pause_s() > 3000
    with pytest.raises(RateLimited) as raised:
        tick(tracker)
    assert 3500 < raised.value.wait_s < 3602 and board.server.requests[-1].status == 400


@pytest.mark.parametrize("left_out", [None, "X-RateLimit-Complexity-Remaining"])
def test_a_limit_waits_for_the_budget_that_is_spent(board, left_out):
    headers = {"Date": "Thu, 01 Jan 1970 00:00:10 GMT", "X-Complexity": "500"}
    for budget, remaining, reset_s in (("Requests", 2000, 3000), ("Complexity", 20, 110)):
        headers |= {f"X-RateLimit-{budget}-Remaining": str(remaining), f"X-RateLimit-{budget}-Reset": f"{reset_s}000"}
    headers.pop(left_out, None)
    board.server.fault = lambda: (200, headers, {"errors": [{"message": "No", "extensions": {"code": "RATELIMITED"}}]})
    with pytest.raises(RateLimited) as raised:
        started(board)
    assert round(raised.value.wait_s) == 100


@pytest.mark.parametrize(
    "damage, code",
    [
        (lambda body: body.update(errors=[{"message": "Partly failed"}]), "linear_graphql_errors"),
        (lambda body: body["data"]["issues"]["pageInfo"].update(hasNextPage=True), "linear_missing_end_cursor"),
        (lambda body: body["data"]["issues"].update(nodes=None), "linear_unknown_payload"),
    ],
)
def test_a_partial_answer_is_an_error(board, damage, code):
    board.server.spoil = lambda request, reply: damage(reply[2])
    with pytest.raises(TrackerError) as raised:
        started(board)
    assert raised.value.code == code


def test_check_names_a_misspelt_state_and_a_useless_assignee(board):
    tracker = board.open({"assignee": "ann"}, active_states=("todo", "In Progres"), terminal_states=("Done", "Closed"))
    found = {finding.subject: finding for finding in tracker.check()}
    assert found["tracker.active_states"].level == found["tracker.provider.assignee"].level == "error"
    assert "'In Progres'. Did you mean In Progress?" in found["tracker.active_states"].message
    assert found["tracker.terminal_states"].level == "warning"


@pytest.mark.parametrize(
    "arguments, succeeds, sent, shown",
    [
        ("{ viewer { name } } # mutation B { x }", True, 1, "Bot"),
        ({"query": "query { viewer { ...N } } fragment N on User { name }", "variables": None}, True, 1, "Bot"),
        ({"query": "{ viewer { noSuchField } }"}, False, 1, "noSuchField"),
        ({"query": '{ issue(id: "ENG-9") { id } }'}, False, 1, "Entity not found"),
        ({"query": "query A { viewer { id } } query B { viewer { id } }"}, False, 0, "exactly one"),
        ({"query": "{ viewer { id } }", "variables": "[]"}, False, 0, "variables"),
        ({"query": "{ viewer"}, False, 0, "Syntax Error"),
        ({"query": "{a" * 5000 + "}" * 5000}, False, 0, "error"),
    ],
)
def test_the_tool(board, arguments, succeeds, sent, shown):
    result = board.open().call_tool("linear_graphql", arguments, None)
    assert (result.success, len(board.server.requests)) == (succeeds, sent)
    assert shown in result.text and json.loads(result.text)


def test_a_state_with_a_no_break_space_is_listed(make_board):
    board = make_board("linear")
    board.server.states["In Progress"]["name"] = "In\u00a0Progress"
    id = board.add(state="In Progress")
    assert [issue.id for issue in board.open().poll([], full=True).issues] == [id]


def test_a_team_key_takes_the_whole_team_and_no_other(board):
    other_team = board.server.team | {"id": "other", "key": "OPS"}
    in_project, loose = board.add(old=True), board.add(project=None, old=True)
    board.block(loose, outside := board.add(team=other_team, old=True))
    tracker = board.open({"project_slug": None, "team_key": "eng"})
    assert by_id(tracker.poll([], full=True)).keys() == {in_project, loose}
    assert not tick(tracker).issues and [issue.id for issue in tracker.find(["ENG-2", "ENG-3"])] == [loose]
    board.finish(outside)
    assert not by_id(tick(tracker))[loose].open_blockers
    board.server.edit("ENG-1", team=other_team)
    assert list(tick(tracker, in_project).gone) == [in_project]
    assert "error" not in {finding.level for finding in tracker.check() + tracker.check_stages()}


def test_a_wrong_team_key_is_an_error_and_one_beside_a_project_is_ignored(board):
    with pytest.raises(TrackerError, match="no team NOPE"):
        board.open({"project_slug": None, "team_key": "NOPE"}).poll([], full=True)
    board.add(project=None)
    tracker = board.open({"team_key": "ENG"})
    assert not tracker.poll([], full=True).issues
    assert "tracker.provider.team_key" in [finding.subject for finding in tracker.check() if finding.level == "warning"]
