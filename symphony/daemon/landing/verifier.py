"""Has a worker run `verify` on a commit, in the queue's own workspace."""

from __future__ import annotations

import os
import select

from symphony.daemon.spawner import Spawner
from symphony.errors import SymphonyError
from symphony.issue import Issue, short_hash
from symphony.journal import durable, fifo
from symphony.journal.layout import STOP_BYTE, IssueFolder, StateFolder
from symphony.journal.reader import HEADER, JournalReader, encode
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.submissions import BatchVerified
from symphony.model.enums import JobKind
from symphony.model.progress import Verification
from symphony.model.routing import Routing
from symphony.worker.process.job import Job
from symphony.workspaces.git.mirror import Mirror

JOURNAL_BYTES = 256 * 1024


class Verifier:
    """One queue's jobs, one at a time."""

    def __init__(self, folder: StateFolder, spawner: Spawner) -> None:
        self._folder, self._spawner = folder, spawner
        self._files: IssueFolder | None = None

    def run(self, mirror: Mirror, commit: str, issue: Issue, routing: Routing | None) -> Verification:
        """Blocks its thread until the job has ended."""
        name = f"{os.path.basename(mirror.path).removesuffix('.git')}-{short_hash(mirror.base_name)}"
        self._files = files = IssueFolder(f"{self._folder.section('queues')}/{name}")
        durable.make_folder(files.path)
        _await_end(files, stops=True)  # that of an earlier daemon
        _drop_old_results(files)
        reader = JournalReader(files.journal, IssueEntry)
        reader.read()
        job = Job(JobKind.VERIFY, files, issue, commit=commit, queue=name, routing=routing)
        self._spawner.start(job, fifo.hold(files.alive))
        _await_end(files, stops=False)
        results = [entry for entry in reader.read() if isinstance(entry, BatchVerified) and entry.commit == commit]
        if results and results[-1].verify:
            return results[-1].verify
        cause = (results and results[-1].error) or "Its worker died; see the log."
        raise SymphonyError(f"The merge queue cannot run repository.verify. {cause}", "verify_not_run")

    def stop(self) -> None:
        if self._files:
            fifo.ring(self._files.doorbell, STOP_BYTE)


def _await_end(files: IssueFolder, *, stops: bool) -> None:
    if (watched := fifo.watch(files.alive)) is None:
        return
    try:
        waiter = select.poll()
        waiter.register(watched, select.POLLIN)
        while not fifo.has_ended(watched):
            if stops:
                fifo.ring(files.doorbell, STOP_BYTE)
            waiter.poll(1000)
    finally:
        os.close(watched)


def _drop_old_results(files: IssueFolder) -> None:
    """Every job reads the whole journal, of which only the workspace's entries still matter."""
    if os.path.exists(files.journal) and os.path.getsize(files.journal) > JOURNAL_BYTES:
        kept = [entry for entry in JournalReader(files.journal, IssueEntry).read() if type(entry) is not BatchVerified]
        durable.replace_file(files.journal, HEADER + encode(kept))
