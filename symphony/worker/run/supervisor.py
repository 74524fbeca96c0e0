"""One agent with one thread: starts its turns, steers them, and holds them to their timeouts and caps."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Collection

from symphony.agents.base import INTERRUPT_WAIT_S, Agent, History
from symphony.errors import MODEL_UNAVAILABLE, AgentError
from symphony.model.entries.turns import HistoryLost, ThreadOpened, TurnEnded, TurnStarted
from symphony.model.enums import Outcome
from symphony.model.record import ThreadTotals
from symphony.worker.process.context import Context, Stopped
from symphony.worker.run.delivery import Parcel, pack_notes, pack_turn
from symphony.worker.run.observer import Observer, Turn
from symphony.worker.run.spending import model_name
from symphony.worker.run.tools import Toolbox

LAST_CHANCE_S = 0.3
TOKENS_WAIT_S = 1.0
# An agent that has just moved its own issue is usually one sentence from the end of its turn.
HANDOFF_GRACE_S = 3.0
# A model can refuse a history for good.
FRUITLESS_RUNS = 3


class Supervisor:
    """Takes the turns of any kind of agent."""

    def __init__(self, context: Context, agent: Agent, toolbox: Toolbox) -> None:
        self._context, self._settings = context, context.settings.codex  # these timeouts hold for every kind
        self.agent, self.toolbox = agent, toolbox
        self.guards: list[Callable[[], None]] = []  # called at every event of a turn, and raise to end it
        self.allows_handoff = True  # whether a stop by the tracker may be the agent's own doing
        self.observer = Observer(context, agent.name, toolbox)
        self._answers, self._limit = self.observer.answers, agent.abilities.input_characters
        self._steered: set[int] = set()
        self._stopped_at = math.inf
        agent.on_event = self.observer.on_event

    def open_thread(self) -> None:
        """Resumes the recorded thread if the agent has it, and else starts one."""
        context, record, tools = self._context, self._context.record, self.toolbox.offered()
        thread = recorded = record.thread or ""
        history, is_spoilt = History.GONE, record.fruitless_runs >= FRUITLESS_RUNS
        kind = context.settings.agent.kind
        is_foreign = record.thread_kinds.get(recorded, kind) != kind
        if recorded and not is_spoilt and not is_foreign:
            history = self.agent.resume_thread(
                thread, tools, has_spent=record.baselines.get(thread, ThreadTotals()).input > 0
            )
        if history is History.EMPTY:
            context.note(HistoryLost())
        elif history is History.GONE:
            if recorded:
                why = "every run on it fails" if is_spoilt else f"{self.agent.name} no longer has it"
                why = "another kind of agent has it" if is_foreign else why
                context.log(logging.WARNING, f"thread resume failed, starting a new one: {why}")
            thread = self.agent.start_thread(tools)
        model, counts_tokens = model_name(self.agent.model), self.agent.abilities.counts_tokens
        context.write(ThreadOpened(thread, bool(recorded), kind, model, counts_tokens))
        self.observer.spending.admit(self.agent)

    def start_turn(self, text: str, *, notes: Collection[int], briefed: str) -> Turn:
        """The record's `notes` follow the text. `briefed` is the version of the issue that the text tells of."""
        context, observer = self._context, self.observer
        self.raise_if_stopped()
        context.write(TurnStarted(timeout_s=self._settings.turn_timeout_ms / 1000))
        unsent = {number: note for number, note in context.record.notes.items() if number in notes}
        first, *rest = parcels = pack_turn(text, unsent, briefed, self._limit)
        for parcel in parcels:
            context.tell("prompt", parcel.text)
        turn = observer.turn = Turn()
        observer.delivery.send(first)
        self._steered.clear()
        try:
            turn.id = self.agent.start_turn(first.text)
        except (AgentError, Stopped):
            turn.status = turn.status or "interrupted"
            raise
        self._steered.update(notes)
        for parcel in rest:
            self._steer(parcel)
        self._show_start(turn)
        return turn

    def take_goal_turn(self) -> Turn:
        """In place of `start_turn`, for the first of the observer's `goal_turns`."""
        turn = self.observer.goal_turns.popleft()
        self._steered.clear()
        self._context.write(TurnStarted())
        self._show_start(turn)
        return turn

    def _show_start(self, turn: Turn) -> None:
        run = self._context.record.run
        self._context.live.show(session_id=f"{run.thread}-{turn.id}", activity=None, at_once=True)
        self._context.log(logging.INFO, "turn started", turn=run.turns)

    def finish_turn(self, turn: Turn, deadline: float = math.inf) -> None:
        """Returns when the turn has completed or the agent has ended its run, and raises otherwise.

        `deadline` is a monotonic time at which the run stops through no fault.
        """
        try:
            self._follow(turn, deadline)
        finally:
            self._answers.ask_people(self.agent.take_question(is_idle=False))
            self._interrupt(turn)
            self._answers.settle_approvals(decline_all=True)
            status = turn.status or "interrupted"
            self._context.note(TurnEnded(status=status, worked=turn.worked))
            self._context.flush()
            is_closed = self.toolbox.ends_run and status == "interrupted"
            self._context.log(logging.INFO, "turn ended", status="closed_by_tool" if is_closed else status)
        if turn.status == "completed" or self.toolbox.ends_run:
            return
        raise turn.error or AgentError(f"{self.agent.name} interrupted the turn.", "turn_cancelled")

    def ask_what_it_last_said(self) -> bool:
        """For work that is not over. A model that called for attention and then ended its turn is waiting."""
        return self._answers.ask_people(self.agent.take_question(is_idle=True))

    def _follow(self, turn: Turn, deadline: float) -> None:
        timeout_at = turn.started_at + self._settings.turn_timeout_ms / 1000
        while turn.status is None:
            if self.toolbox.ends_run:
                # The thread should have the tool's result before it is put aside.
                self._context.loop.wait(lambda: turn.status or self._answers.results_in_transit <= 0, INTERRUPT_WAIT_S)
                self._context.loop.wait(lambda: turn.status or not self.agent.owes_tokens(), TOKENS_WAIT_S)
                return
            if self.agent.is_broken() and turn.status is None:
                self.agent.raise_if_broken()
            now = time.monotonic()
            grace_ends_at = self._grace_ends_at()
            if now >= grace_ends_at:
                self.raise_if_stopped()
            if now >= deadline:
                raise Stopped(Outcome.SUSPENDED, "the run reached its time limit")
            if now >= timeout_at:
                limit = self._settings.turn_timeout_ms
                raise AgentError(f"The turn ran longer than codex.turn_timeout_ms ({limit}).", "turn_timeout")
            stall_at = self._stall_at(turn)
            if now >= stall_at and not self._context.loop.spin(LAST_CHANCE_S):
                name, limit = self.agent.name, self._settings.stall_timeout_ms
                if turn.retried_at > turn.last_sign_at:
                    raise AgentError(f"{name} could not reach the model for {limit} ms.", MODEL_UNAVAILABLE)
                raise AgentError(f"{name} was silent for longer than codex.stall_timeout_ms ({limit}).", "stalled")
            if self.toolbox.slow_calls:
                self.toolbox.slow_calls.popleft()(self._wait_in_call)
                timeout_at += time.monotonic() - now
                continue
            self._steer_new_notes()
            moments = deadline, timeout_at, stall_at, self._answers.settle_approvals()
            if turn.status is None:
                frozen_s = self._context.loop.frozen_s
                self._context.spin(max(min(*moments, grace_ends_at if grace_ends_at > now else math.inf) - now, 0))
                if lost_s := self._context.loop.frozen_s - frozen_s:
                    timeout_at, turn.last_sign_at = timeout_at + lost_s, time.monotonic()

    def _wait_in_call(self, done: Callable[[], object], timeout_s: float | None) -> bool:
        """The caps hold meanwhile, since sub-agents can go on spending."""

        def is_over() -> object:
            self.raise_if_stopped()
            self.agent.raise_if_broken()
            return done()

        return self._context.wait(is_over, timeout_s)

    def _grace_ends_at(self) -> float:
        if not self.is_stopped_by_tracker():
            return -math.inf
        self._stopped_at = min(self._stopped_at, time.monotonic())  # further calls buy no more time
        return min(self.toolbox.tracker_used_at, self._stopped_at) + HANDOFF_GRACE_S

    def is_stopped_by_tracker(self) -> bool:
        return self.allows_handoff and self._context.record.is_stopped_by_tracker and not self._context.spent_cap()

    def _stall_at(self, turn: Turn) -> float:
        if (limit_s := self._settings.stall_timeout_ms / 1000) <= 0:
            return math.inf
        return max(turn.last_sign_at, self._answers.owed_until) + limit_s + self.agent.excused_silence_s()

    def raise_if_stopped(self) -> None:
        self._context.raise_if_stopped()
        if cap := self._context.spent_cap():
            raise cap
        self.observer.spending.raise_if_uncounted()
        for guard in self.guards:
            guard()

    def _steer_new_notes(self) -> None:
        notes = {number: text for number, text in self._context.record.notes.items() if number not in self._steered}
        self._steered.update(notes)
        for parcel in pack_notes(notes, self._limit):
            self._steer(parcel)

    def _steer(self, parcel: Parcel) -> None:
        if self.agent.abilities.steers:
            self.observer.delivery.send(parcel)
            self.agent.steer(parcel.text)

    def _interrupt(self, turn: Turn) -> None:
        """Waits briefly for the turn's end, which brings its last token counts."""
        agent = self.agent
        if agent.goals and (turn.status is None or self.toolbox.ends_run):
            agent.goals.pause_soon()
        if turn.status is None and not agent.is_broken():
            agent.interrupt()
            self._context.loop.wait(lambda: turn.status or agent.is_broken(), INTERRUPT_WAIT_S)
