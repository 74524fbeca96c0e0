"""The page of a change, the list and the board, over journals that the tests write."""

import re

import pytest
from playwright.sync_api import expect

from symphony.model.change import Check, CheckState
from symphony.model.entries.landing import Landed
from symphony.model.entries.submissions import HandedOff
from symphony.model.progress import Verification
from symphony.status.detail import find_folder
from tests.browser.pages import MARKUP, PHONE, button, fits_its_window, let_polls_pass, panel, press
from tests.browser.project import Project
from tests.support.stage import until
from tests.web.changes import run, write
from tests.web.issues import add_issue

TAX = '"""Tax.\n\n' + "".join(f"Rule {number} is here.\n" for number in range(20)) + '"""\n\nRATE = 19\n'
RECORD_A_VIDEO = """() => new Promise((done) => {
    const canvas = document.createElement("canvas");
    const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: "video/webm" });
    const painting = setInterval(() => canvas.getContext("2d").fillRect(0, 0, 9, 9), 20);
    const parts = [];
    recorder.ondataavailable = ({ data }) => data.size && parts.push(data) === 3 && recorder.stop();
    recorder.onstop = async () => (clearInterval(painting), done([...await new Blob(parts).bytes()]));
    recorder.start(50);
})"""


@pytest.fixture
def project(stage, visit_journals):
    return Project(stage, {"tax.py": TAX})


def open_change(page, name):
    page.evaluate(f"location.hash = '#/change/{name}'")
    expect(page.get_by_role("heading", level=1)).to_contain_text(name)


def notes_of(stage, name):
    return until("it is sent back", lambda: "\n".join(map(str, stage.record(name).notes.values())))


def test_evidence_and_proof_are_shown_in_place_and_none_of_it_runs(project, visit_journals):
    page = visit_journals(**PHONE)
    script = b"<svg xmlns='http://www.w3.org/2000/svg' onload='document.title=1'/>"
    video = bytes(page.evaluate(RECORD_A_VIDEO))
    evidence = {"after.png": page.screenshot(), "run.webm": video, "a.svg": script, "fake.png": script, "a.bin": script}
    checks = Check("1", "lint", CheckState.PASSED), Check("2", MARKUP, CheckState.FAILED, "3 failed", "javascript:1")
    files = {f"{'long' * 30}.html": f"{MARKUP}\u202e{'W' * 300}\r\n"}
    project.hand_in("A-1", files, MARKUP, MARKUP, evidence, checks, verify=Verification(False, 1, f"E {MARKUP}"))
    expect(panel(page, "Ready for review")).to_contain_text("Verify failed1 of 2 checks failed")
    assert fits_its_window(page)
    open_change(page, "A-1")

    expect(panel(page, "Summary")).to_contain_text(MARKUP)
    expect(panel(page, "Proof")).to_contain_text(f"E {MARKUP}{MARKUP}Failed3 failed lintPassed")
    shown = panel(page, "Evidence")
    expect(shown.get_by_role("img", name="after.png")).to_have_js_property("naturalWidth", 360)
    expect(shown.locator("video")).to_have_js_property("videoWidth", 300)
    expect(shown.locator("pre")).to_have_text(script.decode())
    expect(shown).to_contain_text("This browser cannot show the image.fake.png")
    with page.expect_download() as download:
        button(shown, "Save").last.click()
    assert download.value.path().read_bytes() == script
    expect(page.locator(".row code")).to_have_text(f"{MARKUP}U+202E{'W' * 300}␍")
    assert page.locator("main img").count() == 1 and page.locator("main b, a:not([href^='#/'])").count() == 0
    assert fits_its_window(page) and page.title() != "1"


@pytest.mark.slow
def test_a_large_change_is_all_there_and_costs_only_what_is_on_the_screen(project, visit_journals):
    files = {f"src/part{n:02}.py": "".join(f"def f{n}_{line}(): pass\n" for line in range(200)) for n in range(25)}
    files |= {"uv.lock": "locked\n" * 3, "logo.bin": b"\0", "tax.py": TAX.replace("Rule 15 is", "Rule 15 is not")}
    project.hand_in("A-1", files | {"WORKFLOW.md": "Work.\n"}, guarded={"WORKFLOW.md": "it steers the agents"})
    page, sources = visit_journals(), []
    page.on("request", lambda request: "/source" in request.url and sources.append(request))
    open_change(page, "A-1")
    expect(page.locator(".row[data-kind=added]")).to_have_count(5002)
    expect(page.locator(".file").first).to_contain_text("it steers the agents")
    expect(page.locator(".file .fold[aria-expanded=false]")).to_have_text(["logo.bin", "uv.lock"])
    press(page, "]", "]", "]")
    expect(page.locator("[data-token=keyword]").first).to_have_text("def")
    assert len(sources) < 5 and page.locator("[data-token=name]").count() <= 200

    button(page.get_by_role("navigation", name="Files"), re.compile("^uv.lock")).click()
    press(page, "x")
    expect(page.locator(".links [aria-current]")).to_contain_text("uv.lock")
    expect(panel(page, "uv.lock").locator(".row")).to_have_text(["locked"] * 3)
    press(page, "[", ".")
    tax = panel(page, "tax.py")
    expect(tax.locator(".row[data-kind=removed]")).to_be_focused()
    expect(tax.locator(".row[data-kind=added] [data-token=string] mark")).to_have_text("not")  # though no quote is near
    button(tax, re.compile("^Show 14 lines")).press("Enter")
    expect(tax.locator(".row").first).to_have_text('"""Tax.')
    expect(tax.locator(".row").first).to_be_focused()
    button(tax, "Show 4 lines").click()
    expect(tax.locator(".row").last.locator(".numbers")).to_have_attribute("data-new", "25")


