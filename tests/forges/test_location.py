from types import SimpleNamespace

import pytest

from symphony.errors import WorkflowError
from symphony.forges.location import Location, locate
from symphony.forges.repository import Repositories
from symphony.model.change import Check, CheckState
from symphony.workflow.settings import RepositorySettings, Route, Settings

GITHUB = "github", "https://api.github.com", "team/app"
OWN_GITLAB = Location("gitlab", "https://code.example/lab/api/v4", "group/sub/app", "of-tracker", frozenset({"MINE"}))


@pytest.fixture(autouse=True)
def tokens(isolated_and_quick, monkeypatch):
    for name in ("GITHUB_TOKEN", "GITLAB_PAT", "GITEA_TOKEN", "FORGE_TOKEN"):
        monkeypatch.setenv(name, name.lower())


@pytest.mark.parametrize(
    "url, forge, expected",
    [
        ("https://github.com/team/app.git", None, GITHUB),
        ("https://me:password@GitHub.com/team/app/", None, GITHUB),
        ("git@github.com:team/app.git", None, GITHUB),
        ("ssh://git@ssh.github.com:443/team/app.git", None, GITHUB),
        ("git@corp.example:team/app", "github", ("github", "https://corp.example/api/v3", "team/app")),
        ("https://corp.ghe.com/team/app", "GitHub", ("github", "https://api.corp.ghe.com", "team/app")),
        ("git@gitlab.com:a/b/c.git", None, ("gitlab", "https://gitlab.com/api/v4", "a/b/c")),
        (
            "https://x.example:8443/git/team/app.git",
            "gitea",
            ("gitea", "https://x.example:8443/git/api/v1", "team/app"),
        ),
        ("ssh://git@x.example:2222/team/app.git", "forgejo", ("gitea", "https://x.example/api/v1", "team/app")),
        ("http://[::1]:3000/team/app", "gitea", ("gitea", "http://[::1]:3000/api/v1", "team/app")),
    ],
)
def test_each_form_of_url(url, forge, expected):
    found = locate(url, forge)
    assert (found.kind, found.api_url, found.project) == expected
    assert found.token.startswith(found.kind) and found.token not in repr(found)


@pytest.mark.parametrize("url", [".", "../app.git", "./a:b", "file:///srv/app.git", "git@code.example:team/app.git"])
def test_other_urls_are_plain_git(url):
    assert locate(url) is None and locate(url, tracker=OWN_GITLAB) is None


def test_none_means_plain_git_on_any_host():
    assert locate("https://github.com/team/app", "none") is None


@pytest.mark.parametrize("url", ["https://code.example/lab/group/sub/app.git", "git@code.example:group/sub/app.git"])
def test_the_trackers_repository_is_on_its_forge(url):
    assert locate(url, tracker=OWN_GITLAB) == OWN_GITLAB
    sibling = locate(url.replace("app", "other"), "gitlab", tracker=OWN_GITLAB)
    assert (sibling.project, sibling.token) == ("group/sub/other", "of-tracker")
    own = locate(url, token="${FORGE_TOKEN}", tracker=OWN_GITLAB)
    assert own.token == "forge_token" and "FORGE_TOKEN" in own.token_variables


@pytest.mark.parametrize(
    "url, api_url",
    [
        ("https://gitlab.com/group/sub/app.git", None),
        ("https://code.example:8443/lab/group/sub/app.git", None),
        ("https://code.example/lab/group/sub/app.git", "https://other.example/lab/api/v4"),
    ],
)
def test_the_trackers_token_goes_to_no_other_server(url, api_url):
    assert locate(url, "gitlab", api_url, tracker=OWN_GITLAB).token == "gitlab_pat"


@pytest.mark.parametrize(
    "settings, named",
    [
        ({"forge": "bitbucket"}, "forge must be one of"),
        ({"url": "../app", "forge": "gitea"}, "url is a local path"),
        ({"url": "https://github.com/app"}, "url must end in"),
        ({"url": "https://github.com/team/.."}, "url must end in"),
        ({"url": "https://github.com:port/team/app"}, "url has a host or port"),
        ({"url": "http://me:hunter2@x.example/team/app", "forge": "gitea"}, "url would send the token"),
        ({"url": "git@x.example:team/app", "api_url": "https://x.example/api/v1"}, "forge is missing"),
        ({"api_url": "http://x.example/api/v3"}, "api_url would send the token"),
        ({"api_url": "https://me:hunter2@x.example"}, "api_url must be an address"),
        ({"token": "$UNSET_TOKEN"}, "token reads the variable UNSET_TOKEN"),
        ({"token": "hunter2\nX: y"}, "token holds a space"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    with pytest.raises(WorkflowError, match=f"repository.{named}") as raised:
        locate(**{"url": "https://github.com/team/app"} | settings)
    assert "hunter2" not in str(raised.value)


def test_a_missing_token_names_the_usual_variable(monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    with pytest.raises(WorkflowError, match="export GITHUB_TOKEN"):
        locate("git@github.com:team/app.git")


def repositories(url, routed):
    settings = Settings(repository=RepositorySettings(url=url), routes=(Route(repository=routed),))
    return Repositories(settings, "/", SimpleNamespace(location=None)).all


@pytest.mark.parametrize(
    "url, routed",
    [
        ("https://github.com/team/app", {"url": "git@github.com:Team/App.git"}),
        ("https://x.example:8443/git/team/app.git", {"url": "ssh://git@x.example:2222/team/app"}),
        ("git@x.example:team/app", {"url": "ssh://git@x.example:22/team/app/"}),
        ("https://github.com/team/app", {"url": "work:team/app", "forge": "github", "api_url": GITHUB[1]}),
        ("/srv/app", {"url": "file:///srv/app/.git"}),
    ],
)
def test_one_repository_in_two_spellings_is_refused_since_it_would_have_two_queues(url, routed):
    with pytest.raises(WorkflowError, match="spell one repository in two ways"):
        repositories(url, routed)


@pytest.mark.parametrize(
    "url, routed",
    [
        ("https://github.com/team/app", {"url": "git@github.com:team/web.git"}),
        ("https://github.com/team/app", {"base": "stable"}),
        ("https://x.example:3000/team/app", {"url": "https://x.example:3001/team/app"}),
        ("https://gitlab.com/group/team/app", {"url": "https://gitlab.com/team/app"}),
        ("/srv/app", {"url": "git@x.example:srv/app"}),
    ],
)
def test_routes_may_lead_to_repositories_that_only_look_alike(url, routed):
    assert len(repositories(url, routed)) == 2


def test_a_required_check_is_a_name_or_a_pattern():
    check = Check("id", "ci / test [3.10]", CheckState.PASSED)
    patterns = ["ci / test [3.10]", "ci / *", "ci / {lint,test} *", "ci", "{lint,docs}*"]
    assert list(map(check.is_named, patterns)) == [True, True, True, False, False]
