"""What a person changes under `attach`, in the workspace of an issue that has an open change."""

from __future__ import annotations

from collections.abc import Callable

from symphony.control.journaling import tell_issue
from symphony.errors import Refused, SymphonyError
from symphony.model.entries.submissions import Submitted
from symphony.model.progress import Stage
from symphony.model.record import Record
from symphony.worker.job_host import JobHost
from symphony.worker.process.context import Context
from symphony.worker.repository.branch import Branch, save_unmerged
from symphony.worker.repository.hand_in import Request, collect, hand_in


class AttachedWork:
    """In review no run would hand it in, and the change would merge without it."""

    def __init__(self, context: Context, job_host: JobHost, report: Callable[[str], None]) -> None:
        assert context.record.change and context.record.change.submission
        self._change = context.record.change
        self._context, self._job_host, self._report = context, job_host, report
        self._branch, self._submission = Branch(context, job_host), context.record.change.submission
        self._evidence = tuple(item.name for item in self._submission.evidence)

    def prepare(self) -> None:
        """As before a run, so that the person's commits go on top of the published branch."""
        if not self._change.is_handed_in:
            return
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
        self._context.refresh()
        if not self._change.is_handed_in:
            return  # it is over, or its agent's next hand-in has the commits
        context, checkout, submission = self._context, self._branch.checkout, self._submission
        record, change = context.record, self._change
        found = collect(context, checkout)
        is_known = found.head in (submission.head, record.branch_seen, *change.heads)
        if (is_known or not (found.commits or found.leaks)) and not (found.uncommitted or found.unfinished):
            if new := [name for name in found.untracked if not any(each.startswith(name) for each in self._evidence)]:
                self._report(f"Untracked files are not part of the change: {', '.join(new[:10])}")
            return
        if checkout.repository.settings.verify:
            self._report("Handing in your work, once repository.verify has passed.")
        kept = (name for name in self._evidence if self._job_host.host.kind(f"{record.workspace}/{name}") != "missing")
        submitted = hand_in(context, checkout, Request(submission.title, submission.summary, tuple(kept)))

        def entry_for(present: Record) -> Submitted:
            if not present.has_open_submission:
                raise Refused("Its change is over.")
            return submitted

        tell_issue(context.setup.state, record.identifier, entry_for)
        context.refresh()
        if change.is_handed_in:
            self._report(f"Your work is handed in, at {found.head[:12]}. It needs its own checks and approval.")
        else:
            self._report("The change was sent back meanwhile. Your commits go with its agent's next `submit`.")

    def save_if_over(self) -> bool:
        """Whether the change has merged or ended meanwhile, so that nothing will hand the work in."""
        context, change = self._context, self._change
        context.refresh()
        if not change.is_over:
            return False
        outcome = "was merged" if change.stage is Stage.MERGED else "has ended"
        news = f"{context.record.identifier} {outcome} while you were attached"
        try:
            if command := save_unmerged(context, self._branch.checkout):
                self._report(f"{news}, and your work is not handed in. It is saved. In any clone, run: {command}")
            else:
                self._report(f"{news}. The workspace holds no other work.")
        except (SymphonyError, OSError) as error:
            where = f"Your work is not handed in, and stays in {context.record.workspace} until it can be saved"
            self._report(f"{news}. {where}. {context.redact(str(error))}")
        return True
