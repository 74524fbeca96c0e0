"""A list of sections that override others needs nothing but its declaration."""

from dataclasses import dataclass, field
from typing import Annotated

import pytest

from symphony.errors import WorkflowError
from symphony.workflow import rules
from symphony.workflow.front_matter import parse_yaml
from symphony.workflow.keys import Key
from symphony.workflow.settings import AgentSettings, SandboxSettings


@dataclass(frozen=True)
class Route:
    label: Annotated[str, rules.TEXT] = ""
    agent: Annotated[dict, rules.overrides(AgentSettings)] = field(default_factory=dict)
    sandbox: Annotated[dict, rules.overrides(SandboxSettings)] = field(default_factory=dict)


@dataclass(frozen=True)
class Routed:
    routes: tuple[Route, ...] = ()


def read(text):
    top = Key("/project/f", parse_yaml(text, "/project/f"))
    return top.read(Routed, top.document.fields).routes, top.notes


def test_an_override_holds_only_what_is_written():
    routes, notes = read("routes:\n- {label: a, sandbox: {writable: out}}\n- agent: {Max_Turns: '2', max_run: 1}")
    assert routes == (Route("a", sandbox={"writable": ("/project/out",)}), Route(agent={"max_turns": 2}))
    assert notes == {(3, "the unknown key 'routes.1.agent.max_run' is ignored. Did you mean routes.1.agent.max_runs?")}


@pytest.mark.parametrize(
    "text, message",
    [
        ("routes: {label: a}", "f:1: routes must be a list"),
        ("routes:\n- {}\n- a", "f:3: routes.1 must be a map"),
        ("routes:\n- agent:\n    max_turns: 0", "f:3: routes.0.agent.max_turns must be a whole number of 1 or more"),
    ],
)
def test_a_fault_in_a_list_is_named_with_its_line(text, message):
    with pytest.raises(WorkflowError, match=message):
        read(text)
