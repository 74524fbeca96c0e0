"""One Codex with one thread: starts its turns, steers them, and holds them to their timeouts and caps."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Collection

from symphony.agents.codex import events, failures, startup
from symphony.agents.codex.connection import Connection
from symphony.agents.codex.policy import Policy
from symphony.agents.codex.protocol import Json, Reply, pick
from symphony.errors import RESUME_REFUSED, CodexError
from symphony.model.entries.turns import HistoryLost, ThreadOpened, TurnEnded, TurnStarted
from symphony.model.words import Outcome
from symphony.worker.process.context import Context, Stopped
from symphony.worker.run.answers import Answers
from symphony.worker.run.delivery import Parcel, pack_notes, pack_turn
from symphony.worker.run.observer import Observer, Turn
from symphony.worker.run.questions import Questions
from symphony.worker.run.tools import Toolbox

INTERRUPT_WAIT_S = 2.0
LAST_CHANCE_S = 0.3
# An agent that has just moved its own issue is usually one sentence from the end of its turn.
HANDOFF_GRACE_S = 3.0
# A model can refuse a history for good.
FRUITLESS_RUNS = 3
# Codex's own bounds, by default, for one wait of a model on a background command.
SHORTEST_POLL_MS, LONGEST_POLL_MS = 5000, 300_000


class Agent:
    def __init__(self, context: Context, connection: Connection, policy: Policy, toolbox: Toolbox) -> None:
        self._context, self._settings = context, context.settings.codex
        self.connection, self.policy, self.toolbox = connection, policy, toolbox
        self.observer = Observer(context, Questions(context, toolbox))
        self._answers = Answers(context, connection, self.observer, toolbox)
        self._steered: set[int] = set()
        self._stopped_at = math.inf
        self._poll_ms = min(max(self._settings.stall_timeout_ms, SHORTEST_POLL_MS), LONGEST_POLL_MS)
        connection.on_notification = self.observer.on_notification
        connection.on_request = self._answers.on_request

    def open_thread(self, params: Json) -> None:
        """Resumes the recorded thread if Codex has it, and else starts one."""
        context, wait_s = self._context, startup.startup_wait_s(self._settings)
        if self._settings.stall_timeout_ms > 0:
            config = pick(params, dict, "config") | {"background_terminal_max_timeout": self._poll_ms}
            params = params | {"config": config}
        recorded = self.observer.thread = context.record.thread or ""
        is_spoilt = context.record.fruitless_runs >= FRUITLESS_RUNS
        if not recorded or is_spoilt or not self._resume(recorded, params, wait_s):
            if recorded:
                why = "every run on it fails" if is_spoilt else "Codex no longer has it"
                context.log(logging.WARNING, f"thread resume failed, starting a new one: {why}")
            self.observer.thread = startup.start_thread(self.connection, params, self.toolbox.declarations(), wait_s)
        context.write(ThreadOpened(id=self.observer.thread, replaces=bool(recorded)))

    def _resume(self, thread: str, params: Json, wait_s: float) -> bool:
        """False if Codex no longer has the thread."""
        try:
            if not startup.resume_thread(self.connection, thread, self._present_provider(wait_s) | params, wait_s):
                return False
            if self._context.record.baselines.get(thread, (0, 0))[0] and not self._replays_tokens(wait_s):
                self._context.note(HistoryLost())
        except CodexError as error:
            if error.code == "port_exit":  # a history that crashes Codex would be tried for ever
                error.code = RESUME_REFUSED
            raise
        return True

    def _present_provider(self, wait_s: float) -> Json:
        """A thread keeps its model, even a retired one. Naming a provider makes Codex use today's settings."""
        (reply,) = self.connection.ask({"config/read": {"cwd": self.policy.cwd}}, wait_s)
        config = pick(reply.result, dict, "config")
        return {"modelProvider": pick(config, str, "model_provider") or "openai"} if config else {}

    def _replays_tokens(self, wait_s: float) -> bool:
        """Codex does so after a resume, unless a power cut took the thread's history, and the prompt with it."""
        if not self.observer.has_tokens:
            self.connection.ask({"thread/read": {"threadId": self.observer.thread}}, wait_s)
        return self._context.wait(lambda: self.observer.has_tokens, LAST_CHANCE_S)

    def start_turn(self, text: str, *, notes: Collection[int], briefed: str) -> None:
        """The record's `notes` follow the text. `briefed` is the version of the issue that the text tells of."""
        context, observer = self._context, self.observer
        self.raise_if_stopped()
        context.write(TurnStarted(timeout_s=self._settings.turn_timeout_ms / 1000))
        unsent = {number: note for number, note in context.record.notes.items() if number in notes}
        first, *rest = parcels = pack_turn(text, unsent, briefed)
        for parcel in parcels:
            context.tell("prompt", parcel.text)
        turn = observer.turn = Turn()
        observer.delivery.send(first)
        self._steered.clear()
        params = {"threadId": observer.thread, "input": _input(first.text), **self.policy.turn_params()}
        try:
            result = self.connection.call("turn/start", params, self._settings.read_timeout_ms / 1000)
        except (CodexError, Stopped):
            turn.status = turn.status or "interrupted"
            raise
        turn.id = pick(result, str, "turn", "id")
        self._steered.update(notes)
        for parcel in rest:
            self._steer(turn, parcel)
        context.live.show(session_id=f"{observer.thread}-{turn.id}", activity=None, at_once=True)
        context.log(logging.INFO, "turn started", turn=context.record.run.turns)

    def finish_turn(self, deadline: float = math.inf, turn: Turn | None = None) -> None:
        """Returns when the turn has completed or the agent has ended its run, and raises otherwise.

        `deadline` is a monotonic time at which the run stops through no fault. `turn` is the latest by default.
        """
        turn = turn or self.observer.turn
        try:
            self._follow(turn, deadline)
        finally:
            self.observer.questions.ask_gathered()
            self.interrupt(turn)
            self._answers.settle_approvals(decline_all=True)
            status = turn.status or "interrupted"
            self._context.note(TurnEnded(status=status, worked=turn.worked))
            self._context.flush()
            self._context.log(logging.INFO, "turn ended", status=status)
        if turn.status == "completed" or self.toolbox.ends_run:
            return
        if turn.status == "interrupted":
            raise CodexError("Codex interrupted the turn.", "turn_cancelled")
        raise failures.turn_failure(turn.error)

    def ask_what_it_last_said(self) -> bool:
        """For work that is not over. A model that called for attention and then ended its turn is waiting."""
        return self.observer.questions.ask_statements()

    def _follow(self, turn: Turn, deadline: float) -> None:
        timeout_at = turn.started_at + self._settings.turn_timeout_ms / 1000
        while turn.status is None:
            if self.toolbox.ends_run:
                # The thread should have the tool's result before it is put aside.
                self._context.loop.wait(lambda: turn.status or self._has_all_results(), INTERRUPT_WAIT_S)
                return
            if self.connection.is_broken() and turn.status is None:
                self.connection.raise_if_broken()
            now = time.monotonic()
            grace_ends_at = self._grace_ends_at()
            if now >= grace_ends_at:
                self.raise_if_stopped()
            if now >= deadline:
                raise Stopped(Outcome.SUSPENDED, "the run reached its time limit")
            if now >= timeout_at:
                limit = self._settings.turn_timeout_ms
                raise CodexError(f"The turn ran longer than codex.turn_timeout_ms ({limit}).", "turn_timeout")
            stall_at = self._stall_at(turn)
            if now >= stall_at and not self._context.loop.spin(LAST_CHANCE_S):
                limit = self._settings.stall_timeout_ms
                if turn.retried_at > turn.last_sign_at:
                    raise CodexError(f"Codex could not reach the model for {limit} ms.", events.MODEL_UNAVAILABLE)
                raise CodexError(f"Codex was silent for longer than codex.stall_timeout_ms ({limit}).", "stalled")
            self._steer_new_notes(turn)
            moments = deadline, timeout_at, stall_at, self._answers.settle_approvals()
            if turn.status is None:
                frozen_s = self._context.loop.frozen_s
                self._context.spin(max(min(*moments, grace_ends_at if grace_ends_at > now else math.inf) - now, 0))
                if lost_s := self._context.loop.frozen_s - frozen_s:
                    timeout_at, turn.last_sign_at = timeout_at + lost_s, time.monotonic()

    def _has_all_results(self) -> bool:
        return self.observer.tool_calls_ended >= self._answers.calls_answered

    def _grace_ends_at(self) -> float:
        if not self.is_stopped_by_tracker():
            return -math.inf
        self._stopped_at = min(self._stopped_at, time.monotonic())  # further calls buy no more time
        return min(self.toolbox.tracker_used_at, self._stopped_at) + HANDOFF_GRACE_S

    def is_stopped_by_tracker(self) -> bool:
        record = self._context.record
        is_stopped = record.run.stop is not None and record.run.stop_outcome == Outcome.STOPPED
        return is_stopped and not record.paused and not self._context.spent_cap()

    def _stall_at(self, turn: Turn) -> float:
        if self._settings.stall_timeout_ms <= 0 or turn.quiet_items or self._answers.is_owed:
            return math.inf
        # Nothing shows that a model is polling a background command until the poll returns.
        poll_ms = self._poll_ms if self.observer.background_commands else 0
        return turn.last_sign_at + (self._settings.stall_timeout_ms + poll_ms) / 1000

    def raise_if_stopped(self) -> None:
        self._context.raise_if_stopped()
        if cap := self._context.spent_cap():
            raise cap

    def _steer_new_notes(self, turn: Turn) -> None:
        notes = {number: text for number, text in self._context.record.notes.items() if number not in self._steered}
        self._steered.update(notes)
        for parcel in pack_notes(notes):
            self._steer(turn, parcel)

    def _steer(self, turn: Turn, parcel: Parcel) -> None:
        def on_reply(reply: Reply) -> None:
            parcel.is_accepted = not reply.error

        self.observer.delivery.send(parcel)
        params = {"threadId": self.observer.thread, "expectedTurnId": turn.id, "input": _input(parcel.text)}
        self.connection.send("turn/steer", params, on_reply)

    def interrupt(self, turn: Turn) -> None:
        """Waits briefly for the turn's end, which brings its last token counts."""
        if turn.status is None and not self.connection.is_broken():
            self.connection.send("turn/interrupt", {"threadId": self.observer.thread, "turnId": turn.id})
            self._context.loop.wait(lambda: turn.status or self.connection.is_broken(), INTERRUPT_WAIT_S)

    def close(self) -> None:
        """Sub-agents are interrupted first, since that brings their last token counts."""
        turns, connection = self.observer.sub_agent_turns, self.connection
        for thread, turn in list(turns.items()):
            connection.send("turn/interrupt", {"threadId": thread, "turnId": turn})
        self._context.loop.wait(lambda: not turns or connection.is_broken(), INTERRUPT_WAIT_S)
        connection.close()


def _input(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]
