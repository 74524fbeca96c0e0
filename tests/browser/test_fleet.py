"""The front page and an issue's page, with a real daemon."""

import contextlib
import json
import re
import time

import pytest
from playwright.sync_api import expect

from symphony.journal import transcript
from symphony.status.detail import find_folder
from tests.browser.pages import MARKUP, PHONE, button, fits_its_window, panel
from tests.support.ports import free_port
from tests.support.sshd import client_config
from tests.support.stage import PATIENCE_S, until
from tests.support.task_people import Task, configure
from tests.support.trackers.gitlab import GitLab
from tests.web.fleet import WAIT, ask, decisions, request_approval, serve


def test_needs_are_settled_on_a_phone_and_markup_stays_text(stage, visit):
    stage.linear.add(title=MARKUP, url="javascript:document.title=1")
    stage.linear.add(title="W" * 300)
    stage.linear.add()
    stage.plan("ENG-1", [ask(f"Which region? {MARKUP}")], [["say", f"\x1b[31m{MARKUP}"], WAIT])
    stage.plan("ENG-2", [request_approval(f"echo `id` \u202e{MARKUP}"), request_approval("make two"), WAIT])
    stage.plan("ENG-3", [["tokens", 1500, 0], WAIT], [WAIT])
    stage.configure(codex={"approval_policy": "on-request"}, agent={"max_tokens_per_issue": 1000})
    page = visit(**PHONE)
    needs = panel(page, "Needs you").locator(".need:not([data-ending])")
    expect(page).to_have_title(re.compile(r"^\(3\) "))
    assert "token" not in page.url
    expect(needs.locator(".asked").filter(has_text="region")).to_have_text(f"Which region? {MARKUP}")
    expect(needs.locator("pre")).to_have_text(re.compile(r"^The agent asks to run echo `id` .*202e<img", re.I))
    assert fits_its_window(page)

    button(needs, "Approve").click()
    expect(needs.locator("pre")).to_contain_text("make two")
    button(needs, "Deny").click()
    assert decisions(stage, "ENG-2", 2) == ["accept", "decline"]
    button(needs, "Resume").click()
    stage.wait("turn/start", "ENG-3", 2)
    needs.get_by_label("Answer ENG-1").fill(f"Frankfurt. {MARKUP}")
    button(needs, "Answer").click()
    assert f"Frankfurt. {MARKUP}" in stage.prompts("ENG-1", 2)[1]
    expect(needs).to_have_count(0)

    agent = panel(page, "Agents").get_by_role("listitem").filter(has_text="ENG-1")
    expect(agent.locator(".activity")).to_have_text(f"message {MARKUP}")
    expect(panel(page, "Tokens")).to_contain_text("1.5K in 48 hours")
    expect(panel(page, "Runs").get_by_role("img", name="Asked")).to_have_count(1)
    assert page.locator("main img, main b").count() == 0
    agent.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"ENG-1 {MARKUP}")
    expect(page.get_by_role("log")).to_contain_text(f"Frankfurt. {MARKUP}")
    assert page.locator("main img, main b, a:not([href^='#/'])").count() == 0
    assert fits_its_window(page)


def test_updates_disturb_no_typing_selection_or_scrolling(stage, visit):
    stage.plan("default", [ask("Which region?")], [WAIT])
    stage.linear.add()
    page = visit(viewport={"width": 1200, "height": 400})
    box = page.get_by_label("Answer ENG-1")
    box.fill("Half an answer")
    box.evaluate("box => box.setSelectionRange(5, 7)")
    page.evaluate("scrollTo(0, 120)")
    stage.linear.add()
    expect(page.get_by_label("Answer ENG-2")).to_be_attached()
    expect(box).to_be_focused()
    assert box.evaluate("box => [box.value, box.selectionStart, box.selectionEnd]") == ["Half an answer", 5, 7]
    assert page.evaluate("scrollY") == 120

    page.locator(".glance .note").first.select_text()
    stage.linear.add()
    expect(page.get_by_label("Answer ENG-3")).to_be_attached()
    assert page.evaluate("String(getSelection())") == "2 questions"
    page.evaluate("getSelection().empty()")
    expect(page.locator(".glance .note").first).to_have_text("3 questions")

    page.reload()
    expect(box).to_have_value("Half an answer")
    # Rows that change places move around the one that has the focus.
    order = page.evaluate("""async () => {
        const { h, render } = await import("/static/core/dom.js");
        const root = document.body.appendChild(document.createElement("div"));
        const draw = (keys) => render(root, [...keys].map((key) => h("button", { key }, key)));
        draw("abcd");
        root.children[2].focus();
        const seen = () => root.textContent + document.activeElement.textContent;
        return ["cdab", "abdc", "dxca"].map((keys) => (draw(keys), seen()));
    }""")
    assert order == ["cdabc", "abdcc", "dxcac"]


