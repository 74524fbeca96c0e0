import pytest

from symphony.errors import TrackerError
from symphony.trackers.jira import adf
from tests.trackers.polling import by_id, started, tick


@pytest.fixture
def board(make_board):
    return make_board("jira")


def test_a_lagging_search_neither_hides_nor_undoes_a_change(board):
    running = board.add()
    tracker = started(board)
    board.server.lag()
    board.finish(running)
    added = board.add()
    assert by_id(tick(tracker, running))[running].state == "Done"
    assert by_id(tracker.poll([running], full=True))[running].state == "Done"
    board.server.skew_s = 200
    assert not tick(tracker).issues
    board.server.catch_up()
    assert list(by_id(tick(tracker))) == [added]


def test_an_issue_that_fails_to_load_is_not_gone(board):
    id = board.add()
    tracker = started(board)
    board.server.failing.add(id)
    update = tick(tracker, id)
    assert not update.gone and list(update.problems) == ["PROJ-1"]
    board.server.failing.clear()
    assert not tick(tracker, id).problems


def test_priorities_follow_their_names_or_the_sites_order(board):
    board.server.priorities = [{"id": str(90 - place), "name": f"P{place}"} for place in range(4)]
    priorities = [*board.server.priorities, {"id": "7", "name": "Highest"}, {"id": "1", "name": "Low"}, None]
    ids = [board.add(priority=priority) for priority in priorities]
    issues = by_id(board.open().poll([], full=True))
    assert [issues[id].priority for id in ids] == [1, 2, 3, 4, 1, 4, None]


def test_blockers_hold_only_work_that_has_not_begun(board):
    board.block(id := board.add(), board.add())
    assert board.open().fetch([id]).issues[0].open_blockers
    board.move(id, "In Progress")
    assert not board.open().fetch([id]).issues[0].open_blockers


@pytest.mark.parametrize("active, done", [("To Do", "Done"), ("Zu\u00a0erledigen", "Fertig")])
def test_statuses_go_by_either_language(board, active, done):
    board.server.translations = {"To Do": "Zu erledigen", "Done": "Fertig"}
    id, tracker = board.add(), board.open(active_states=(active,), terminal_states=(done,))
    assert tracker.rules.is_active(by_id(tracker.poll([], full=True))[id].state)
    board.finish(id)
    assert by_id(tick(tracker, id))[id].state == done and not tick(tracker, id).issues
    assert {finding.level for finding in tracker.check() if "state" in finding.subject} == {"ok"}


def test_priorities_and_links_work_in_another_language(board):
    names = ("Höchste", "Hoch", "Mittel", "Niedrig", "Niedrigste")
    board.server.priorities = [{"id": str(id), "name": name} for id, name in enumerate(names, 1)]
    board.server.link_type = {"name": "Blockiert", "inward": "wird blockiert von"}
    ids = [board.add(priority=priority) for priority in board.server.priorities]
    board.block(*ids[:2])
    issues = by_id(board.open().poll([], full=True))
    assert [issues[id].priority for id in ids] == [1, 2, 3, 4, 5] and issues[ids[0]].open_blockers


def test_a_blocking_link_is_known_by_its_id_or_by_the_setting(board):
    server = board.server
    board.block(id := board.add(), board.add())

    def seen(**provider):
        tracker = board.open(provider)
        complaints = [finding.level for finding in tracker.check() if "blocking_link" in finding.subject]
        return bool(tracker.fetch([id]).issues[0].open_blockers), complaints

    english, server.link_type = server.link_type, {"id": "10000", "name": "阻止", "inward": "被阻止", "outward": "阻止"}
    assert seen() == (True, [])
    server.other_link_types = [english | {"id": "10007"}]
    assert seen() == (False, [])
    server.link_type["id"], server.other_link_types = "10300", []
    assert seen() == (False, ["warning"]) and seen(blocking_link="Blocks") == (False, ["error"])
    assert seen(blocking_link="阻止") == (True, [])


def test_an_issues_address_is_on_the_site_when_the_token_goes_through_the_gateway(board):
    id, tracker = board.add(), board.open({"base_url": f"{board.server.origin}/ex/jira/cloud-id"})
    assert tracker.fetch([id]).issues[0].url == f"{board.server.origin}/browse/PROJ-1"


def test_a_misspelt_status_is_named_and_stays_text(board):
    tracker = board.open(active_states=('To Doo") OR ("a\\',))
    with pytest.raises(TrackerError, match="does not exist for the field 'status'"):
        tracker.poll([], full=True)
    assert tracker.check()[-1].level == "error"


def node(kind, *content, **attrs):
    children = [{"type": "text", "text": child} if isinstance(child, str) else child for child in content]
    return {"type": kind, "content": children, "attrs": attrs}


def test_rich_text_becomes_markdown():
    link = {"type": "text", "text": "docs", "marks": [{"type": "link", "attrs": {"href": "https://example.com"}}]}
    code = {"type": "text", "text": "x", "marks": [{"type": "code"}, {"type": "strong"}]}
    nested = node("bulletList", node("listItem", node("paragraph", "inner")))
    document = node(
        "doc",
        node("heading", "Goal", level=2),
        node(
            "paragraph",
            node("mention", text="@Ann"),
            " see ",
            link,
            node("hardBreak"),
            code,
            node("emoji", shortName=":a:"),
        ),
        node("orderedList", node("listItem", node("paragraph", "first"), nested), order=3),
        node("taskList", node("taskItem", "done", state="DONE"), node("taskItem", "open", state="TODO")),
        node("codeBlock", "a\n```\n  b", language="sh"),
        node("panel", node("paragraph", "one"), node("paragraph", node("date", timestamp="86400000"))),
        node("table", *(node("tableRow", node("tableCell", node("paragraph", cell))) for cell in ("head", "a|b"))),
        node("mediaSingle", node("media", alt="shot.png")),
        node("somethingNew", node("paragraph", node("inlineCard", url="https://example.com/card"))),
    )
    assert adf.to_markdown(document).split("\n\n") == [
        "## Goal",
        "@Ann see [docs](https://example.com)\n`x`:a:",
        "3. first\n   - inner",
        "- [x] done\n- [ ] open",
        "````sh\na\n```\n  b\n````",
        "> one\n> \n> 1970-01-02",
        "| head |\n| --- |\n| a\\|b |",
        "[attachment: shot.png]",
        "https://example.com/card",
    ]


def test_plain_text_survives_the_round_trip():
    text = "One\ntwo\n\n\n* three <b>"
    assert adf.to_markdown(adf.from_text(text)) == text


def test_a_document_of_the_wrong_shape_spoils_only_its_issue(board):
    board.server.edit(board.key(board.add()), description=node("doc", {"type": "text"}))
    sound = board.add()
    update = board.open().poll([], full=True)
    assert list(by_id(update)) == [sound] and list(update.problems) == ["PROJ-1"]
