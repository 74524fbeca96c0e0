"""The settings for an issue's next run, and for all that follows from its last one."""

from __future__ import annotations

import functools
import itertools
import re
from dataclasses import replace
from typing import NamedTuple

from symphony.issue import short_hash
from symphony.model.routing import Routing, Target, Traits
from symphony.workflow import routes
from symphony.workflow.settings import RepositorySettings, Settings

Places = tuple[int, ...]


class Choice(NamedTuple):
    """What some routes come to together."""

    settings: Settings
    routing: Routing  # with no traits
    is_orphaned: bool = False  # the workflow no longer has the repository, so only its mirror can be used


class Router:
    """Chooses routes under one version of the settings. It works out each combination of them once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._choices: dict[Places, Choice] = {}
        self._kept: dict[tuple[Places, str, Target, str], Choice] = {}

    def choose(self, traits: Traits) -> Choice:
        return self._combine(routes.matching(self._settings, traits))

    def recall(self, routing: Routing | None) -> Choice:
        """Today's settings for the issue as that run found it, with the agent and the repository that the run had."""
        if routing is None:
            return self._combine(())
        key = routes.matching(self._settings, routing.traits), routing.agent, routing.target, routing.chosen_by
        if key not in self._kept:
            choice = self._on_target(key[0], routing)
            self._kept[key] = choice._replace(settings=routes.with_agent(choice.settings, routing.agent))
        return self._kept[key]

    @functools.cached_property
    def common_needs(self) -> frozenset[str]:
        """What every run needs, whichever routes match."""
        each = (self._combine((place,)).routing.needs for place in range(len(self._settings.routes)))
        return frozenset(self._combine(()).routing.needs).intersection(*each)

    def _combine(self, places: Places) -> Choice:
        if places not in self._choices:
            settings = routes.routed(self._settings, places)
            conditions = [settings.routes[place].when for place in places if self._sets_target(place)]
            # A cap that cannot be counted must not hold the issues that have the same model and no such cap.
            caps = bool(routes.written_token_cap(settings, places)), bool(settings.agent.max_usd_per_issue)
            routing = Routing(
                Traits(),
                settings.agent.kind,
                short_hash(settings.agent.model, settings.agent.effort, settings.sandbox, caps),
                routes.target_of(settings),
                short_hash(*conditions) if conditions else "",
                tuple(routes.describe(settings, place) for place in places),
            )
            self._choices[places] = Choice(settings, routing)
        return self._choices[places]

    def _on_target(self, places: Places, routing: Routing) -> Choice:
        matched = self._combine(places)
        if matched.routing.target == routing.target:
            return matched
        rest = [place for place in places if not self._sets_target(place)]
        setters = [place for place in range(len(self._settings.routes)) if self._sets_target(place)]
        for count in range(3):  # one route may give the url, and another the base
            for others in itertools.combinations(setters, count):
                candidate = tuple(sorted([*rest, *others]))
                if routes.target_of(routes.routed(self._settings, candidate)) == routing.target:
                    return self._combine(candidate)
        if _is_edit_of(matched.routing, routing):
            return matched
        choice = self._combine(tuple(rest))
        repository = RepositorySettings(routing.target.url, routing.target.base, forge="none")
        kept = Routing(Traits(), routing.agent, choice.routing.setup, routing.target)
        return Choice(replace(choice.settings, repository=repository), kept, is_orphaned=True)

    def _sets_target(self, place: int) -> bool:
        return bool(self._settings.routes[place].repository.keys() & {"url", "base"})


def _is_edit_of(new: Routing, old: Routing) -> bool:
    """Whether a person has given the same repository another address or base, or turned `repository` on or off."""
    urls = (url.rstrip("/").removesuffix(".git").rstrip("/") for url in (new.target.url, old.target.url) if url)
    names = {re.split(r"[/:]", url)[-1] for url in urls}
    return new.chosen_by == old.chosen_by and len(names) <= 1
