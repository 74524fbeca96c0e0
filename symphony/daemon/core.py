"""The daemon's loop. Each step decides, records and acts; whatever is slow runs elsewhere and reports back."""

from __future__ import annotations

import logging
import math
import os
import signal
import subprocess
import time
from typing import TYPE_CHECKING

from symphony import __version__
from symphony.daemon import logs
from symphony.daemon.comments import CommentSync
from symphony.daemon.configuration import Configuration
from symphony.daemon.logs import log
from symphony.daemon.periodic import PeriodicDuties
from symphony.daemon.poller import Poller
from symphony.daemon.reload.reloader import Reloader
from symphony.daemon.reporting.publisher import Publisher
from symphony.daemon.sharing.membership import Membership
from symphony.daemon.spawner import Spawner
from symphony.daemon.startup.first_poll import FirstPoll
from symphony.daemon.startup.handover import SIGNALS, Handover, own_command
from symphony.daemon.startup.moves import ProjectWatch
from symphony.daemon.store import RETRY_S, Store, clock
from symphony.daemon.unowned_workspaces import UnownedWorkspaces
from symphony.daemon.workers import Workers
from symphony.journal import fifo
from symphony.loop import Loop
from symphony.model.enums import JobKind
from symphony.scheduler import plan as effects
from symphony.scheduler.decide import decide, next_deadline
from symphony.scheduler.state import Mode, State
from symphony.scheduler.state.conditions import Configured, ModeEntered
from symphony.scheduler.state.jobs import DeadlineWaived
from symphony.status.shapes.services import Restart, Services
from symphony.times import clock_time

if TYPE_CHECKING:
    from symphony.daemon.landing.driver import Landing

TRIAL_FLAG = "--trial"
TRIAL_WAIT_S = 60
CHORE_WAIT_S = 4
_DECISIONS_PER_STEP = 100


