"""The supervisor with an agent that is no process, on a clock that moves only while it waits."""

import contextlib
import time
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from symphony.agents import events
from symphony.agents.base import Abilities, History
from symphony.errors import AgentError, AgentUnavailable
from symphony.model.caps import Unit
from symphony.model.entries.people import Snoozed
from symphony.model.enums import Outcome
from symphony.model.record import Record
from symphony.trackers.base import Tool, ToolResult
from symphony.worker.process.context import Stopped
from symphony.worker.run.answers import APPROVAL_CHARACTERS
from symphony.worker.run.supervisor import Supervisor
from symphony.worker.run.tools import QUESTION_CHARACTERS, Toolbox
from symphony.workflow.settings import Price, Settings

DONE = events.TurnOver("completed")


class World:
    """Stands in for a worker's context. Each spin plays one step: an event, a function, or seconds of silence."""

    def __init__(self):
        self.now, self.steps, self.record, self.settings = 0.0, [], Record(), Settings()
        self.live = self.log = self.tell = self.flush = self.raise_if_stopped = Mock()
        self.tracker = SimpleNamespace(tools=[])
        self.loop = SimpleNamespace(frozen_s=0, spin=lambda _: False, wait=self.wait)
        self.agent = Mock(abilities=Abilities(steers=True, counts_tokens=True), goals=None, model=None)
        self.agent.is_broken.return_value, self.agent.take_question.return_value = False, ""
        self.agent.excused_silence_s.return_value, self.agent.start_thread.return_value = 0, "new"
        self.caps = {}
        self.written_caps = lambda: self.caps
        self.toolbox = Toolbox(self, Mock())
        self.supervisor = Supervisor(self, self.agent, self.toolbox)

    def note(self, entry):
        self.record.fold([entry])

    write = note

    def redact(self, text):
        return text.replace("s3cret", "[redacted]")

    def spent_cap(self):
        return Stopped(Outcome.STOPPED, "cap") if self.record.tokens > 1000 else None

    def spin(self, timeout_s):
        step = self.steps.pop(0) if self.steps else timeout_s
        if isinstance(step, int | float):
            self.now += step
        elif callable(step):
            step()
        else:
            self.agent.on_event(step)

    def wait(self, done, timeout_s):
        deadline = self.now + timeout_s
        while not done() and self.now < deadline:
            self.spin(deadline - self.now)
        return bool(done())

    def play(self, *steps):
        self.steps = list(steps)
        turn = self.supervisor.start_turn("Work.", notes=[], briefed="v1")
        turn.started_at = turn.last_sign_at = self.now
        self.supervisor.finish_turn(turn)


@pytest.fixture
def world(monkeypatch):
    world = World()
    monkeypatch.setattr(time, "monotonic", lambda: world.now)
    return world


@pytest.mark.parametrize(
    "steps, excused_s, code, ended_at",
    [
        ([200, events.Alive()], 0, "stalled", 500),
        ([], 100, "stalled", 400),
        ([200, events.Retrying("refused")], 0, "model_unavailable", 300),
        ([], float("inf"), "turn_timeout", 3600),
    ],
)
def test_silence_ends_a_turn(world, steps, excused_s, code, ended_at):
    world.agent.excused_silence_s.return_value = excused_s
    interrupted_at = []
    world.agent.interrupt = lambda: interrupted_at.append(world.now)
    with pytest.raises(AgentError) as raised:
        world.play(*steps)
    assert (raised.value.code, interrupted_at) == (code, [ended_at])


def test_totals_count_once_and_additions_add_up_to_the_cap(world):
    total, addition = events.TokensSpent("a", 100, 10), events.TokensSpent("b", 400, 50, is_total=False)
    world.play(total, total, addition, DONE)
    assert world.record.tokens == 560
    with pytest.raises(Stopped, match="cap"):
        world.play(addition)
    world.agent.interrupt.assert_called_once()


@pytest.mark.parametrize(
    "steps, is_told",
    [
        ([events.InputTaken("Note.", is_in_thread=True), events.TurnOver("interrupted")], True),
        ([events.InputTaken("Note.", is_in_thread=False), DONE], True),
        ([events.InputTaken("Note.", is_in_thread=False), events.TurnOver("interrupted")], False),
        ([DONE], False),
    ],
)
def test_a_note_stays_until_the_thread_has_it(world, steps, is_told):
    try:
        world.play(lambda: world.record.notes.update({1: "Note."}), *steps)
    except AgentError as error:
        assert error.code == "turn_cancelled"
    world.agent.steer.assert_called_once_with("Note.")
    assert world.record.told == (["Note."] if is_told else [])