def test_a_verdict_names_the_head_that_was_shown(stage, project, visit_journals):
    first = project.hand_in("A-1", {"tax.py": TAX.replace("19\n", "7\n")})
    page = visit_journals()
    open_change(page, "A-1")
    page.locator(".row[data-kind=added] .numbers").click()
    page.keyboard.type("Why 7?")
    page.reload()
    expect(page.locator(".remark")).to_contain_text("Why 7?")
    second = project.hand_in("A-1", {"tax.py": "RATE = 0\n"})
    expect(page.get_by_role("alert")).to_contain_text(f"moved on to {second[:7]}")
    expect(page.locator(".toolbar samp")).to_have_text(first[:7])
    expect(button(page, "Merge")).to_be_disabled()
    press(page, "u")
    expect(page.locator(".row[data-kind=added]")).to_have_text("RATE = 0")

    # The page is a poll behind, and so the daemon has to refuse.
    with page.expect_response("**/change?*") as stale:
        pass
    body = stale.value.json()
    page.route("**/change?*", lambda route: route.fulfill(json=body))
    let_polls_pass(page)
    third = project.hand_in("A-1", {"tax.py": "RATE = 1\n"})
    page.keyboard.type("m ")  # as in a sentence that was meant for a remark
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(page, "m")
    expect(page.get_by_role("dialog")).to_contain_text("What you have written about it is not sent.")
    press(page, "Control+Enter")
    expect(page.get_by_role("status")).to_contain_text(f"has moved on to {third[:12]}")
    assert not stage.record("A-1").change.is_approved
    page.unroute_all(behavior="wait")

    button(page, "Show it").click()
    press(page, "r", "Control+Enter")
    assert f"tax.py, line 25 of {first[:7]}:\n> RATE = 7\nWhy 7?" in notes_of(stage, "A-1")
    expect(button(page, "Send back")).to_be_visible()


@pytest.mark.slow
def test_the_list_the_board_and_the_chart_with_and_without_a_repository(stage, project, visit_journals):
    head = project.hand_in("A-1", {"a": "a"})
    project.hand_in("A-2", {"b": "b"}, checks=(Check("1", "test", CheckState.PENDING),))
    run(add_issue(stage.state, "A-3"), HandedOff("I opened a pull request."))
    page = visit_journals()
    expect(panel(page, "Ready for review").locator(".identifier")).to_have_text(["A-1", "A-3", "A-2"])
    assert "all clear" not in page.content()
    press(page, "n")
    expect(page.get_by_role("heading", level=1)).to_contain_text("A-1")
    press(page, "n")
    expect(panel(page, "Summary")).to_contain_text("I opened a pull request.")
    press(page, "m", "r")
    page.get_by_label("What should change?").fill("Add a test.")
    press(page, "Control+Enter")
    assert "Add a test." in notes_of(stage, "A-3")

    page.evaluate("location.hash = '#/issue/A-2'")
    expect(page.get_by_label("Send the change back with a message")).to_be_visible()
    button(page, "Pause").click()
    button(page, "Resume").click()
    expect(button(page, "Pause")).to_be_focused()
    open_change(page, "A-9")  # a page with no change takes the same keys
    press(page, *"jk.,][xsutmr")

    page.get_by_role("link", name="Board").click()
    expect(panel(page, "Review").get_by_role("link")).to_contain_text("A-1")
    expect(panel(page, "Checks").get_by_role("link")).to_contain_text("1 check pending")
    write(find_folder(stage.state, "A-1"), Landed(head))
    expect(panel(page, "Merged this week")).to_contain_text("A-1")
    expect(panel(page, "Merges")).to_contain_text("1 merged in 30 days100 tokens")


def test_an_unknown_cost_is_never_shown_as_zero(stage, visit_journals):
    status = stage.status()
    today, cost = status["today"] | {"total_tokens": 5000, "cached_input_tokens": 4000}, {"cost_usd": None}
    days = [{"day": status["generated_at"][:10], "merged": 2, "total_tokens": 900, "cost_usd": 3}]
    status |= {"merges": days, "limits": status["limits"] | {"max_usd_today": 50}}
    page = visit_journals()
    page.route("**/api/v1/state*", lambda route: route.fulfill(json=status | {"today": today | cost}))
    expect(page.locator(".glance")).to_contain_text("unknown of $50.004K cached")
    expect(panel(page, "Merges")).to_contain_text("900 tokens · $3.00; 450 tokens · $1.50 each")
    cost["cost_usd"] = 12.5
    expect(page.get_by_role("meter", name="cap in dollars")).to_have_attribute("aria-valuenow", "25")
    cost |= {"total_tokens": None, "uncounted_turns": 1}
    expect(page.locator(".figure").last).to_contain_text(re.compile(r"\(UTC\)unknown.*at least \$12.50"))
    page.unroute_all(behavior="wait")
