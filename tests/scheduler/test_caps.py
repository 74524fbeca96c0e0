"""Both units of a cap behave alike, and the shared limits have their say."""

import pytest

from symphony.model.entries.ledger import DispatchResumed
from symphony.model.usage import DAY_S
from symphony.scheduler.limits import slots
from symphony.scheduler.state import Trouble
from symphony.scheduler.state.conditions import TroubleChecked
from symphony.scheduler.state.journals import LedgerRead
from symphony.scheduler.state.shared import AccountsChecked, Shared, SharedChecked
from symphony.workflow.limits import SharedLimits
from tests.scheduler.test_decisions import Bench


def spend(bench, total):
    """A token costs a dollar. Returns why the run is stopped."""
    bench.note("a", "tokens", thread="t", input=total, output=0, rates=[1e6, 0, 0])
    bench.tick()
    return bench.state.records["a"].run.stop


def running(**agent):
    bench = Bench(**agent)
    bench.add("a")
    assert bench.tick() == ["a"]
    return bench


@pytest.mark.parametrize("unit", ["tokens", "usd"])
@pytest.mark.parametrize("span", ["issue", "day"])
def test_a_cap_stops_the_run_names_itself_and_is_granted_again(unit, span):
    bench = running(**{(setting := f"max_{unit}_per_{span}"): 10})
    assert not spend(bench, 9) and spend(bench, 12)
    assert bench.end("a", "stopped") == [] and f"agent.{setting}" in bench.reason("a")
    assert ("$1" in bench.reason("a")) == (unit == "usd")
    if span == "issue":
        bench.note("a", "resumed")
    else:
        bench.state.apply(LedgerRead([DispatchResumed()]))
    assert bench.tick() == ["a"] and not spend(bench, 21) and spend(bench, 22)
    assert bench.end("a", "stopped") == [] and bench.tick(DAY_S) == (["a"] if span == "day" else [])


@pytest.mark.parametrize("span", ["issue", "day"])
def test_a_resume_grants_only_the_cap_that_was_reached(span):
    bench = running(**{f"max_tokens_per_{span}": 10, f"max_usd_per_{span}": 15})
    for total, unit in ((10, "tokens"), (15, "usd"), (20, "tokens")):
        assert not spend(bench, total - 1) and spend(bench, total)
        assert bench.end("a", "stopped") == [] and f"max_{unit}_per" in bench.reason("a")
        bench.note("a", "resumed")
        bench.state.apply(LedgerRead([DispatchResumed()]))
        assert bench.tick() == ["a"]


def test_each_run_uses_up_a_shared_slot_and_a_shared_cap_stops_it():
    bench, limits = Bench(max_concurrent_agents=2), SharedLimits(3)
    for name in "abc":
        bench.add(name)
    bench.state.apply(SharedChecked(Shared("limits.yaml", limits, spare=1)))
    bench.state.apply(AccountsChecked({"codex": "It is used up."}))
    assert bench.tick() == [] and "It is used up." in bench.reason("a") and slots.demand(bench.state, bench.now) == 0
    bench.state.apply(AccountsChecked({"claude": "It is used up."}))
    assert slots.demand(bench.state, bench.now) == 2 and bench.tick() == ["a"]
    assert "max_concurrent_agents in limits.yaml" in bench.reason("b")
    bench.state.apply(TroubleChecked(Trouble.SHARED_CAP, "All is spent."))
    bench.tick()
    assert bench.state.records["a"].run.stop_outcome == "suspended" and "All is spent." in bench.reason("b")
