"""What is due for one change, up to the point at which it is ready for the queue."""

from __future__ import annotations

from dataclasses import replace

from symphony.landing import board, evidence, texts, waking
from symphony.landing.due import NOTHING, Due, for_review, in_trouble, recording
from symphony.landing.facts import Case, Facts, Position
from symphony.landing.steps import Close, Dequeue, Publish, Tidy
from symphony.model.change import CheckState, PullRequest, PullState
from symphony.model.entries.landing import ChangeEnded, Dequeued, HeadMoved, Landed, Published, SentBack, Tidied
from symphony.model.progress import Stage

_MOVED_BACK = "A person has moved the issue back. Read the issue and its comments for what they want."


def examine(case: Case, facts: Facts | None, now: float) -> Due:
    """`facts` is None where the workflow has no repository."""
    change = case.change
    if change.submission is None or (change.is_over and change.is_tidied):
        return NOTHING
    number = pull_request_of(case, facts)
    if change.is_over:
        head = case.record.landed_head if change.head else None
        if facts is None:
            return recording(Tidied(kept=True))
        return Due(step=Tidy(case.key, case.submission.branch, head, number, change.merged_at + facts.merge_lasts_s))
    if not (case.record.is_live or case.record.unswept) and board.is_ended_by_person(case):
        close = Due(change.stage, "its issue has ended", step=Close(case.key, change.head, number))
        return close if facts else recording(ChangeEnded())
    if change.is_handed_in and not case.record.is_live and board.is_moved_back(case):
        return waking.together(SentBack("a person moved its issue back", _MOVED_BACK, by_person=True, wants_reply=True))
    if facts is None:
        problem = "repository.url is no longer set for it, so it cannot land. Set it again, or end the issue."
        return in_trouble(change.stage, problem) if change.is_handed_in else NOTHING
    pull = facts.pulls.get(number) if number else None
    if change.stage is Stage.WORKING:
        return _while_at_work(case, facts, pull)
    if change.stage is Stage.PUBLISHING or (change.head and change.forge != facts.forge):
        return _publish(case, number)
    return _in_review(case, facts, pull, now)


def pull_request_of(case: Case, facts: Facts | None) -> int | None:
    """A number means nothing in another repository."""
    return case.change.pull_request if facts and facts.forge and case.change.forge == facts.forge else None


def position_of(case: Case, facts: Facts) -> Position | None:
    """A label or a new run can make `merge` auto, for which an earlier look has not seen enough."""
    position = facts.positions.get(case.key)
    if position and position.guarded is None and case.policy.merge == "auto":
        return None
    return position if position and (position.head, position.base) == (case.change.head, facts.base) else None


def _landing(case: Case, facts: Facts, pull: PullRequest | None) -> Due | None:
    if pull and pull.state is PullState.MERGED:
        return recording(Landed(pull.head, pull.merge_commit))
    position = position_of(case, facts)
    return recording(Landed(case.change.head)) if position and position.has_landed else None


def _while_at_work(case: Case, facts: Facts, pull: PullRequest | None) -> Due:
    if case.change.is_published and (landing := _landing(case, facts, pull)):
        return landing
    if pull and pull.queued:
        return Due(step=Dequeue(case.key, pull.number))
    review = waking.for_review(case, pull)
    return waking.together(review) if review else NOTHING


def _publish(case: Case, number: int | None) -> Due:
    change, record, submission = case.change, case.record, case.submission
    if record.is_live or not (case.is_gone or (case.issue and case.is_fresh)):
        return NOTHING
    if submission.problem:
        advice = f"Run `symphonyctl rework {record.identifier} TEXT` to have its agent put that right."
        return in_trouble(Stage.PUBLISHING, f"It cannot be published: {submission.problem.rstrip('.')}. {advice}")
    head = change.head if change.is_published else submission.head
    if head is None:
        return recording(Published(record.submissions, None))
    step = Publish(
        case.key,
        record.submissions,
        submission.branch,
        head,
        record.branch_seen,
        submission.title,
        texts.pull_request_body(case),
        number,
        record.last_pull_request,
        waking.push_fact(head) in change.woken_by,
    )
    return Due(Stage.PUBLISHING, "it is being published", step=step)


