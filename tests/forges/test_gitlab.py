import pytest

from symphony.model.change import Method, Obstacle
from tests.forges.steps import BRANCH, merge_when_ready, published


@pytest.fixture
def site(make_site):
    return make_site("gitlab")


def all_states(checks):
    return {check.name: check.state.value for check in checks}


@pytest.mark.parametrize("on_trial_merge", [False, True])
def test_the_pipeline_of_an_older_head_is_no_evidence(site, on_trial_merge):
    server, forge = site.server, site.open()
    server.settings["merge_pipelines_enabled"] = on_trial_merge
    site.protect(checks=["pipeline"])
    pull = published(site, forge)
    tested = (server.trial_merge(server.pulls[1]), "refs/merge-requests/1/merge") if on_trial_merge else (pull.head,)
    server.job(server.start_pipeline(*tested), "tests", "passed")
    assert all_states(forge.checks(pull.head, pull.number)) == {"tests": "passed", "pipeline": "passed"}
    assert forge.poll([pull.number]).checks[pull.head] == forge.checks(pull.head, pull.number)
    head = site.commit("more", branch=BRANCH)
    server.pulls[1].unchecked_reads = 0
    assert forge.checks(head, pull.number) == ()
    assert forge.merge(pull.number, head, Method.SQUASH).obstacle is Obstacle.NOT_READY


def test_a_job_that_may_fail_neither_passes_nor_blocks(site):
    pipeline = site.server.start_pipeline(head := site.tip("main"))
    for name, state in (("flaky", "failed"), ("deploy", "manual"), ("tests", "passed")):
        site.server.job(pipeline, name, state, allow_failure=True)
    assert all_states(site.open().checks(head)) == {"tests": "passed", "pipeline": "passed"}


@pytest.mark.parametrize("status", ["failed", "skipped"])
def test_a_pipeline_that_ran_no_job_fails_by_itself(site, status):
    forge, head = site.open(), site.fail_job("main", "")
    site.server.start_pipeline(head, status=status)
    (check,) = forge.checks(head)
    assert (check.name, check.state.value) == ("pipeline", "failed") and "jobs config" in forge.log(check)


def test_an_internal_note_stays_internal(site):
    number = published(site, site.open()).number
    site.comment(number, "maintainer", "The customer is Acme.", internal=True)
    assert not site.open().read(number).remarks


def test_the_project_decides_between_merge_commits_and_fast_forwards(site):
    forge = site.open()
    assert forge.repository().methods == {Method.SQUASH, Method.MERGE}
    assert "method rebase" in merge_when_ready(forge, published(site, forge), Method.REBASE).message
