import pytest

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
