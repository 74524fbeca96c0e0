import contextlib

import pytest

from symphony.daemon.landing.performer import Performer
from symphony.forges import gitea, watch
from symphony.forges.location import locate
from symphony.forges.registry import open_forge
from symphony.forges.watch import HEADS_IN_TURN
from symphony.landing.steps import Merge
from symphony.model.change import CheckState, Method, PullState, Role
from tests.forges.steps import BRANCH, published, quieten, states
from tests.support.forges.sites import WORKFLOW
from tests.support.gitea import eventually
from tests.support.trackers.gitea import Relay


@pytest.mark.slow
def test_a_late_failure_is_never_merged_and_one_of_actions_does_not_wait_for_its_turn(make_site, monkeypatch):
    for module in (gitea, watch):
        monkeypatch.setattr(module, "HEADS_IN_TURN", 1)
    site = make_site("gitea")
    forge = site.open()
    head = site.commit(".gitea/workflows/ci.yml", WORKFLOW, BRANCH, start="main")
    late, other = forge.publish(BRANCH, "main", "Late", ""), published(site, forge, "symphony/TASK-2")
    site.report(other.head, "tests", "passed")
    step = Merge("key", forge.read(other.number), forge.checks(other.head), None, Method.SQUASH)
    site.report(other.head, "tests", "failed")
    assert states(Performer(None, forge, None, None).perform(step, None, None).checks[other.head])["tests"] == "failed"
    assert forge.read(other.number).state is PullState.OPEN

    quieten(site, forge, numbers := [late.number, other.number])
    eventually(lambda: forge.poll(numbers).checks.keys() == {head})  # so the next turn is the other's
    site.host.fail_next_job("Boom.")
    assert "failed" in states(forge.poll(numbers).checks[head]).values()


@pytest.mark.slow
def test_a_private_repository_with_the_least_scopes(make_site):
    site = make_site("gitea")
    server = site.host.server
    site.api("PATCH", "", {"private": True})
    forge = site.open(token=server.token("bot", ["write:repository", "write:issue"]))
    number = published(site, forge).number
    forge.reply(number, "Done.", "marker")

    server.add_user("reader")
    units = ["repo.code", "repo.pulls"]
    team = server.api("POST", "/orgs/team/teams", {"name": "readers", "permission": "read", "units": units})
    server.api("PUT", f"/teams/{team['id']}/members/reader")
    server.api("PUT", f"/teams/{team['id']}/repos/{site.host.project}")
    site.review(number, "reader", "approve")
    assert [review.role for review in forge.read(number).reviews] == [Role.STRANGER]

    head = site.fail_job(BRANCH, "Boom.")
    (failed,) = eventually(lambda: [check for check in forge.checks(head) if check.state is CheckState.FAILED])
    assert site.open(token=server.tokens["maintainer"]).log(failed).endswith("Boom.") and forge.log(failed) == ""


@pytest.mark.slow
def test_a_quiet_poll_is_two_lists_and_one_request_for_each_awaited_commit_or_head_in_turn(make_site):
    site = make_site("gitea")
    with contextlib.closing(Relay(site.host.server)) as relay:
        forge = open_forge(locate(site.host.clone_url, "gitea", f"{relay.origin}/api/v1", site.token))
        # Each has a file of its own, since equal commits of one second would be one head.
        pulls = [published(site, forge, f"symphony/TASK-{n}", f"feature-{n}") for n in range(HEADS_IN_TURN + 1)]
        quieten(site, forge, numbers := [pull.number for pull in pulls])

        def cost(*commits):
            relay.requests.clear()
            # A push is processed in the background, and may move a timestamp once more.
            return not forge.poll(numbers, commits).pull_requests and len(relay.requests)

        assert (eventually(cost), eventually(lambda: cost(pulls[0].head))) == (6, 6)
