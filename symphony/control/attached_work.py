"""What a person changes under `attach`, in the workspace of an issue that is in review."""

from __future__ import annotations

from collections.abc import Callable

from symphony.errors import SymphonyError
from symphony.worker.job_host import JobHost
from symphony.worker.process.context import Context
from symphony.worker.repository.branch import Branch
from symphony.worker.repository.hand_in import Request, collect, hand_in


class AttachedWork:
    """No run would hand it in, and the change would merge without it."""

    def __init__(self, context: Context, job_host: JobHost, report: Callable[[str], None]) -> None:
        assert context.record.change and context.record.change.submission
        self._context, self._job_host, self._report = context, job_host, report
        self._branch, self._submission = Branch(context, job_host), context.record.change.submission
        self._evidence = tuple(item.name for item in self._submission.evidence)

    def prepare(self) -> None:
        """As before a run, so that the person's commits go on top of the published branch."""
        try:
            self._branch.catch_up()
            if self._branch.is_behind:
                self._report(f"The workspace is behind its branch. Run `git merge origin/{self._submission.branch}`.")
        except SymphonyError as error:
            self._report(f"The workspace may be behind its branch. {self._context.redact(str(error))}")
        finally:
            self._job_host.dismiss_agent()

    def hand_in(self) -> None:
        """With the agent's title and summary. Raises if there is work that cannot be handed in."""
        context, checkout, submission = self._context, self._branch.checkout, self._submission
        context.refresh()
        record, change = context.record, context.record.change
        if not (change and change.is_handed_in):
            return  # it was sent back, or has ended
        found = collect(context, checkout)
        is_known = found.head in (submission.head, record.branch_seen, *change.heads)
        if (is_known or not (found.commits or found.leaks)) and not (found.uncommitted or found.unfinished):
            if new := [name for name in found.untracked if not any(each.startswith(name) for each in self._evidence)]:
                self._report(f"Untracked files are not part of the change: {', '.join(new[:10])}")
            return
        if checkout.repository.settings.verify:
            self._report("Handing in your work, once repository.verify has passed.")
        kept = (name for name in self._evidence if self._job_host.host.kind(f"{record.workspace}/{name}") != "missing")
        context.write(hand_in(context, checkout, Request(submission.title, submission.summary, tuple(kept))))
        context.refresh()
        if record.change and record.change.is_handed_in:
            self._report(f"Your work is handed in, at {found.head[:12]}. It needs its own checks and approval.")
        else:
            self._report("The change was sent back meanwhile. Your commits go with its agent's next `submit`.")
