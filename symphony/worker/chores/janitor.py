"""Bounds what ended issues leave: empties the trash, deletes their agents' threads, and expires their history."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import time

from symphony.agents.base import Agent
from symphony.errors import Refused, SymphonyError
from symphony.journal import durable, fifo
from symphony.journal.layout import ENDED, TRASHED, IssueFolder, linked_keys
from symphony.journal.locks import hold_lock
from symphony.loop import Loop
from symphony.model.entries.workspaces import ThreadsDeleted, Trashing
from symphony.model.usage import DAY_S
from symphony.worker import workspace
from symphony.worker.placement import scratch_agent
from symphony.worker.process import log
from symphony.worker.process.context import Context
from symphony.worker.process.job import Job
from symphony.worker.process.setup import Setup
from symphony.workspaces.trash import is_expired

HISTORY_DAYS = 400
ENDED_KEPT = 100_000


class Janitor:
    """One round of tidying up after ended issues."""

    def __init__(self, setup: Setup, job: Job, loop: Loop) -> None:
        self._setup, self._job, self._loop, self._state = setup, job, loop, setup.state
        self._doorbell = fifo.hold(job.files.doorbell)
        self._cleanup = contextlib.ExitStack()
        self._agents: dict[tuple[str, str], Agent] = {}
        self._failed_hosts: set[str] = set()

    def perform(self) -> None:
        with self._cleanup:
            horizon = time.time() - min(self._setup.settings.workspace.trash_days, 1) * DAY_S
            ended = [files for written_at, files in self._oldest_first(TRASHED) if written_at <= horizon]
            for files in [*ended, *map(self._state.issue, self._job.live_with_trash)]:
                if fifo.drain(self._doorbell):
                    return
                try:
                    self._tend(files)
                except (SymphonyError, OSError) as error:
                    if os.path.isdir(files.path):  # else the issue was reopened meanwhile
                        log.send(self._state, logging.WARNING, f"purge failed, retrying later: {error}", {})
        self._expire_history()

    def _tend(self, files: IssueFolder) -> None:
        lock = hold_lock(files.execution_lock, wait_s=0)
        if lock is None:
            return
        try:
            context = Context(self._setup, self._job._replace(files=files), self._loop)
            context.raise_if_stopped()
            record = context.record
            if self._failed_hosts & {*(item.host for item in record.trash), *(host for host, _ in record.threads)}:
                return
            # Where there is no workspace to purge, the transcript and the threads are still kept for as long.
            is_young = time.time() - record.updated_at < self._setup.settings.workspace.trash_days * DAY_S
            if is_young and not record.trash:
                return
            for host in {item.host for item in record.trash if self._is_due(item)}:
                workspace.follow_moves(context, self._setup.host(host))
            for item in record.trash:
                if self._is_due(item):
                    workspace.purge(context, self._setup.host(item.host), item)
            if record.trash or files == self._state.issue(files.key):
                return
            if not record.workspace:
                self._delete_threads(context)
            for name in (files.transcript, f"{files.transcript}.1", files.live, files.alive, files.doorbell):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(name)
            shutil.rmtree(files.evidence, ignore_errors=True)
            durable.move(files.path, self._state.issue(files.key, ENDED).path)
        finally:
            os.close(lock)

    def _is_due(self, item: Trashing) -> bool:
        return is_expired(item, self._setup.settings.workspace, self._setup.host(item.host))

    def _delete_threads(self, context: Context) -> None:
        threads = context.record.threads
        for host in dict.fromkeys(host for host, _ in threads):
            try:
                for thread in (thread for name, thread in threads if name == host):
                    self._agent(host, context.record.thread_kinds[thread]).delete_thread(thread)
            except (SymphonyError, OSError) as error:
                if not isinstance(error, Refused):
                    self._failed_hosts.add(host)  # one complaint for each host is enough
                raise
            context.write(ThreadsDeleted(host=host))

    def _agent(self, host: str, kind: str) -> Agent:
        if (host, kind) not in self._agents:
            scratch = scratch_agent(self._setup.with_agent(kind), self._setup.host(host), self._loop)
            self._agents[host, kind] = self._cleanup.enter_context(scratch)
        return self._agents[host, kind]

    def _expire_history(self) -> None:
        state, horizon = self._state, time.time() - HISTORY_DAYS * DAY_S
        ended = self._oldest_first(ENDED)
        expired = [files for place, (at, files) in enumerate(ended) if at < horizon or place < len(ended) - ENDED_KEPT]
        for files in expired:
            shutil.rmtree(state.saved(files.key), ignore_errors=True)
            shutil.rmtree(files.path, ignore_errors=True)
        for link in os.scandir(state.names) if expired else ():
            if not any(map(state.find, linked_keys(link.path))):
                os.unlink(link.path)
        for segment in os.scandir(state.history):
            if segment.stat().st_mtime < horizon:
                os.unlink(segment.path)

    def _oldest_first(self, section: str) -> list[tuple[float, IssueFolder]]:
        found = []
        for key in self._state.issue_keys(section):
            files = self._state.issue(key, section)
            with contextlib.suppress(FileNotFoundError):
                found.append((os.stat(files.journal).st_mtime, files))
        return sorted(found, key=lambda pair: pair[0])