@pytest.mark.slow
def test_an_issue_is_found_followed_and_steered_by_keyboard(stage, visit):
    identifier = "group/app #7"
    stage.linear.add(title="Another")
    stage.linear.add(identifier=identifier, title="Fix the login", url="https://tracker.example/7")
    stage.plan("default", [WAIT])
    page = visit()
    stage.wait("turn/start", count=2)
    path = find_folder(stage.state, identifier).transcript
    for number in range(250):
        transcript.append(path, "message", f"Step {number}.")
    expect(panel(page, "Agents").get_by_role("listitem")).to_have_count(2)
    page.keyboard.type("/login")
    expect(panel(page, "Results").get_by_role("listitem")).to_have_count(1)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Open on the tracker")).to_have_attribute("href", "https://tracker.example/7")

    log = page.get_by_role("log")
    expect(log.get_by_text("Step 249.")).to_be_in_viewport()
    page.keyboard.type("/Use staging.")
    page.keyboard.press("Control+Enter")
    assert "Use staging." in stage.wait("turn/steer")[0]["params"]["input"][0]["text"]
    expect(log.get_by_text("Use staging.")).to_be_in_viewport()
    expect(page.get_by_label("Steer the agent")).to_have_value("")

    button(log, "Show earlier events").click()
    expect(log.get_by_text("Step 0.")).to_have_count(1)
    log.evaluate("log => { log.scrollTop = 300 }")
    transcript.append(path, "edit", "update a.py\n" + "+added\n" * 20)
    expect(log.locator("ins")).to_have_count(20)
    assert log.evaluate("log => log.scrollTop") == 300
    expect(log.get_by_text("Step 249.")).to_have_count(1)

    button(page, "Pause").press("Enter")
    expect(panel(page, "Runs")).to_contain_text("Stopped")
    expect(button(page, "Resume")).to_be_visible()
    page.keyboard.press("Escape")
    expect(panel(page, "Results")).to_contain_text("It is paused")


@pytest.mark.slow
def test_the_page_without_a_token_and_without_a_daemon(stage, visit):
    page = visit(with_token=False)
    expect(panel(page, "Agents")).to_contain_text("No agent is running")
    expect(button(page, "Pause all")).to_be_disabled()
    page.get_by_label("Link or token").fill("outdated")
    button(page, "Unlock").click()
    expect(page.get_by_role("alert")).to_contain_text("That token was refused")
    button(page, "Dismiss").click()
    expect(page.get_by_text("Read only.")).to_be_visible()

    stage.kill_daemon()
    expect(page.get_by_role("alert")).to_contain_text("The daemon is gone")
    url, token = serve(stage)
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_label("Link or token").fill(f" {url}/#token={token} ")
    button(page, "Unlock").click()
    button(page, "Pause all").click()
    expect(button(page, "Resume all")).to_be_visible()
    assert stage.status()["paused"]

    page.goto(f"{url}/#/issue/ENG-404")
    expect(page.get_by_role("main")).to_contain_text("knows no issue ENG-404")
    page.evaluate("pauses.length = 0; Object.defineProperty(document, 'hidden', { value: true })")
    until("a hidden page polls seldom", lambda: page.evaluate("pauses.includes(20000)"))

    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "More").click()
    button(page, "Stop now").click()
    assert stage.daemon.wait(PATIENCE_S) == 0


