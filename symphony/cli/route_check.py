"""The part of `symphonyctl check` that is about `routes`. Each route's agent and repository are tried alone."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from symphony.errors import SymphonyError
from symphony.forges.repository import open_repository
from symphony.trackers.base import Finding, Tracker
from symphony.workflow import routes
from symphony.workflow.settings import RepositorySettings, Settings, Workflow


def route_findings(settings: Settings) -> Iterator[Finding]:
    for place, route in enumerate(settings.routes):
        words, agent = routes.describe(settings, place), settings.agent
        yield Finding("ok", "routes", f"{words[0].upper()}{words[1:]}.")
        if route.agent.get("kind", agent.kind) != agent.kind and agent.model and "model" not in route.agent:
            problem = f"Route {place + 1} changes the agent and keeps agent.model, {agent.model}. Give it its own."
            yield Finding("warning", "routes", problem)
    yield from _uncountable_together(settings)


def _uncountable_together(settings: Settings) -> Iterator[Finding]:
    """The file is good, since no issue need match both routes."""
    for places in itertools.combinations(range(len(settings.routes)), 2):
        agent = routes.routed(settings, places).agent
        cap = "agent.max_usd_per_issue" if agent.max_usd_per_issue else routes.written_token_cap(settings, places)
        if agent.kind == "acp" and cap and routes.can_both_match(*(settings.routes[place].when for place in places)):
            problem = (
                f"An issue that matches routes {places[0] + 1} and {places[1] + 1} would be held: {cap} cannot be "
                "counted for an agent of kind acp. Put the route for acp last, and set that cap to 0 in it."
            )
            yield Finding("warning", "routes", problem)


def distinct(settings: Settings, part: Callable[[Settings], object]) -> Iterator[tuple[int, Settings]]:
    """The settings of the first route that has each version of the part, with its number. 0 is no route."""
    seen: list[object] = []
    for number, each in enumerate(routes.variants(settings)):
        if part(each) not in seen:
            seen.append(part(each))
            yield number, each


def about(route: int, findings: Iterable[Finding]) -> Iterator[Finding]:
    for finding in findings:
        yield replace(finding, subject=f"{finding.subject} of route {route}") if route else finding


def opening_errors(workflow: Workflow, tracker: Tracker) -> Iterator[Finding]:
    for route, settings in distinct(workflow.settings, lambda each: each.repository):
        try:
            open_repository(settings, workflow.folder, tracker)
        except SymphonyError as error:
            yield from about(route, [Finding("error", "repository", str(error))])


def without_repositories(settings: Settings) -> Settings:
    bare = tuple(replace(route, repository={}) for route in settings.routes)
    return replace(settings, repository=RepositorySettings(), routes=bare)
