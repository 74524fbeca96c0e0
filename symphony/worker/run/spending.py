"""Prices what an agent reports, and refuses to work under a cap that cannot be counted."""

from __future__ import annotations

from collections.abc import Mapping

from symphony.agents import events
from symphony.agents.base import Agent
from symphony.errors import AgentError, AgentUnavailable
from symphony.issue import normalized
from symphony.model import usage
from symphony.model.caps import Unit
from symphony.model.entries.turns import Rates, Tokens
from symphony.model.enums import Outcome
from symphony.model.record import ThreadTotals
from symphony.text import one_line
from symphony.worker.process.context import Context, Stopped
from symphony.workflow.settings import Settings

MODEL_CHARACTERS = 100
MOST_DOLLARS = 1e9  # a wild figure must not overflow each time the journal is read


class Spending:
    """One run's way from its agent's counts to the journal."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._totals = dict(context.record.baselines)
        self._unpriced_model: str | None = None
        self._began_with_dollar_cap = False

    def admit(self, agent: Agent) -> None:
        """For a thread that has just named its model, and has had no turn in this run."""
        caps, settings = self._context.written_caps(), self._context.settings
        self._began_with_dollar_cap = Unit.USD in caps
        if reason := why_uncountable(caps, agent, settings):
            raise AgentUnavailable(reason, f"{settings.agent.kind}_model")

    def count(self, spent: events.TokensSpent) -> None:
        before = ThreadTotals() if spent.is_total else self._totals.get(spent.counter, ThreadTotals())
        totals = self._totals[spent.counter] = ThreadTotals(
            before.input + spent.input,
            before.output + spent.output,
            before.cached if spent.cached_input is None else (before.cached or 0) + spent.cached_input,
            min(before.usd + (spent.cost_usd or 0), MOST_DOLLARS),
        )
        model = model_name(spent.model)
        if not (rates := rates_of(self._context.settings, model)):
            self._unpriced_model = model
        self._context.note(Tokens(spent.counter, *totals, model, rates))

    def raise_if_uncounted(self) -> None:
        """A run keeps the prices that it began with, but learns of a new cap."""
        context = self._context
        if usage.unpriced(context.record.run.spent) and (cap := context.written_caps().get(Unit.USD)):
            if not self._began_with_dollar_cap:
                raise Stopped(Outcome.SUSPENDED, f"{cap} is new, and this run has no prices for it")
            raise AgentError(_lacks_price(cap, self._unpriced_model), "price_missing")


def model_name(reported: str | None) -> str | None:
    return one_line(reported or "")[:MODEL_CHARACTERS] or None


def rates_of(settings: Settings, model: str | None) -> Rates | None:
    price = settings.prices.get(normalized(model or ""))
    return Rates(price.input, price.cached_input, price.output) if price else None


def why_uncountable(caps: Mapping[Unit, str], agent: Agent, settings: Settings) -> str | None:
    """`caps` are the names of those that somebody wrote. The agent has opened a thread."""
    abilities, model = agent.abilities, model_name(agent.model)
    if caps and not abilities.counts_tokens:
        cap = next(iter(caps.values()))
        return f"{cap} cannot be counted, as {agent.name} reports no tokens. Remove it, or choose another agent.kind."
    if Unit.USD in caps and not abilities.reports_cost and not rates_of(settings, model):
        return _lacks_price(caps[Unit.USD], model)
    return None


def _lacks_price(cap: str, model: str | None) -> str:
    if not model:
        return f"{cap} cannot be counted, as the agent names neither its model nor a cost. Remove it."
    fix = f'Add `"{model}": {{input: …, cached_input: …, output: …}}` to `prices`, in dollars for a million tokens'
    return f"{cap} cannot be counted, as the model {model} has no price. {fix}."
