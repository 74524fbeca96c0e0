"""A change from review to merged, by keyboard alone. Only the model and the tracker are stand-ins."""

import re

from playwright.sync_api import expect

from tests.browser.pages import panel, press
from tests.e2e.test_submit import FIRST_COMMIT, Steps, person, run, submit
from tests.support.stage import until


def test_a_change_goes_through_remarks_and_rework_to_merged(stage, model, visit):
    person(stage, FIRST_COMMIT, ".")
    repository = {"url": str(stage.folder / "origin.git"), "verify": "echo Verified: $(cat tax.py)"}
    stage.configure(repository=repository, tracker={"review_state": "Backlog"})
    stage.linear.add(title="Add tax")
    Steps(
        model,
        run(
            "echo begin >README; printf 'import os\\nRATE = 19\\n' >tax.py; git add .; git commit -qm Tax; ls >seen.txt"
        ),
        submit("Adds the rate.", evidence=["seen.txt"]),
    )
    page = visit()
    expect(panel(page, "Ready for review")).to_contain_text("Start reviewing")
    press(page, "n")
    expect(panel(page, "Summary")).to_contain_text("Adds the rate.")
    expect(panel(page, "Proof")).to_contain_text("Verified: import os RATE = 19")
    expect(panel(page, "Evidence").locator("pre")).to_contain_text("tax.py")
    expect(page.locator("[data-token=keyword]")).to_have_text("import")

    for keys, remark in (((".", "c"), "Keep this word."), ((".", "j", "c"), "Make it 7.")):
        press(page, *keys)
        page.keyboard.type(remark)
        press(page, "Control+Enter")
    asked = len(model.requests)
    Steps(model, run("sed -i s/19/7/ tax.py; rm seen.txt; git commit -qam Seven"), submit("Now it is 7."))
    press(page, "r")
    page.keyboard.type("Nearly there.")
    press(page, "Control+Enter")
    request = until("the agent is woken", lambda: model.requests[asked:])[0]
    assert request.thread_id == model.requests[0].thread_id
    assert re.search(r"Nearly there.\s+README:1 .*removed.*Keep this word.\s+tax.py:2: Make it 7.", request.user_text)

    expect(panel(page, "Summary")).to_contain_text("Now it is 7.")
    press(page, "s")
    expect(page.locator(".row:not([data-kind=same])")).to_have_text(["RATE = 19", "RATE = 7"])
    expect(page.locator(".remark")).to_have_count(0)
    expect(page.get_by_role("button", name="Merge")).to_be_enabled()
    press(page, "m", "Control+Enter")
    expect(page.locator(".why")).to_contain_text("Merged")
    assert person(stage, "git show main:tax.py", "origin.git") == "import os\nRATE = 7"

    press(page, "n")
    expect(panel(page, "Merges")).to_contain_text("1 merged in 30 days")
    page.get_by_role("link", name="Board").press("Enter")
    expect(panel(page, "Merged this week")).to_contain_text("ENG-1 Add tax")
