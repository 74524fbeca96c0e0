import pytest

from symphony.model.change import Method, Obstacle, Rerun
from tests.forges.steps import published, states


@pytest.fixture
def site(make_site):
    return make_site("github")


def test_statuses_and_check_runs_both_count(site):
    forge, head = site.open(), site.tip("main")
    site.report(head, "tests", "passed")
    site.server.app_check(head, "tests", "failed", "Two alerts.")
    status, run = forge.checks(head)
    assert (status.state.value, run.state.value) == ("passed", "failed")
    assert forge.log(run) == "Two alerts." and forge.rerun(run) is Rerun.IMPOSSIBLE


@pytest.mark.parametrize("fine_grained", [False, True])
def test_a_workflows_later_run_replaces_its_own_and_no_other(site, fine_grained):
    server, head = site.server, site.tip("main")
    server.fine_grained = fine_grained
    for workflow, state in ((1, "failed"), (2, "pending"), (1, "passed")):
        server.job(server.start_workflow(head, workflow), "build", state)
    assert sorted(check.state.value for check in site.open().checks(head)) == ["passed", "pending"]


def test_a_check_that_the_token_cannot_read_still_holds_the_merge(site):
    forge, site.server.fine_grained = site.open(), True
    pull = published(site, forge)
    site.server.app_check(pull.head, "scan", "failed")
    assert forge.checks(pull.head) == ()
    assert forge.merge(pull.number, pull.head, Method.SQUASH).obstacle is Obstacle.PROTECTED


def test_a_job_runs_again_only_once_its_workflow_has_ended(site):
    forge, head = site.open(), site.tip("main")
    run = site.server.start_workflow(head)
    site.server.job(run, "lint", "failed")
    site.server.job(run, "tests", "pending")
    assert forge.rerun(lint := forge.checks(head)[0]) is Rerun.LATER
    site.server.job(run, "tests", "failed")
    assert forge.rerun(lint) is Rerun.STARTED and states(forge.checks(head)) == {"lint": "pending", "tests": "pending"}


def test_the_log_store_never_sees_the_token_and_may_be_down(site):
    forge = site.open()
    (failed,) = forge.checks(site.fail_job("main", "Boom."))
    assert forge.log(failed) == "Boom." and "Authorization" not in site.server.store.requests[0].headers
    site.server.store.fault = lambda: (503, {}, b"")
    assert forge.log(failed) == ""


def test_required_checks_come_from_protection_and_rulesets_or_are_unknown(site):
    site.server.required_checks, site.server.ruleset_checks = ["lint", "tests"], ["tests", "e2e"]
    assert site.open().protection("main").checks == ("lint", "tests", "e2e")
    site.server.spoil = lambda request, reply: (403, {}, {}) if "branches" in request.parts else None
    assert site.open().protection("main").checks is None


def test_an_unsubmitted_review_says_nothing(site):
    number = published(site, site.open()).number
    site.review(number, "bot", "PENDING", "Half a thought", [("feature", 1, "Maybe")])
    site.review(number, "maintainer", "COMMENTED", "", [("feature", 1, "Why?")])
    pull = site.open().read(number)
    assert [remark.text for remark in pull.remarks] == ["Why?"] and not pull.reviews
