"""The page says what happened, leaves nothing out, and changes no text."""

import os
import re
import time

import pytest
from playwright.sync_api import expect

from symphony.control import commands
from symphony.journal import transcript
from symphony.journal.layout import ENDED
from symphony.model.enums import Outcome
from tests.browser.pages import PHONE, button, let_polls_pass, panel
from tests.support.stage import PATIENCE_S
from tests.web.changes import run
from tests.web.issues import add_issue


@pytest.mark.slow
def test_a_snooze_a_blocker_a_failed_restart_and_a_drain_are_called_what_they_are(stage, visit):
    for _ in range(2):
        stage.linear.add()
    stage.linear.add(blocked_by=["ENG-1"])
    stage.plan("ENG-1", [["tool", "snooze", {"minutes": 50, "reason": "CI ends at 2027-03-04T05:06:07Z"}]])
    stage.plan("ENG-2", [["hold", "first"]])
    stage.plan("ENG-4", [["hold", "last"]])
    page = visit(timezone_id="Asia/Tokyo")
    rows = panel(page, "Waiting").get_by_role("listitem")
    expect(rows).to_have_text([re.compile(r"snoozed, due in .*until [^Z]+, or .*T05:06:07Z"), re.compile("blockedIt")])
    expect(page.locator(".glance")).to_contain_text("1 snoozed, 1 blocked")
    expect(page.locator(".glance")).to_contain_text("Tokens today (UTC)")

    stage.configure(agent={"max_turns": "many"})
    button(page, "More").click()
    button(page, "Restart the daemon").click()
    expect(button(page, "More")).to_be_focused()
    button(page.get_by_role("alert").filter(has_text="The last restart failed"), "Dismiss").click()
    stage.configure()
    let_polls_pass(page)
    expect(page.get_by_role("alert")).to_have_count(0)

    stage.configure(routes=[{"when": {"label": "hard"}, "agent": {"model": "large"}}])
    stage.linear.add(labels=["hard"])
    stage.wait("turn/start", "ENG-4")
    page.get_by_role("link", name="ENG-4").first.click()
    expect(panel(page, "Details")).to_contain_text("route 1 (label hard) sets agent.model to large")
    page.go_back()
    commands.stop(stage.state, drain=True)
    expect(page.get_by_role("banner")).to_contain_text("Draining")
    stage.open_gate("first")
    expect(rows.filter(has_text="ENG-2")).to_have_count(1)
    stage.open_gate("last")
    expect(page.get_by_role("alert")).to_contain_text("The daemon has drained and stopped")
    assert stage.daemon.wait(PATIENCE_S) == 0


@pytest.mark.slow
def test_an_issue_whose_run_ends_in_a_tracker_outage_stays_listed(stage, visit):
    stage.plan(stage.linear.add(), [["hold", "go"]])
    stage.configure(agent={"max_turns": 1})
    page = visit()
    stage.wait("turn/start")
    stage.linear.fault = lambda: (503, {}, b"down")
    expect(page.get_by_role("banner")).to_contain_text("Tracker failing")
    stage.open_gate("go")
    expect(panel(page, "Agents")).to_contain_text("No agent is running")
    expect(panel(page, "Waiting").get_by_role("listitem")).to_contain_text("ENG-1")


def test_search_and_the_timeline_leave_nothing_out(stage, visit_journals):
    others = [add_issue(stage.state, f"A-{number}") for number in range(10, 125)]
    early, ended = add_issue(stage.state, "B-1"), add_issue(stage.state, "A-1", "Export invoices")
    run(early, outcome=Outcome.COMPLETED, at=time.time() - 20 * 3600)
    for files in others[:10] * 20:
        run(files, outcome=Outcome.COMPLETED)
    os.renames(ended.path, stage.state.issue(ended.key, ENDED).path)
    commands.pause(stage.state, "A-10")
    status = stage.status()
    page = visit_journals(with_token=False)
    latest = page.evaluate("fetch('/api/v1/-/runs').then((reply) => reply.json())")["rows"][-200:]
    page.route("**/api/v1/state*", lambda route: route.fulfill(json=status | {"recent_runs": latest}))
    expect(panel(page, "Runs").get_by_role("img")).to_have_count(200)
    button(page, "24h").click()
    expect(panel(page, "Runs").get_by_role("img")).to_have_count(201)
    page.unroute_all(behavior="wait")

    found = panel(page, "Results").get_by_role("listitem")
    page.get_by_label("Search issues").fill("A-124")
    expect(found).to_have_text([re.compile("^A-124")])
    page.get_by_label("Search issues").fill("a-1")
    expect(found.first).to_have_text(re.compile("^A-1 .*ended"))
    expect(found.filter(has_text="paused")).to_contain_text("A-10")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("A-1 ")


def test_a_transcript_has_dates_and_is_followed_on_a_phone_that_turns(stage, visit_journals, monkeypatch):
    files = add_issue(stage.state, "A-1")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 1_772_600_000)
        transcript.append(files.transcript, "message", "Long ago.")
    for number in range(60):
        transcript.append(files.transcript, "message", f"Step {number}. {'And so on. ' * 9}")
    page = visit_journals(**PHONE, locale="en-US", timezone_id="UTC")
    page.evaluate("location.hash = '#/issue/A-1'")
    log = page.get_by_role("log")
    expect(log).to_contain_text(re.compile("^Wednesday, March 4, 2026.*Long ago."))

    def shows_at_its_end(text):
        transcript.append(files.transcript, "message", text)
        log.scroll_into_view_if_needed()
        expect(log.get_by_text(text)).to_be_in_viewport()

    for width, height in ((720, 360), (360, 720), (320, 400)):
        page.set_viewport_size({"width": width, "height": height})
        shows_at_its_end(f"At {width} by {height}.")
    log.evaluate("log => { log.scrollTop = 300 }")
    button(page, "Jump to the end").click()
    expect(log).to_be_focused()
    shows_at_its_end("Followed again.")

    page.set_viewport_size(PHONE["viewport"])
    box = page.get_by_label("Leave a message for the next turn")
    box.fill("Hello.")
    button(page, "Send").click()
    toast = page.locator(".toast").bounding_box()
    assert toast["y"] + toast["height"] < box.bounding_box()["y"]
    expect(button(page, "Send")).to_be_focused()