def _in_review(case: Case, facts: Facts, pull: PullRequest | None, now: float) -> Due:
    change, name = case.change, case.record.identifier
    if change.head is None:
        if review := waking.for_review(case, pull):
            return waking.together(review)
        report = for_review(f"it is a report with no commits, and waits for `symphonyctl merge {name}` to accept it")
        return recording(Landed(None)) if change.is_approved else _with_unheard(case, report)
    if landing := _landing(case, facts, pull):
        return landing
    position = position_of(case, facts)
    if position is None or (facts.forge and not (pull and facts.protection)) or not (case.issue or case.is_gone):
        return _unknown(case, facts)
    if change.merge_asked_at < facts.began_at <= now < (until := change.merge_asked_at + facts.merge_lasts_s):
        return Due(
            Stage.MERGING, "the forge may still be merging it, as asked before a restart", keeps_turn=True, until=until
        )
    if position.problem:
        return in_trouble(change.stage, position.problem)
    if position.tip not in (position.head, None):
        return recording(HeadMoved(position.tip, position.tip_only_merges_base, position.tip_size))
    if pull and (problem := _misuse(case, facts, pull)):
        return in_trouble(Stage.REVIEW, problem)
    if pull and position.head not in facts.checks:
        return replace(_unknown(case, facts), awaited=(position.head,))
    due = (
        waking.for_faults(case, facts, position, waking.for_review(case, pull), now)
        or (pull and _given_back(case, facts, pull))
        or evidence.weigh(case, facts, position, pull, now)
    )
    due = _with_unheard(case, due)
    if not (pull and pull.queued and due.stage is Stage.REVIEW):
        return due
    if change.queued_at is not None:
        return recording(Dequeued())
    return replace(due, step=Dequeue(case.key, pull.number)) if change.leaves_queue else due  # a person may queue it


def _with_unheard(case: Case, due: Due) -> Due:
    """Whoever is about to let the change merge learns of a comment that only they can tell from a hook's."""
    if not (due.waits_for_person and case.record.has_doubtful_note):
        return due
    fix = f"if it is a person's, run `symphonyctl rework {case.record.identifier} TEXT`"
    return replace(due, reason=f"{due.reason}. A comment on its issue may be a hook's, and woke nobody: {fix}")


def _unknown(case: Case, facts: Facts) -> Due:
    """Mostly for a moment, after a start or a push. One that had its turn keeps it meanwhile."""
    change = case.change
    if problem := facts.unreadable.get(change.pull_request or 0) or facts.unreadable.get(change.head or ""):
        return in_trouble(change.stage, f"Its pull request cannot be read: {problem}")
    if facts.problem and not change.waits_for_person:
        return Due(change.stage, facts.problem)
    return Due(keeps_turn=change.queued_at is not None and not change.waits_for_person and not change.trouble)


def _misuse(case: Case, facts: Facts, pull: PullRequest) -> str | None:
    if pull.state is PullState.CLOSED:
        return f"Its pull request was closed, and Symphony opens no other. Reopen {pull.url}, or end the issue."
    if pull.base != facts.base_name:
        return f"{pull.url} is aimed at {texts.listed([pull.base])}. Aim it at {facts.base_name}, or merge it by hand."
    return None


def _given_back(case: Case, facts: Facts, pull: PullRequest) -> Due | None:
    """By the forge's queue, since Symphony last put this head there. A push takes a change out too."""
    change, removal = case.change, pull.removal
    if not change.head == pull.head == change.queued_head or removal is None or removal.id == change.earlier_removal:
        return None
    awaited = (removal.commit,) if removal.commit else ()
    if removal.commit and removal.commit not in facts.checks and removal.commit not in facts.unreadable:
        return Due(awaited=awaited)
    failed = [check for check in facts.checks.get(removal.commit or "", ()) if check.state is CheckState.FAILED]
    text = f"{texts.of_removal(removal.reason, facts.base_name)}\n\n{texts.of_checks(failed, facts.logs)}".strip()
    cause = SentBack("the merge queue gave it back", text, (f"removal:{removal.id}",))
    return replace(waking.read_logs(case, facts, failed) or waking.together(cause), awaited=awaited)
