"""Routes, prices and the choice of an agent, as far as WORKFLOW.md goes."""

from dataclasses import replace

import pytest

from symphony.errors import WorkflowError
from symphony.model.routing import Traits
from symphony.workflow import routes
from symphony.workflow.settings import Price
from tests.workflow.support import ISSUE

ROUTED = """
repository: {url: "https://example.com/a/b", base: trunk, token: $TOKEN, verify: make}
agent: {model: small, max_turns: 7}
routes:
- {when: {label: [Hard, urgent], state: todo}, agent: {model: large, effort: high}}
- {when: {priority: 1}, repository: {url: "https://example.com/a/web"}}
- {when: {min_attempt: 2}, agent: {model: largest}}
"""


@pytest.mark.parametrize(
    "facts, attempt, model, base",
    [
        ({}, None, "small", "trunk"),
        ({"labels": ("hard",)}, 1, "large", "trunk"),
        ({"labels": ("hard",), "state": "Rework"}, None, "small", "trunk"),
        ({"labels": ("urgent",), "priority": 1}, 2, "largest", None),
    ],
)
def test_each_route_that_matches_overrides_in_order(load, facts, attempt, model, base):
    settings = load(ROUTED).settings
    issue = replace(ISSUE, **{"labels": (), "state": "Todo", "priority": 3} | facts)
    chosen = routes.routed(settings, routes.matching(settings, Traits.of(issue, attempt or 0)))
    assert (chosen.agent.model, chosen.agent.max_turns, chosen.repository.base) == (model, 7, base)
    assert chosen.repository.verify == "make" and bool(chosen.repository.token) == bool(base)


def test_a_route_is_described_without_its_secrets(load):
    settings = load(ROUTED).settings
    assert [routes.describe(settings, place) for place in (0, 1)] == [
        "route 1 (label Hard or urgent and state todo) sets agent.model to large, agent.effort to high",
        "route 2 (priority 1) sets repository.url to https://example.com/a/web",
    ]


def test_a_price_without_cached_input_charges_it_as_input(load):
    prices = load("prices: {Big: {input: 2, output: 12}, small: {input: 1, cached_input: 0, output: 1.5}}")
    assert prices.settings.prices == {"big": Price(2, 12, 2), "small": Price(1, 1.5, 0)}


@pytest.mark.parametrize(
    "text, kind",
    [("claude: {command: claude}", "codex"), ("agent: {kind: Claude-Code}", "claude")],
)
def test_only_agent_kind_chooses_the_agent(load, text, kind):
    assert load(text).settings.agent.kind == kind


def test_an_agent_command_that_starts_codex_is_understood(load):
    assert load("agent: {command: bin/codex -c x=1 app-server}").settings.codex.command == "bin/codex -c x=1 app-server"


@pytest.mark.parametrize(
    "text, message",
    [
        ("agent: {kind: gemini}", "agent.kind must be one of: codex, claude, acp"),
        ("agent: {command: claude -p}", "agent.command is not understood"),
        ("agent: {kind: acp}", "acp.command is missing"),
        ("routes: [{agent: {kind: acp}}]", "acp.command is missing"),
        ("routes: [{when: {labels: a}}]", "routes.0.when.labels is no condition"),
        ("routes: [{when: {label: }}]", "routes.0.when.label is empty"),
        ("routes: [{when: {label: a, state: []}}]", "routes.0.when.state is empty"),
        ("routes: [{when: {label: ' '}}]", "routes.0.when.label is empty"),
        ("routes: [{label: a, agent: {model: b}}]", "routes.0.label is no part of a route"),
        ("routes: [{agent: {max_concurrent_agents: 1}}]", "cannot set max_concurrent_agents"),
        ("prices: {a: {input: 1}}", "prices.a needs input and output"),
        ("agent: {max_usd_per_day: .nan}", "must be an amount of dollars"),
    ],
)
def test_what_would_run_the_wrong_agent_or_spend_uncounted_is_refused(load, text, message):
    with pytest.raises(WorkflowError, match=message):
        load(text)


def test_one_repository_has_one_forge(load):
    with pytest.raises(WorkflowError, match=r"a second repository\.reviewers, in route 1"):
        load("repository: {url: 'https://example.com/a/b'}\nroutes: [{repository: {reviewers: kim}}]")
