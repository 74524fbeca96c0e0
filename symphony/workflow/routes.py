"""Which routes match an issue, and the settings that they give it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields, replace

from symphony.issue import Issue, normalized
from symphony.workflow.settings import Condition, RepositorySettings, Route, Settings

SECTIONS = ("agent", "repository", "hooks", "sandbox")
# These describe one repository, so they do not carry over to another `url`.
_OF_ONE_REPOSITORY = ("base", "forge", "api_url", "token")


def matching(settings: Settings, issue: Issue, attempt: int | None) -> tuple[int, ...]:
    """The places of the routes that apply. The first run has no attempt, and the first retry is attempt 1."""
    return tuple(place for place, route in enumerate(settings.routes) if _holds(route.when, issue, attempt or 0))


def routed(settings: Settings, places: Iterable[int]) -> Settings:
    for place in places:
        route = settings.routes[place]
        if route.repository.get("url", settings.repository.url) != settings.repository.url:
            defaults = {name: getattr(RepositorySettings(), name) for name in _OF_ONE_REPOSITORY}
            settings = replace(settings, repository=replace(settings.repository, **defaults))
        sections = {name: replace(getattr(settings, name), **getattr(route, name)) for name in SECTIONS}
        settings = replace(settings, **sections)
    return settings


def variants(settings: Settings) -> list[Settings]:
    """The settings with no route, and with each route alone."""
    return [settings, *(routed(settings, [place]) for place in range(len(settings.routes)))]


def describe(settings: Settings, place: int) -> str:
    """For people. It names hooks and the repository's keys without their values, which may hold a secret."""
    route = settings.routes[place]
    tests = [(key.name, getattr(route.when, key.name)) for key in fields(Condition)]
    when = " and ".join(f"{name} {_listed(value, ' or ')}" for name, value in tests if value) or "always"
    return f"route {place + 1} ({when}) sets {', '.join(_choices(route)) or 'nothing'}"


def _holds(when: Condition, issue: Issue, attempt: int) -> bool:
    return (
        (not when.label or any(normalized(label) in issue.labels for label in when.label))
        and (not when.state or normalized(issue.state) in map(normalized, when.state))
        and (not when.priority or issue.priority in when.priority)
        and attempt >= when.min_attempt
    )


def _choices(route: Route) -> Iterable[str]:
    for section in SECTIONS:
        for name, value in getattr(route, section).items():
            yield f"{section}.{name}" + (f" to {_listed(value, ' ')}" if section in ("agent", "sandbox") else "")


def _listed(value: object, between: str) -> str:
    return between.join(map(str, value)) if isinstance(value, tuple) else str(value)
