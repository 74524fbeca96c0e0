"""The part of `symphonyctl check` that tries `repository`. It changes nothing on the remote."""

from __future__ import annotations

from collections.abc import Iterator

from symphony.errors import SymphonyError
from symphony.forges.registry import open_forge
from symphony.forges.repository import Repository
from symphony.hosts.base import Host
from symphony.landing.checks import required
from symphony.landing.evidence import refusal
from symphony.trackers.base import Finding
from symphony.workflow.settings import RepositorySettings
from symphony.workspaces.git.commands import here, on_host, require_git
from symphony.workspaces.git.publishing import check_push

GIT_ANSWERS_S = 60


def try_git(host: Host | None = None) -> str:
    name = host.name if host else ""
    version = (on_host(host, "check.git") if host else here)("git version", GIT_ANSWERS_S).text
    require_git(version, name or "This machine")
    return f"{version.removeprefix('git ').capitalize()} is new enough."


def repository_findings(repository: Repository, *, lands: bool) -> Iterator[Finding]:
    """Unless changes land, the repository only fills workspaces. A step that fails ends the trial."""
    subject = "git"
    try:
        yield Finding("ok", subject, try_git())
        subject = "repository"
        tips = repository.mirror.fetch()
        yield Finding("ok", subject, f"Fetched {tips.base_name}, at {tips.base[:10]}, from {repository.remote.url}.")
        if lands:
            subject = "forge"
            yield from _forge_findings(repository, tips.base_name) if repository.location else _plain(repository)
    except (SymphonyError, OSError) as error:
        yield Finding("error", subject, str(error))


def _push_finding(repository: Repository, *, forge_allows: bool | None = None) -> Finding:
    """Some forges let a reader through git's own trial."""
    url = repository.remote.url
    if forge_allows is False:
        return Finding("error", "push", f"The token's account may not push to {url}. Give it write access.")
    try:
        check_push(repository.mirror)
    except SymphonyError as error:
        return Finding("error", "push", str(error))
    if repository.remote.is_checkout:
        return Finding("ok", "push", "Nothing is pushed to a checkout. A merge moves its base branch.")
    return Finding("ok", "push", f"{url} takes pushes.")


def _plain(repository: Repository) -> Iterator[Finding]:
    settings = repository.settings
    yield _push_finding(repository)
    for key in ("checks", "reviewers"):
        if getattr(settings, key):
            yield Finding(
                "warning", f"repository.{key}", "There is no forge, so it has no effect. Set repository.forge."
            )
    if problem := refusal(settings, None, repository.mirror.base_name):
        yield Finding("error", "repository.merge", problem)
    elif settings.merge == "approved":
        yield Finding("warning", "repository.merge", "With no forge, only `symphonyctl merge` can approve a change.")
    else:
        yield _merging(settings, ())


def _forge_findings(repository: Repository, base: str) -> Iterator[Finding]:
    settings, location = repository.settings, repository.location
    assert location
    forge = open_forge(location, settings.reviewers)
    facts = forge.repository()
    yield Finding("ok", "forge", f"Pull requests go to {location.project}, through {location.api_url}.")
    yield _push_finding(repository, forge_allows=facts.can_push)
    if settings.method not in (allowed := sorted(method.value for method in facts.methods)):
        fix = f"Allow it there, or write one of: {', '.join(allowed)}." if allowed else "Allow it there."
        yield Finding("error", "repository.method", f"{location.project} does not allow {settings.method}. {fix}")
    protection = forge.protection(base)
    if problem := refusal(settings, protection, base):
        yield Finding("error", "repository.merge", problem)
    else:
        yield _merging(settings, required(settings, protection) or ())


def _merging(settings: RepositorySettings, checks: tuple[str, ...]) -> Finding:
    when = {"manual": "when you say so", "approved": "once a member approves", "auto": "unasked"}[settings.merge]
    proof = ", ".join([*(["`verify`"] if settings.verify else []), *checks])
    tested = f"These must pass first: {proof}." if proof else "No test is required first."
    return Finding("ok", "repository.merge", f"A change is merged {when}. {tested}")