@pytest.mark.slow
def test_a_large_fleet_makes_a_small_page(stage, visit):
    """The daemon is real, but its published status is enlarged: 500 agents would not fit in a test."""
    stage.linear.add()
    stage.plan("ENG-1", [WAIT])
    stage.configure(polling={"interval_ms": 600_000})
    page = visit()
    until("the turn is shown", lambda: stage.row("running", "ENG-1")["turn_count"])
    status = stage.status()

    def named(number):
        return status["running"][0] | {"key": f"k{number}", "issue_identifier": f"BIG-{number}"}

    queue = [
        named(500 + n) | {"status": "queued", "place": n, "reason": "all slots are taken"} for n in range(1, 10_001)
    ]
    need = {"restriction": "r", "who": "the assignee", "what": "run `symphonyctl task decide 4`", "why": MARKUP}
    task = {"state": "waiting", "budget": {"used_ms": 1_800_000, "limit_ms": 3_600_000}, "needs": [need]}
    status |= {
        "counts": status["counts"] | {"running": 500, "queued": len(queue)},
        "running": [named(number) for number in range(500)],
        "queued": queue[:100],
        "tasks": [named(0) | task | {"restrictions": [{"id": "r", "reason": MARKUP}]}],
        "hosts": [{"name": "build-1", "running": 0, "limit": 4, "status": "down", "reason": "Connection refused"}],
        "rate_limits": {"primary": {"usedPercent": 97, "windowDurationMins": 300, "resetsAt": time.time() + 600}},
    }
    page.route("**/api/v1/state*", lambda route: route.fulfill(json=status))
    expect(panel(page, "Agents")).to_contain_text("50 of 500")
    expect(panel(page, "Tasks")).to_contain_text(f"30m of 1h{MARKUP}The assignee: run symphonyctl task decide 4")
    expect(panel(page, "Hosts")).to_contain_text("DownConnection refused")
    expect(panel(page, "Health")).to_contain_text("Agent, 5h limit97% used")
    assert page.locator("*").count() < 1500

    with open(stage.state.board, "w") as board:
        json.dump(queue, board)
    waiting = panel(page, "Waiting")
    button(waiting, "Show more").click()
    expect(waiting).to_contain_text("112 of 10,000")
    page.get_by_label("Search issues").fill("big-10499")
    expect(panel(page, "Results").get_by_role("listitem")).to_have_text([re.compile("№ 9,999")])
    page.unroute_all(behavior="wait")


def test_a_real_task_and_a_host_that_is_down_say_what_to_do(stage, visit):
    stage.env["SYMPHONY_SSH_CONFIG"] = str(client_config(stage.folder))
    with contextlib.closing(GitLab()) as gitlab:
        proposed = Task(gitlab, authorized=False)
        Task(gitlab)
        configure(stage, gitlab, worker={"ssh_hosts": [f"127.0.0.1:{free_port()}"]})
        page, command = visit(**PHONE), f"symphonyctl task authorize {proposed.iid}"
        expect(panel(page, "Hosts").locator("code")).to_contain_text("127.0.0.1 echo ok")
        expect(panel(page, "Tasks")).to_contain_text(command)
        assert fits_its_window(page)
        panel(page, "Tasks").get_by_role("link", name=proposed.name).click()
        expect(page.get_by_role("heading", level=1)).to_contain_text(proposed.name)
        expect(panel(page, "Needs you")).to_contain_text(command)
        assert command in stage.ctl("show", proposed.name).stdout


def test_the_page_without_a_token_shows_no_text_and_says_how_to_get_it(stage, visit):
    stage.linear.add()
    stage.linear.add()
    stage.plan("ENG-1", [ask("A private question?")])
    stage.plan("ENG-2", [["say", "A private remark."], WAIT])
    page = visit(with_token=False)
    expect(panel(page, "Needs you")).to_contain_text("needs a token")
    expect(panel(page, "Agents")).to_contain_text("ENG-2")
    expect(page.get_by_text("Read only.")).to_contain_text("symphonyctl dashboard")
    assert "private" not in page.content()
    page.evaluate("location.hash = '#/issue/ENG-1'")
    expect(panel(page, "Runs")).to_be_visible()
    assert "private" not in page.content()
