from symphony.model.change import CheckState, Role
from tests.forges.steps import BRANCH, published
from tests.support.gitea import eventually


def test_a_private_repository_with_the_least_scopes(make_site):
    site = make_site("gitea")
    server = site.host.server
    site.api("PATCH", "", {"private": True})
    forge = site.open(token=server.token("bot", ["write:repository", "write:issue"]))
    number = published(site, forge).number
    forge.reply(number, "Done.", "marker")

    server.add_user("reader")
    team = server.api("POST", "/orgs/team/teams", {"name": "readers", "permission": "read", "units": ["repo.pulls"]})
    server.api("PUT", f"/teams/{team['id']}/members/reader")
    server.api("PUT", f"/teams/{team['id']}/repos/{site.host.project}")
    site.review(number, "reader", "approve")
    assert [review.role for review in forge.read(number).reviews] == [Role.REVIEWER]

    head = site.fail_job(BRANCH, "Boom.")
    (failed,) = eventually(lambda: [check for check in forge.checks(head) if check.state is CheckState.FAILED])
    assert site.open(token=server.tokens["maintainer"]).log(failed).endswith("Boom.") and forge.log(failed) == ""
