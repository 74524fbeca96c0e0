"""Which routes match an issue, and the settings that they give it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import fields, replace

from symphony.issue import normalized
from symphony.model.routing import Target, Traits
from symphony.workflow.settings import RepositorySettings, Route, RouteCondition, Settings

SECTIONS = ("agent", "repository", "hooks", "sandbox")
# These describe one repository, so they do not carry over to another `url`.
_OF_ONE_REPOSITORY = ("base", "forge", "api_url", "token")
_NOT_SHOWN = ("api_url", "token", "verify")
_LOGIN_IN_URL = re.compile(r"^(https?://)[^/]*@", re.I)


def matching(settings: Settings, traits: Traits) -> tuple[int, ...]:
    """The places of the routes that apply."""
    return tuple(place for place, route in enumerate(settings.routes) if _holds(route.when, traits))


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


def with_agent(settings: Settings, kind: str) -> Settings:
    """For what an earlier run left with that kind of agent. Another kind's model would mean nothing to it."""
    if kind == settings.agent.kind:
        return settings
    return replace(settings, agent=replace(settings.agent, kind=kind, model=None, effort=None))


def written_token_cap(settings: Settings, places: Iterable[int]) -> str | None:
    """The name of the token cap that these routes leave in force, if one of them wrote it."""
    name = "max_tokens_per_issue"
    last = max((place for place in places if name in settings.routes[place].agent), default=None)
    return f"agent.{name} of route {last + 1}" if last is not None and settings.routes[last].agent[name] else None


def can_both_match(one: RouteCondition, other: RouteCondition) -> bool:
    """An issue has any number of labels, but one state and one priority."""
    states = [set(map(normalized, each.state)) for each in (one, other)]
    priorities = [set(each.priority) for each in (one, other)]
    return (not all(states) or bool(states[0] & states[1])) and (
        not all(priorities) or bool(priorities[0] & priorities[1])
    )


def target_of(settings: Settings) -> Target:
    own = settings.repository
    return Target(_without_login(own.url), own.base) if own.url else Target()


def describe(settings: Settings, place: int) -> str:
    """For people. It names scripts and tokens without their values, which may hold a secret."""
    route = settings.routes[place]
    tests = [(key.name, getattr(route.when, key.name)) for key in fields(RouteCondition)]
    when = " and ".join(f"{name} {_listed(value, ' or ')}" for name, value in tests if value) or "always"
    return f"route {place + 1} ({when}) sets {', '.join(_choices(route)) or 'nothing'}"


def _holds(when: RouteCondition, traits: Traits) -> bool:
    return (
        (not when.label or any(normalized(label) in traits.labels for label in when.label))
        and (not when.state or traits.state in map(normalized, when.state))
        and (not when.priority or traits.priority in when.priority)
        and traits.attempt >= when.min_attempt
    )


def _choices(route: Route) -> Iterable[str]:
    for section in SECTIONS:
        for name, value in getattr(route, section).items():
            is_shown = section != "hooks" and name not in _NOT_SHOWN
            yield f"{section}.{name}" + (f" to {_without_login(_listed(value, ' '))}" if is_shown else "")


def _without_login(url: str) -> str:
    return _LOGIN_IN_URL.sub(r"\1", url)


def _listed(value: object, between: str) -> str:
    return between.join(map(str, value)) if isinstance(value, tuple) else str(value)
