import pytest

from symphony.cli.route_check import route_findings
from symphony.errors import WorkflowError

ACP = "acp: {command: agent}\n"


@pytest.mark.parametrize(
    "text, key",
    [
        ("agent: {kind: acp, max_tokens_per_issue: 50000000}", "agent.max_tokens_per_issue"),
        ("agent: {max_usd_per_day: 5}\nroutes: [{agent: {kind: acp}}]", ": agent.max_usd_per_day"),
        ("agent: {kind: acp}\nroutes: [{agent: {max_usd_per_issue: 1}}]", "routes.0.agent.max_usd_per_issue"),
    ],
)
def test_a_written_cap_is_refused_for_an_agent_that_counts_nothing(load, text, key):
    with pytest.raises(WorkflowError, match=f"{key} cannot be counted"):
        load(ACP + text)


def test_such_an_agent_runs_under_the_defaults_or_a_route_that_lifts_the_cap(load):
    assert load(ACP + "agent: {kind: acp}").settings.agent.max_tokens_per_issue
    route = "routes: [{agent: {kind: acp, max_usd_per_issue: 0}}]"
    assert load(ACP + f"agent: {{max_usd_per_issue: 5}}\n{route}").settings.agent.max_usd_per_issue == 5


@pytest.mark.parametrize("cap", ["max_tokens_per_issue", "max_usd_per_issue"])
@pytest.mark.parametrize(
    "routes, warns",
    [
        ("{when: {label: a}, agent: {kind: acp}}, {when: {label: b}, agent: {kind: codex, CAP: 9}}", False),
        ("{when: {label: a}, agent: {kind: acp}}, {when: {label: b}, agent: {CAP: 9}}", True),
        ("{when: {state: A}, agent: {CAP: 9}}, {when: {state: [a, b]}, agent: {kind: acp}}", True),
        ("{when: {state: a}, agent: {CAP: 9}}, {when: {state: b}, agent: {kind: acp}}", False),
        ("{when: {label: a}, agent: {CAP: 9}}, {when: {label: b}, agent: {kind: acp, CAP: 0}}", False),
    ],
)
def test_check_warns_of_two_routes_that_together_give_it_a_cap(load, cap, routes, warns):
    settings = load(f"{ACP}routes: [{routes.replace('CAP', cap)}]").settings
    assert any(cap in each.message for each in route_findings(settings) if each.level == "warning") == warns