@pytest.mark.parametrize("is_in_thread", [True, False])
def test_a_note_that_arrives_after_a_tool_has_ended_the_run_is_still_owed(world, is_in_thread):
    def end_run():
        world.toolbox.end_run("Stop.", Snoozed(60, "CI"))
        world.agent.on_event(events.InputTaken("Note.", is_in_thread))

    world.play(lambda: world.record.notes.update({1: "Note."}), end_run, DONE)
    assert world.record.notes == {1: "Note."}


def test_an_agent_that_cannot_be_steered_is_not(world):
    world.agent.abilities = Abilities(steers=False, counts_tokens=False)
    world.play(lambda: world.record.notes.update({1: "Note."}), DONE)
    assert not world.agent.steer.called and world.record.notes == {1: "Note."}


def test_an_approval_is_no_stall_and_is_declined_when_nobody_answers(world):
    verdicts = []
    world.play(events.Approval("May I?", verdicts.append), 599, 1, DONE)
    assert verdicts == [False]
    assert [request.text for request in world.record.lapsed.values()] == ["May I?"]


def test_an_approval_is_shown_whole_or_not_asked_for(world):
    verdicts, long = [], "x" * 50_000
    hidden = events.Approval(f"{long}\x1b]; rm -rf ~\x07", verdicts.append)
    world.play(events.Approval("x" * (APPROVAL_CHARACTERS + 1), verdicts.append), hidden, DONE)
    (request,) = (world.record.approvals | world.record.lapsed).values()
    assert verdicts[0] is False and request.text == f"{long}\\x1b]; rm -rf ~\\x07"


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_slow_tool_outlasts_every_timeout_but_not_a_stop(world, is_stopped):
    results = []
    world.toolbox.add_slow(Tool("slow", "", {}), lambda _, wait: ToolResult(wait(lambda: world.now >= 5000, 9000), ""))
    call = events.ToolCall("slow", {}, results.append)
    if is_stopped:
        with pytest.raises(Stopped):
            world.play(call, events.TokensSpent("sub-agent", 2000, 0))
    else:
        world.play(call, 5000, DONE)
    assert results == ([] if is_stopped else [ToolResult(True, "")])


@pytest.mark.parametrize(
    "history, thread, briefed",
    [(History.KEPT, "old", "v1"), (History.EMPTY, "old", "outdated"), (History.GONE, "new", None)],
)
def test_a_thread_that_lost_its_history_needs_the_prompt_again(world, history, thread, briefed):
    world.record.thread, world.record.briefed = "old", "v1"
    world.agent.resume_thread.return_value = history
    world.supervisor.open_thread()
    assert (world.record.thread, world.record.briefed) == (thread, briefed)


def test_a_long_question_ends_the_run_with_its_ends_and_no_secret(world):
    world.play(events.Question("First. " + "s3cret" * 5000 + " Shall I?"))
    question = world.record.run.intent.question
    assert len(question) <= QUESTION_CHARACTERS and "s3" not in question
    assert question.startswith("First.") and question.endswith("Shall I?")
    world.agent.interrupt.assert_called_once()


@pytest.mark.parametrize(
    "abilities, model, unit, refusal",
    [
        ({}, "Priced", "usd", None),
        ({}, "other", "usd", "the model other has no price"),
        ({}, "other", "tokens", None),
        ({"reports_cost": True}, None, "usd", None),
        ({"counts_tokens": False}, "priced", "usd", "reports no tokens"),
        ({"counts_tokens": False}, "priced", "tokens", "reports no tokens"),
    ],
)
def test_a_cap_that_cannot_be_counted_is_refused_before_a_turn(world, abilities, model, unit, refusal):
    world.agent.abilities, world.agent.model = Abilities(True, **{"counts_tokens": True} | abilities), model
    world.settings, world.caps = Settings(prices={"priced": Price(1, 1, 1)}), {Unit(unit): "the cap"}
    with pytest.raises(AgentUnavailable, match=refusal) if refusal else contextlib.nullcontext():
        world.supervisor.open_thread()
    assert world.record.run.model == model


@pytest.mark.parametrize("is_new, ending", [(False, AgentError), (True, Stopped)])
def test_unpriced_tokens_end_a_run_under_a_cap_in_dollars(world, is_new, ending):
    world.agent.abilities, cap = Abilities(True, True, reports_cost=True), {Unit.USD: "the cap"}
    world.caps = {} if is_new else cap
    world.supervisor.open_thread()
    world.caps = cap
    world.play(events.TokensSpent("a", 1, 1, False, cost_usd=0.1), DONE)
    with pytest.raises(ending, match="the cap"):
        world.play(events.TokensSpent("a", 1, 1, False, model="other", cost_usd=0))
