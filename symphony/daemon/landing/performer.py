"""The steps that need git or the forge. Each runs in a thread."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass, replace

from symphony.daemon.landing.failures import MERGE_REFUSED, NotYet
from symphony.daemon.landing.positions import has_landed
from symphony.daemon.landing.verifier import Verifier
from symphony.errors import SymphonyError, TrackerError
from symphony.forges.base import Forge
from symphony.forges.repository import Repository
from symphony.http.client import Unavailable
from symphony.issue import Issue
from symphony.landing import steps, waking
from symphony.landing.facts import StepResult, Trial
from symphony.model.change import Merged, MergeRefused, Obstacle, PullRequest, PullState, Rerun
from symphony.model.entries.landing import (
    ChangeEnded,
    HeadMoved,
    Landed,
    Published,
    Tidied,
)
from symphony.model.progress import Verification
from symphony.model.routing import Routing
from symphony.trackers.base import Tracker
from symphony.workspaces.git import diffs, merges, publishing
from symphony.workspaces.git.errors import BranchMoved, PushRefused
from symphony.workspaces.git.mirror import Mirror


@dataclass(frozen=True)
class Performer:
    """Holds one version of the settings for as long as a step takes."""

    repository: Repository
    forge: Forge | None
    tracker: Tracker
    verifier: Verifier

    @property
    def _mirror(self) -> Mirror:
        return self.repository.mirror

    @property
    def _forge(self) -> Forge:
        assert self.forge
        return self.forge

    def perform(self, step: steps.Step, issue: Issue | None, routing: Routing | None) -> StepResult:
        match step:
            case steps.Publish() if issue:
                return self._publish(step, issue)
            case steps.MergeBaseIn():
                return self._merge_base_in(step)
            case steps.Repeat():
                return self._repeat(step)
            case steps.ReadLogs():
                return self._read_logs(step)
            case steps.Merge():
                return self._merge(step)
            case steps.Dequeue():
                self._forge.dequeue(step.pull_request)
                if (pull := self._forge.read(step.pull_request)).queued:
                    raise NotYet("the forge has yet to take it out of its merge queue")
                return StepResult(pull=pull)
            case steps.Close():
                return self._close(step)
            case steps.Tidy():
                return self._tidy(step)
            case steps.Verify() if issue:
                return self._verify(step, issue, routing)
            case steps.Land():
                return self._land(step)
        raise NotImplementedError(step)

    def _publish(self, step: steps.Publish, issue: Issue) -> StepResult:
        try:
            publishing.push(self._mirror, step.branch, step.head, step.seen)
        except BranchMoved as error:
            if step.was_overtaken:
                raise
            return StepResult({step.key: [waking.for_push(step.head, str(error))]})
        if not self.forge:
            return StepResult({step.key: [Published(step.submission, step.head)]})
        pull = self._open_pull_request(step, issue)
        return StepResult(
            {step.key: [Published(step.submission, step.head, pull.number, pull.url, self.forge.scope)]}, pull
        )

    def _open_pull_request(self, step: steps.Publish, issue: Issue) -> PullRequest:
        assert self.repository.location
        # The link comes first, since a long description is cut at its end.
        body = f"{self.tracker.link_words(issue, self.repository.location)}\n\n{step.body}"
        content = step.branch, self._mirror.base_name, step.title, body
        pull = self._forge.publish(*content, number=step.pull_request, after=step.after)
        if pull.state is PullState.MERGED and not has_landed(self._mirror, step.head, self._mirror.fetch().base):
            return self._forge.publish(*content, after=pull.number)  # a person merged while the agent was at work
        return pull

    def _merge_base_in(self, step: steps.MergeBaseIn) -> StepResult:
        commit = merges.merge_base_into(self._mirror, step.head, self.repository.identity)
        if commit is None or commit == step.head:
            raise NotYet("the base has moved again")
        try:
            publishing.push(self._mirror, step.branch, commit, step.head)
        except BranchMoved as error:
            raise NotYet("somebody has just pushed to its branch") from error
        return StepResult({step.key: [HeadMoved(commit, only_merges_base=True, size=diffs.size(self._mirror, commit))]})

    def _repeat(self, step: steps.Repeat) -> StepResult:
        answer = self._forge.rerun(step.check)
        if answer is Rerun.LATER:
            raise NotYet("a check has failed, and runs again once the other jobs have ended", is_open_ended=True)
        return StepResult(reruns={step.check.id: answer is Rerun.STARTED})

    def _read_logs(self, step: steps.ReadLogs) -> StepResult:
        logs = dict.fromkeys((check.id for check in step.checks), "")
        for check in step.checks:
            with contextlib.suppress(TrackerError):  # the agent is better woken without the log than not at all
                logs[check.id] = self._forge.log(check)
        return StepResult(logs=logs)

    def _merge(self, step: steps.Merge) -> StepResult:
        forge, number, head = self._forge, step.pull.number, step.pull.head
        pull, checks = forge.read(number), forge.checks(head, number)
        base = step.base and self._mirror.poll().base
        if (replace(pull, head=head), checks, base) != (step.pull, step.checks, step.base):
            return StepResult(pull=pull, checks={head: checks}, base=base)
        try:
            answer = forge.merge(number, head, step.method)
        except Unavailable:
            time.sleep(forge.merge_lasts_s)  # it may have arrived, and no other merge starts while this step lasts
            raise
        if isinstance(answer, MergeRefused):
            if answer.obstacle is Obstacle.PROTECTED:
                raise SymphonyError(answer.message, MERGE_REFUSED)
            raise NotYet(answer.message)
        if isinstance(answer, Merged):
            return StepResult({step.key: [Landed(answer.head, answer.commit)]}, base=self._mirror.poll().base)
        pull = forge.read(number)
        if pull == step.pull:
            raise NotYet("the forge is taking it into its merge queue")
        return StepResult(pull=pull)

    def _close(self, step: steps.Close) -> StepResult:
        if step.pull_request:
            self._forge.close(step.pull_request)
            if (pull := self._forge.read(step.pull_request)).state is PullState.MERGED:
                return StepResult({step.key: [Landed(pull.head, pull.merge_commit)]})
        is_merged = step.head and has_landed(self._mirror, step.head, self._mirror.poll().base)
        return StepResult({step.key: [Landed(step.head) if is_merged else ChangeEnded()]})

    def _tidy(self, step: steps.Tidy) -> StepResult:
        if step.pull_request and self._forge.read(step.pull_request).state is PullState.OPEN:
            if 0 < step.may_close_at - time.time() <= self._forge.merge_lasts_s:
                raise NotYet("the forge has yet to mark its pull request as merged")
            self._forge.close(step.pull_request)
        is_deleted = False
        with contextlib.suppress(PushRefused):  # a rule may keep branches
            is_deleted = bool(step.head and publishing.delete_branch(self._mirror, step.branch, step.head))
        return StepResult({step.key: [Tidied(kept=not is_deleted)]})

    def _verify(self, step: steps.Verify, issue: Issue, routing: Routing | None) -> StepResult:
        batch = merges.build_batch(self._mirror, step.messages, step.method, self.repository.identity)
        if batch.base != step.base:
            return StepResult(base=batch.base)
        if step.messages and not batch.steps:
            raise NotYet("it no longer merges cleanly")
        result = (
            self.verifier.run(self._mirror, batch.tip, issue, routing) if step.command else Verification(passed=True)
        )
        heads, commits = tuple(head for head, _ in batch.steps), tuple(commit for _, commit in batch.steps)
        return StepResult(trial=Trial(batch.base, heads, commits, step.command, result))

    def _land(self, step: steps.Land) -> StepResult:
        trial = step.trial
        pairs = tuple(zip(trial.heads, trial.commits, strict=True))
        tips = self._mirror.poll()
        if any(
            tips.branches.get(branch, head) != head for branch, head in zip(step.branches, trial.heads, strict=True)
        ):
            raise NotYet("somebody has just pushed to a branch of its batch")
        try:
            publishing.land(self._mirror, merges.Batch(trial.base, pairs))
        except BranchMoved:
            return StepResult(base=self._mirror.tips().base)
        landed = {key: [Landed(*pair)] for key, pair in zip(step.keys, pairs, strict=True)}
        return StepResult(landed, base=trial.commits[-1])