class Daemon:
    """Joins the scheduler to the journals, the tracker and the workers."""

    def __init__(self, reloader: Reloader, state: State, store: Store, handover: Handover, spawner: Spawner) -> None:
        self._reloader, self._state, self._store, self._spawner = reloader, state, store, spawner
        self._doorbell = handover.doorbell
        self._loop = loop = Loop()
        self._workers = Workers(state, store, loop, spawner)
        self._poller = Poller(state, store, loop, reloader.current.reconciler)
        self._comments = CommentSync(state, store, loop)
        self._unowned = UnownedWorkspaces(state, store, loop)
        self._duties = PeriodicDuties(state, store, self._workers)
        self._membership = Membership(state, loop, store.folder.path, reloader.current.workflow.path)
        self._project = ProjectWatch(reloader.current, store.folder)
        self._publisher = Publisher(store, state, self._about)
        self._poller.after_full_poll = lambda: self._unowned.search(self._configuration)
        self._landing: Landing | None = None
        self._rings = b""
        self._started_at = clock_time(time.time())
        self._restart: Restart | None = None
        if handover.request:
            self._restart = {"request": handover.request, "error": None, "at": time.time()}
        self._announced_unrecorded: set[str] = set()
        self._leaves = False
        self.restart_request: str | None = None
        self.url: str | None = None
        self.logs = store.folder.logs

    @property
    def _configuration(self) -> Configuration:
        return self._reloader.current

    def run(self, start: FirstPoll) -> None:
        loop, state = self._loop, self._state
        loop.on_readable(self._doorbell, self._on_ring)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.on_signal(number, self._on_stop_signal)
        loop.on_signal(signal.SIGUSR1, self._leave)
        loop.on_signal(signal.SIGHUP, lambda: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)  # before the loop has a thread to inherit the block
        self._poller.follow_first(start.answer, start.polled_at)
        workflow, folder = self._configuration.workflow.path, self._store.folder.path
        log(
            logging.INFO,
            f"Symphony {__version__} started",
            workflow=workflow,
            state=folder,
            url=self.url,
            pid=os.getpid(),
        )
        self._workers.adopt()
        self._configuration.report_flaws()
        self._workers.check_prompt()
        exit_at = math.inf
        while not self._leaves:
            due = self._step()
            if state.mode is not Mode.SERVING and JobKind.RUN not in state.jobs.live.values():
                # A chore finishes by itself, so one that waits for a host or a queue need not delay the exit.
                exit_at = min(exit_at, time.monotonic() + CHORE_WAIT_S)
                if not state.jobs.live or time.monotonic() >= exit_at:
                    self._workers.stop_janitor()
                    break
            frozen_s = loop.frozen_s
            loop.spin(max(due - time.monotonic(), 0))
            if loop.frozen_s > frozen_s:
                for key in list(state.jobs.kill_at):
                    state.apply(DeadlineWaived(key))
        if self._landing:
            self._landing.stop()
        self._on_ring()
        self._project.record(self._configuration)  # a local board may have been made since the start
        if not self.restart_request:
            self._publisher.finish(clock())
        log(
            logging.INFO, "restarting" if self.restart_request else "stopped", workers_left=len(state.jobs.live) or None
        )

    def _step(self) -> float:
        """Returns the monotonic time of the next step, unless something happens sooner."""
        self._on_ring()  # an agent journals a write before the tracker shows it
        state, now = self._state, time.monotonic()
        self._project.check(self._configuration)
        if self._reloader.check(now):
            self._project.record(self._configuration)
            state.apply(Configured(self._configuration.scheduling))
            self._poller.use(self._configuration.reconciler)
            self._spawner.configure(self._configuration.workflow, self._configuration.extension)
            self._workers.check_prompt()
        self._membership.follow(now)
        duties_due = self._duties.tick(now, self._configuration)
        decision_due = min(self._decide_until_quiet(), self._membership.tick())
        poll_due = math.inf if state.mode is Mode.STOPPING else self._poller.tick(time.monotonic())
        return min(duties_due, decision_due, poll_due, self._land(), self._publisher.tick(clock()))

    def _land(self) -> float:
        state = self._state
        if not self._landing and (state.config.has_repository or state.index.landing):
            from symphony.daemon.landing.driver import Landing

            self._landing = Landing(state, self._store, self._loop, self._spawner)
        return self._landing.tick(self._configuration) if self._landing else math.inf

    def _decide_until_quiet(self) -> float:
        for _ in range(_DECISIONS_PER_STEP):
            now = clock()
            plan = decide(self._state, now)
            if not plan:
                return next_deadline(self._state, now)
            if not self._carry_out(plan):
                return now.mono + RETRY_S
        return 0

    def _carry_out(self, plan: effects.Plan) -> bool:
        """False if the daemon's own journal cannot be written."""
        self._state.apply(plan)
        if self._landing:
            self._landing.touch(plan.assessments)
        has_ledger = self._store.commit_ledger(plan)
        pending = dict(plan.entries)
        for effect in plan.effects:
            # Issue by issue, so that the first worker is starting while the last dispatch is written.
            key = getattr(effect, "key", "")
            is_recorded = has_ledger and (key not in pending or self._store.append(key, pending.pop(key)))
            self._perform(effect, is_recorded=is_recorded)
        for key, entries in pending.items() if has_ledger else ():
            self._store.append(key, entries)
        return has_ledger

    def _perform(self, effect: effects.Effect, *, is_recorded: bool) -> None:
        """No run starts unless it is on disk. A stop, a chore and a call for help must work on a full disk too."""
        match effect:
            case effects.Launch(key, job) if job != JobKind.RUN or (is_recorded and self._membership.admit(key)):
                self._workers.launch(key, job)
            case effects.Wake(key, stop):
                self._workers.wake(key, stop=stop)
            case effects.Kill(key):
                self._workers.kill(key)
            case effects.Read(ids):
                self._poller.read(ids)
            case effects.SyncComments(key):
                self._comments.sync(key, self._configuration.reconciler)
            case effects.Archive(key):
                self._store.archive(key)
            case effects.Announce(attention):
                if attention.id not in self._announced_unrecorded:
                    self._workers.announce(attention, self._configuration)
                (self._announced_unrecorded.discard if is_recorded else self._announced_unrecorded.add)(attention.id)

    def _on_ring(self) -> None:
        *lines, self._rings = (self._rings + fifo.drain(self._doorbell)).split(b"\n")
        keys = set()
        for line in lines:
            if line.startswith(b"{"):
                logs.relay(line)
            elif line.startswith(b"!"):
                self._on_request(*line[1:].decode(errors="replace").partition(" ")[::2])
            else:
                keys.add(line.decode(errors="replace"))
        for key in keys:
            if key:
                self._store.refresh(key)
            else:
                self._store.refresh_ledger()

    def _on_request(self, request: str, argument: str) -> None:
        if request == "refresh":
            self._poller.refresh()
            if self._landing:
                self._landing.refresh()
        elif request == "stop" or (request == "drain" and self._state.mode is Mode.SERVING):
            self._enter(Mode.STOPPING if request == "stop" else Mode.DRAINING)
        elif request == "wait-for":
            self._state.apply(DeadlineWaived(argument))
        elif request == "restart":
            self._loop.in_thread(self._try_new_daemon, lambda error: self._finish_trial(argument, error))

    def _enter(self, mode: Mode) -> None:
        log(logging.INFO, mode.value, running=len(self._state.index.running))
        self._state.apply(ModeEntered(mode))

    def _on_stop_signal(self) -> None:
        """A second signal does not wait: the workers have been told, and finish stopping by themselves."""
        if self._state.mode is Mode.STOPPING:
            self._decide_until_quiet()
            self._leave()
        else:
            self._enter(Mode.STOPPING)

    def _leave(self) -> None:
        self._leaves = True

    def _try_new_daemon(self) -> str | None:
        """What stops the installed code from starting with the present settings, if anything does."""
        command = [*own_command(), TRIAL_FLAG, self._store.folder.path]
        trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TRIAL_WAIT_S)
        said = trial.stderr.decode(errors="replace").strip()[-2000:]
        return (said or f"It exited with status {trial.returncode}.") if trial.returncode else None

    def _finish_trial(self, request: str, error: str | Exception | None) -> None:
        if self._state.mode is not Mode.SERVING:
            error = f"The daemon is {self._state.mode.value}."
        if error is None:
            self.restart_request, self._leaves = request or "-", True
        else:
            self._restart = {"request": request, "error": logs.without_secrets(str(error)), "at": time.time()}
            log(logging.ERROR, f"restart failed, keeping this daemon: {error}")

    def _about(self) -> Services:
        configuration = self._configuration
        return {
            "daemon": {
                "pid": os.getpid(),
                "mode": self._state.mode.value,
                "version": __version__,
                "url": self.url,
                "logs": self.logs,
                "started_at": self._started_at,
                "workflow": configuration.workflow.path,
                "restart": self._restart,
            },
            "tracker": {"kind": configuration.settings.tracker.kind or "local", **self._poller.health},
        }
