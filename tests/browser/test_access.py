"""Tokens that are offered, refused and revoked, on loopback and beyond."""

import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from symphony.journal import transcript
from symphony.web.access import new_token
from tests.browser.pages import button, let_polls_pass, panel
from tests.support.paths import ROOT
from tests.support.stage import until
from tests.web.fleet import WAIT, ask
from tests.web.issues import add_issue

ADDRESS = "192.0.2.1"  # reserved for examples, and here only ever that of a namespace with no way out


def revoke_all(stage):
    shutil.rmtree(f"{stage.state.path}/tokens")


@pytest.mark.slow
def test_a_bad_link_spares_a_good_token_and_a_revoked_page_forgets(stage, visit_journals):
    revoked = new_token(stage.state)
    revoke_all(stage)
    transcript.append(add_issue(stage.state, "A-1", "A private title").transcript, "message", "A private remark.")
    page = visit_journals()
    expect(button(page, "Pause all")).to_be_enabled()
    page.evaluate(f"location.hash = '#token={revoked}'")
    expect(page.get_by_role("alert")).to_contain_text("That token was refused")
    button(page, "Dismiss").click()
    other_tab = page.context.new_page()
    for tab in (page, other_tab):
        tab.goto(f"{page.url.partition('#')[0]}#/issue/A-1")
        expect(tab.get_by_role("log")).to_contain_text("A private remark.")

    revoke_all(stage)
    for tab in (page, other_tab):
        expect(tab.get_by_role("alert")).to_contain_text("has been revoked")
        expect(tab.get_by_role("heading", level=1)).to_contain_text("needs a token")
        assert "private" not in tab.content()


def test_a_bind_beyond_loopback():
    """Runs the function below, with its daemon and its browser, in a network namespace of their own."""
    enter = ["unshare", "--map-root-user", "--net"]
    if not all(map(shutil.which, ("unshare", "ip"))) or subprocess.run([*enter, "true"]).returncode:
        pytest.skip("needs unshare, ip and user namespaces")
    script = f'ip link set lo up && ip address add {ADDRESS}/32 dev lo && exec "$@"'
    inner = [sys.executable, "-m", "pytest", __file__, "-o", "python_functions=inside_*", "-p", "no:cacheprovider"]
    env = os.environ | {"OUTER_NAMESPACE": os.readlink("/proc/self/ns/net")}
    done = subprocess.run([*enter, "sh", "-c", script, "sh", *inner], cwd=ROOT, env=env, capture_output=True, text=True)
    if "1 skipped" in done.stdout:
        pytest.skip(done.stdout)
    assert "1 passed" in done.stdout and done.returncode == 0, done.stdout + done.stderr


def inside_a_network_namespace(stage, open_page):
    assert os.readlink("/proc/self/ns/net") != os.environ["OUTER_NAMESPACE"]
    stage.linear.add()
    stage.plan("ENG-1", [ask("A private question?")], [WAIT])
    stage.configure(server={"host": ADDRESS})
    stage.start(http=True)
    stage.row("attention", "ENG-1")
    page = open_page(until("the daemon serves", lambda: stage.status()["daemon"].get("url")))
    assert ADDRESS in page.url and not page.evaluate("isSecureContext")

    def is_locked():
        expect(page.get_by_text("This dashboard needs a token.")).to_be_visible()
        let_polls_pass(page)
        return "ENG-1" not in page.content() and page.get_by_role("main").inner_text() == ""

    def unlock(text):
        page.get_by_label("Link or token").fill(text)
        button(page, "Unlock").click()

    assert is_locked()
    unlock("outdated")
    expect(page.get_by_role("alert")).to_contain_text("That token was refused")
    assert is_locked()
    unlock(new_token(stage.state))
    page.get_by_label("Answer ENG-1").fill("Frankfurt.")
    button(panel(page, "Needs you"), "Answer").click()
    assert "Frankfurt." in stage.prompts("ENG-1", 2)[1]
    revoke_all(stage)
    assert is_locked()
