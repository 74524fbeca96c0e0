"""Says in words why an issue waits and what releases it, and lists what needs a person."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from symphony.issue import Blocker, Issue, short_hash
from symphony.model import usage
from symphony.model.caps import Unit
from symphony.model.entries.base import EXTENSION
from symphony.model.enums import LIMIT_WAITS, WaitKind
from symphony.model.ledger import DAY_CAPS
from symphony.model.record import Record
from symphony.scheduler import routing
from symphony.scheduler.state import State, Trouble
from symphony.scheduler.state.index import Attention, AttentionKind
from symphony.times import clock_time

_KIND_OF_WAIT = {WaitKind.QUESTION: AttentionKind.QUESTION, WaitKind.REPOSITORY: AttentionKind.LANDING}
_KIND_OF = {Trouble.TOKEN_REFUSED: AttentionKind.TOKEN_REFUSED, Trouble.REPOSITORY: AttentionKind.LANDING}


def why_waiting(record: Record) -> str:
    wait, name = record.wait, record.identifier
    assert wait
    release = f"Change or comment on the issue, or run `symphonyctl resume {name}`"
    release += _doubtful_comment(record)
    match wait.kind:
        case WaitKind.QUESTION:
            reply = f"Reply on the issue, or run `symphonyctl say {name} TEXT`"
            return f"its agent asks: {wait.reason}\n{reply}{_doubtful_comment(record)}"
        case WaitKind.REPOSITORY:
            return wait.reason or ""
        case WaitKind.IDLE:
            turns = f"{record.idle_turns} turns in a row had no command, edit or tool call"
            return f"{turns} (agent.max_idle_turns). {release}"
        case WaitKind.RUNS:
            last = f", and the last failed: {wait.reason.rstrip('.')}" if wait.reason else ""
            return f"it has run {record.runs_counted} times since anyone changed it (agent.max_runs){last}. {release}"
        case WaitKind.TOKENS | WaitKind.USD:
            unit = Unit(wait.kind.value)
            used = f"it has used {unit.worded(usage.amounts(record.spent)[unit])} (agent.{unit.setting('issue')})"
            return f"{used}. `symphonyctl resume {name}` grants as much again"
    until = clock_time(wait.until or 0)
    if wait.kind == WaitKind.SNOOZE:
        return f"its agent snoozes until {until}, or until the issue changes: {wait.reason}"
    if wait.reason:
        return f"attempt {record.attempt or 1} is due at {until} (backoff), as the last run failed: {wait.reason}"
    return f"its last run ended normally, and it is looked at again at {until}"


def _doubtful_comment(record: Record) -> str:
    if not record.has_doubtful_note:
        return ""
    fix = f"if it is a person's, run `symphonyctl resume {record.identifier}`"
    return f". A comment on the issue may be a hook's, so it only reaches the agent with its next run: {fix}"


def open_blockers(state: State, issue: Issue) -> list[Blocker]:
    """An agent can end its own issue, which still blocks others until its work has merged."""
    blockers = issue.open_blockers
    for blocker in issue.blocked_by if issue.gated and state.config.has_repository else ():
        record = state.records.get(state.key(blocker.id)) if blocker.id and blocker.done else None
        if record and record.may_have_unmerged_work:
            blockers.append(replace(blocker, state="not yet merged"))
    return blockers


def why_blocked(issue: Issue, blockers: Sequence[Blocker] = ()) -> str:
    blockers = blockers or issue.open_blockers
    names = (f"{each.identifier or each.id} ({each.state or 'state unknown'})" for each in blockers)
    return f"it is blocked by {', '.join(names)}"


def how_to_move(record: Record) -> str:
    return f"`symphonyctl retry {record.identifier} --host NAME` starts it afresh elsewhere"


def _why_failing(record: Record) -> str:
    last = next(run for run in (record.run, *reversed(record.earlier_runs)) if run.outcome)
    cause = (last.error or "its worker did not start; see the log").rstrip(".")
    advice = f"It is tried again meanwhile; `symphonyctl logs {record.identifier}` has more"
    if record.is_obstructed:
        return f"{cause}. {advice}"
    return f"{record.failures} runs in a row have failed: {cause}. {advice}"


def _why_hook_matters(record: Record) -> str:
    assert record.failed_hook
    name = record.identifier
    where = f"is in {record.workspace}" if record.workspace else f"is in the trash (`symphonyctl restore {name}`)"
    dismiss = f"`symphonyctl resume {name}` dismisses this"
    return f"{record.failed_hook.error.rstrip('.')}. The agent's work {where}. {dismiss}"


def issue_attention(state: State, key: str) -> list[Attention]:
    if key in state.journals.damaged:
        return [Attention(f"{key} damaged", AttentionKind.DAMAGED, state.journals.damaged[key], key)]
    record = state.records.get(key)
    if record is None or state.is_gone(key):
        return []
    items = [
        Attention(f"{key} {name}", AttentionKind.APPROVAL, item.text, key) for name, item in record.approvals.items()
    ]
    if (wait := record.wait) and wait.kind in LIMIT_WAITS:
        items.append(Attention(f"{key} {wait.serial}", AttentionKind.CAP, why_waiting(record), key))
    elif wait and wait.kind in _KIND_OF_WAIT:
        items.append(Attention(f"{key} {wait.serial}", _KIND_OF_WAIT[wait.kind], wait.reason or "", key))
    elif record.keeps_failing and not record.paused:
        items.append(Attention(f"{key} failing", AttentionKind.FAILING, _why_failing(record), key))
    if failure := record.failed_hook:
        items.append(
            Attention(f"{key} after_run {failure.since}", AttentionKind.FAILING, _why_hook_matters(record), key)
        )
    for need in record.standing.needs if record.standing else ():
        text = f"{need.why}\nFor {need.who}: {need.what}"
        items.append(
            Attention(f"{key} {EXTENSION} {need.restriction} {short_hash(need.why)}", AttentionKind.EXTENDED, text, key)
        )
    return [*items, *_calls_of_change(state, key, record)]


def _calls_of_change(state: State, key: str, record: Record) -> Iterator[Attention]:
    change = record.change
    if change and change.trouble and change.trouble_is_shared:
        yield Attention(f"landing {short_hash(change.trouble)}", AttentionKind.LANDING, change.trouble)
    elif change and change.trouble:
        # The words of a failure can differ from try to try.
        yield Attention(
            f"{key} landing {record.submissions} {change.stage}", AttentionKind.LANDING, change.trouble, key
        )
    if change and change.is_in_review:
        name = f"{key} review {record.submissions}"
        is_confirmed = change.submission or not (record.is_live or key in state.board.unread)
        if (change.waits_for_person and is_confirmed) or name in state.ledger.announced:
            yield Attention(name, AttentionKind.REVIEW, f"{change.reason}\n{change.summary[:2000]}".strip(), key)


def awaits_announcer(state: State, key: str) -> bool:
    """`hooks.on_attention` may comment on the issue or label it, and must not pass for the person whom it calls."""
    if not routing.settings_of(state, state.records[key]).hooks.on_attention:
        return False
    calls = (item.id for item in issue_attention(state, key) if item.key)
    return key in state.jobs.announcing or any(name not in state.ledger.announced for name in calls)


def all_attention(state: State) -> list[Attention]:
    """What has to be put right or answered."""
    return [item for item in all_calls(state) if item.kind is not AttentionKind.REVIEW]


def all_calls(state: State) -> list[Attention]:
    """All that a person is told of, once each."""
    items = []
    for trouble, reason in state.troubles.items():
        items.append(Attention(trouble.value, _KIND_OF.get(trouble, AttentionKind.HOLD), reason))
    for name, hold in state.ledger.holds.items():
        items.append(Attention(name, AttentionKind.CAP if name in DAY_CAPS else AttentionKind.HOLD, hold.reason))
    of_issues = {item.id: item for issue_items in state.index.attention.values() for item in issue_items}
    return [*items, *of_issues.values()]
