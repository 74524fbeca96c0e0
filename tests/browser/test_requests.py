"""A person sees all that they approve, and what they do lands on what they aimed at."""

import time

from playwright.sync_api import expect

from symphony.control import commands
from symphony.model.entries.people import ApprovalRequested, ApprovalSettled
from symphony.model.entries.runs import Dispatched
from tests.browser.pages import button, has_focus_somewhere, let_polls_pass, middle_of, panel
from tests.web.changes import write
from tests.web.fleet import WAIT, ask, decisions, request_approval
from tests.web.issues import add_issue


def test_an_approval_is_shown_whole_and_no_other_takes_its_place(stage, visit):
    for _ in range(3):
        stage.linear.add()
    change = {"path": "/app/tax.py", "kind": {"type": "update"}, "diff": "@@ -1 +1 @@\n-rate = 19\n+rate = 7\n"}
    begin = ["begin", {"type": "fileChange", "id": "edit", "changes": [change]}]
    edit = ["ask", "item/fileChange/requestApproval", {"itemId": "edit"}]
    stage.plan("ENG-1", [request_approval("make one"), WAIT])
    stage.plan("ENG-2", [["hold", "second"], request_approval("make two"), WAIT])
    long = request_approval(f"echo {'x' * 5000}; rm -r tail")
    stage.plan("ENG-3", [["hold", "third"], begin, edit, long, WAIT])
    stage.configure(codex={"approval_policy": "on-request"})
    page = visit()
    needs = panel(page, "Needs you")
    first, second = (needs.get_by_role("listitem").nth(index) for index in range(2))
    expect(first).to_contain_text("Declined unless answered by")
    stage.open_gate("second")
    expect(second).to_contain_text("make two")

    aim, below = middle_of(button(first, "Approve")), middle_of(button(second, "Approve"))
    page.mouse.move(*aim)
    commands.settle(stage.state, "ENG-1", approved=False, request=None)
    expect(first).to_contain_text("No longer waits")
    page.evaluate("const now = Date.now; Date.now = () => now() + 60_000")
    let_polls_pass(page)
    assert middle_of(button(second, "Approve")) == below
    page.mouse.click(*aim)
    page.mouse.move(0, 0)
    expect(first).to_contain_text("make two")
    assert not stage.events("answer", "ENG-2")

    stage.open_gate("third")
    expect(second).to_contain_text("asks to edit /app/tax.py")
    expect(second.locator("del, ins")).to_have_text(["-rate = 19", "+rate = 7"])
    button(second, "Approve").press("Enter")
    whole = needs.get_by_role("listitem").filter(has_text="rm -r tail")
    expect(whole).to_contain_text("x" * 5000)
    assert whole.locator("pre").evaluate("text => text.scrollHeight === text.clientHeight")
    assert has_focus_somewhere(page)
    page.keyboard.press("Enter")
    button(whole, "Deny").click()
    assert decisions(stage, "ENG-3", 2) == ["accept", "decline"]
    assert not stage.events("answer", "ENG-2")


def test_a_button_that_slides_under_the_pointer_ignores_one_click(stage, visit_journals):
    for name in ("A-1", "A-2"):
        add_issue(stage.state, name)
        commands.pause(stage.state, name)
    page = visit_journals()
    rows = panel(page, "Waiting").get_by_role("listitem")
    expect(rows).to_have_count(2)
    aim = middle_of(button(rows.first, "Resume"))
    page.mouse.move(*aim)
    commands.resume(stage.state, "A-1", None)
    expect(rows.first).to_contain_text("A-2")
    page.mouse.click(*aim)
    expect(page.get_by_role("status")).to_contain_text("nothing was sent")
    assert stage.record("A-2").paused
    page.mouse.click(*aim)
    expect(button(page, "Resume")).to_have_count(0)


def test_an_approval_that_lapses_says_so(stage, visit_journals):
    files = add_issue(stage.state, "A-1")
    request = ApprovalRequested(id="1.1", text="The agent asks to run make", until=time.time() + 600)
    write(files, Dispatched(None, "", "t", (), "", run=1), request)
    page = visit_journals()
    expect(panel(page, "Needs you")).to_contain_text(", in 9m.")
    write(files, ApprovalSettled(id="1.1", approved=False, lapsed=True))
    expect(panel(page, "Needs you")).to_contain_text("Lapsed and declined")
    panel(page, "Needs you").get_by_role("link").click()
    expect(panel(page, "Lapsed approvals")).to_contain_text("nobody answered in time.The agent asks to run make")


def test_a_draft_is_sent_only_for_its_own_question(stage, visit):
    stage.linear.add()
    stage.plan("ENG-1", [ask("Which region?")], [ask("May I drop the table?")], [ask("Is 2027-03-04T05:06:07Z right?")])
    page = visit(timezone_id="Asia/Tokyo")
    waiting = page.locator(".need:not([data-ending])")
    waiting.get_by_label("Answer ENG-1").fill("Yes, Frankfurt.")
    commands.say(stage.state, "ENG-1", "Dublin.")
    expect(waiting).to_contain_text("May I drop the table?")
    expect(waiting.get_by_label("Answer ENG-1")).to_have_value("")
    expect(waiting).to_contain_text("its question no longer waits: Yes, Frankfurt.")
    button(waiting, "Discard").click()

    # The page is a poll behind, and so the daemon has to refuse.
    stale = page.evaluate("import('/static/core/store.js').then(({ store }) => store.status)")
    page.route("**/api/v1/state*", lambda route: route.fulfill(json=stale))
    let_polls_pass(page)
    commands.say(stage.state, "ENG-1", "No.")
    stage.wait("turn_end", "ENG-1", 3)
    waiting.get_by_label("Answer ENG-1").fill("Yes, drop it.")
    with page.expect_response("**/say") as reply:
        button(waiting, "Answer").click()
    assert reply.value.json()["error"]["code"] == "question_changed"
    page.unroute_all(behavior="wait")

    waiting.get_by_role("link").click()
    expect(page.locator(".why")).to_contain_text("Is 2027-03-04T05:06:07Z right?")
    expect(page.get_by_label("Answer the question")).to_have_value("")
    button(page, "Pause").click()
    expect(button(page, "Resume")).to_be_focused()
    button(page, "Use it here").click()
    button(page, "Answer").click()
    expect(page.get_by_role("status")).to_contain_text("but it is paused")
    assert len(stage.events("turn/start")) == 3
