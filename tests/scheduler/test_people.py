"""Whose edit or comment it is, what a resume lifts, and when failures need a person."""

import pytest

from symphony.issue import Blocker, Comment
from symphony.scheduler import plan as effects
from symphony.scheduler.people import comments
from symphony.scheduler.reasons import all_attention
from symphony.scheduler.state.comments import CommentsSynced
from symphony.scheduler.state.jobs import AnnouncerEnded, AnnouncerStarted, JobEnded
from symphony.scheduler.state.journals import JournalRead, LedgerRead
from symphony.status import rows
from symphony.times import exact_time
from symphony.workflow.settings import CodexSettings, HookSettings
from tests.scheduler.test_decisions import NOON, Bench
from tests.support.entries import ledger_entry

RUN_HOOK = {"hooks": HookSettings(before_run="true")}
ANNOUNCER = {"hooks": HookSettings(on_attention="true")}
OWN_TOKEN = {"codex": CodexSettings(pass_env=("TOKEN",))}


def started(*ids, **settings):
    bench = Bench(**settings)
    for id in ids:
        bench.add(id, activity="0")
    bench.tick()
    return bench


def write(bench, writer, issues, *parts):
    bench.note(writer, "writes", issues=issues, parts=list(parts), until=bench.now.wall)


def read_comments(bench, key, *bodies, at=None, trusted=True):
    at = exact_time(bench.now.wall if at is None else at)
    found = [Comment(body, body, "kim", at, trusted) for body in bodies]
    bench.state.apply(
        JournalRead(key, comments.entries_for(bench.state, bench.state.records[key], found, bench.now), bench.now.mono)
    )
    bench.state.apply(CommentsSynced(key))
    return bench.tick()


@pytest.mark.parametrize("named", [["A"], None], ids=["by name", "unnamed"])
def test_another_agents_edit_releases_no_limit_and_a_persons_does(named):
    bench = started("a", "b", max_runs=1)
    bench.end("a", "completed")
    bench.tick(5)
    write(bench, "b", named, "labels")
    bench.add("a", labels=("nudge",))
    assert bench.tick(1) == [] and "agent.max_runs" in bench.reason("a")
    bench.add("a", labels=("by hand",))
    assert bench.tick(1) == ["a"]


def test_a_call_that_changed_nothing_does_not_own_a_later_edit():
    bench = started("a", "b", max_runs=1)
    bench.end("a", "completed")
    write(bench, "b", ["a"], "labels")
    for _ in range(3):
        bench.tick(100)
    bench.add("a", labels=("by hand",))
    assert bench.tick(1) == ["a"]


@pytest.mark.parametrize(
    "sections, edit, runs_again",
    [
        ({}, {"description": "More."}, True),
        ({}, {"priority": 1}, True),
        ({}, {}, False),
        (RUN_HOOK, {"description": "More."}, True),
        (RUN_HOOK, {"priority": 1}, False),
        (OWN_TOKEN, {"description": "More."}, False),
    ],
)
def test_a_persons_edit_during_a_turn_is_told_from_the_agents_own(sections, edit, runs_again):
    bench = started("a", max_runs=2, sections=sections)
    bench.end("a", "completed")
    assert bench.tick(1) == ["a"]
    write(bench, "a", ["a"], "labels")
    bench.add("a", labels=("own",), **edit)
    bench.tick(1)
    bench.end("a", "completed")
    assert bench.tick(1) == (["a"] if runs_again else [])


def test_a_running_issues_comments_are_read_only_when_there_is_a_new_one():
    bench = started("a")
    assert (bench.tick(1), bench.effects) == ([], [])
    bench.add("a", activity="1")
    assert (bench.tick(1), bench.effects) == ([], [effects.SyncComments("a")])
    read_comments(bench, "a", "history", at=NOON - 60)
    read_comments(bench, "a", "a stranger's", trusted=False)
    bench.tick(1)
    for _ in range(2):
        read_comments(bench, "a", "Use port 8080.")
    assert list(bench.state.records["a"].notes.values()) == ["Use port 8080."]


@pytest.mark.parametrize("sections", [RUN_HOOK, OWN_TOKEN])
def test_a_comment_that_may_be_the_runs_own_is_passed_on_and_releases_nothing(sections):
    bench = started("a", sections=sections)
    bench.note("a", "turn_started")
    read_comments(bench, "a", "Progress.", at=NOON + 1)
    bench.note("a", "snoozed", until=NOON + 3600, reason="CI")
    assert bench.end("a", "snoozed") == [] and read_comments(bench, "a", "Done for now.", at=NOON + 2) == []
    assert "Progress." in bench.state.records["a"].notes[1]
    assert read_comments(bench, "a", "Go on.", at=NOON + 3) == ["a"]


@pytest.mark.parametrize("sections", [{}, ANNOUNCER])
def test_a_reply_from_before_the_question_was_posted_counts(sections):
    bench = started("a", sections=sections)
    bench.note("a", "asked", question="Which?", marker="m")
    bench.note("a", "ended", outcome="asked", clean=True)
    bench.state.apply(JobEnded("a", bench.now.mono))
    bench.tick(30)
    assert read_comments(bench, "a", "That one.", at=NOON + 10) == ["a"]


def test_a_question_that_cannot_be_posted_does_not_delay_its_reply():
    bench = started("a")
    bench.note("a", "asked", question="Which?", marker="m")
    bench.end("a", "asked")
    read_comments(bench, "a")
    bench.state.apply(CommentsSynced("a", post_again_at=bench.now.mono + 300))
    assert (bench.tick(1), bench.effects) == ([], [])
    bench.add("a", activity="1")
    assert (bench.tick(1), bench.effects) == ([], [effects.SyncComments("a")])
    assert read_comments(bench, "a", "That one.") == ["a"]


def test_each_resume_lifts_one_thing_and_the_ceiling_is_shown():
    bench = started("a", max_tokens_per_day=100)
    bench.note("a", "tokens", thread="t", input=120, output=0)
    bench.end("a", "held", error="Logged out.", hold={"kind": "codex_logged_out"})
    bench.state.apply(LedgerRead([ledger_entry("paused", NOON)]))
    for lifted, left in (("holds", ["pause", "cap"]), ("pause", ["cap"]), ("cap", [])):
        assert bench.tick() == []
        bench.state.apply(LedgerRead([ledger_entry("resumed", NOON, only=lifted)]))
        assert bench.state.ledger.standing() == left
    assert bench.tick() == ["a"] and rows.summary(bench.state, bench.now, [])["limits"]["max_tokens_today"] == 220


def test_lifting_an_issues_pause_grants_no_tokens():
    bench = started("a", max_tokens_per_issue=100)
    bench.note("a", "tokens", thread="t", input=120, output=0)
    bench.end("a", "stopped")
    bench.note("a", "paused")
    bench.note("a", "resumed", only="pause")
    assert bench.tick(1) == [] and "max_tokens_per_issue" in bench.reason("a")


@pytest.mark.parametrize("outcome", ["failed", "stalled", "lost"])
def test_a_run_that_keeps_failing_calls_a_person_once_until_a_turn_completes(outcome):
    bench, calls = started("a"), []
    for _ in range(5):
        bench.end("a", outcome, error="No such repository.", outage=True)
        calls.append([effect.attention.kind for effect in bench.effects if isinstance(effect, effects.Announce)])
        bench.tick(300)
    assert calls == [[], [], ["failing"], [], []] and "No such repository" in all_attention(bench.state)[0].reason
    bench.note("a", "turn_ended", status="completed", worked=True)
    bench.tick()
    assert not all_attention(bench.state)


def test_a_failed_after_run_stays_in_sight_after_its_issue_has_ended():
    bench = started("a")
    bench.note("a", "hook_failed", error="The after_run hook exited with 1.")
    bench.add("a", state="Done")
    bench.end("a", "handed_off")
    assert "after_run" in all_attention(bench.state)[0].reason and effects.Archive("a") not in bench.effects
    bench.note("a", "resumed")
    bench.tick()
    assert effects.Archive("a") in bench.effects


def test_a_blocker_that_was_added_during_a_run_is_the_reason():
    bench = started("a")
    bench.add("a", blocked_by=(Blocker("z", "Z-1", "Todo"),))
    bench.end("a", "completed")
    assert bench.tick(60) == [] and "blocked by Z-1" in bench.reason("a")


AFTER_RUN = {"hooks": HookSettings(after_run="true")}  # as `symphonyctl init` writes it


@pytest.mark.parametrize("in_turn", [True, False], ids=["during a turn", "while after_run may be at work"])
@pytest.mark.parametrize("act", ["edit", "comment"])
def test_after_run_casts_no_doubt_on_what_comes_during_a_turn(act, in_turn):
    bench = started("a", max_runs=2, sections=AFTER_RUN)
    bench.end("a", "completed")
    assert bench.tick(1) == ["a"]
    bench.note("a", "turn_started")
    if not in_turn:
        bench.note("a", "turn_ended", status="completed", worked=True)
    if act == "edit":
        bench.add("a", priority=1)
    bench.tick(100)
    read_comments(bench, "a", *["Use port 8080."] * (act == "comment"))
    bench.end("a", "completed")
    assert bench.tick(1) == ["a"] * in_turn


def test_the_last_after_runs_comment_releases_nothing_in_the_next_turn():
    bench = started("a", max_runs=2, sections=AFTER_RUN)
    bench.end("a", "completed")
    assert bench.tick(1) == ["a"]
    bench.note("a", "turn_started")
    read_comments(bench, "a", "Run finished.", at=NOON + 0.5)
    bench.end("a", "completed")
    assert bench.tick(1) == []


@pytest.mark.parametrize("in_turn", [True, False], ids=["before the call", "while the run winds down"])
def test_a_persons_edit_that_the_agent_has_not_seen_forestalls_its_snooze(in_turn):
    bench = started("a")
    bench.note("a", "turn_started")
    if in_turn:
        bench.add("a", description="Do not wait for CI.")
        bench.tick(1)
    bench.note("a", "snoozed", until=NOON + 86400, reason="CI")
    bench.note("a", "turn_ended", status="interrupted", worked=True)
    bench.add("a", description="Do not wait for CI.")
    bench.tick(1)
    bench.note("a", "ended", outcome="snoozed", clean=True)
    bench.state.apply(JobEnded("a", bench.now.mono))
    assert bench.tick(1) == ["a"]


def test_paid_runs_that_end_in_a_refusal_of_their_own_count_against_max_runs():
    bench = started("a", max_runs=3)
    for _ in range(8):
        if bench.state.records["a"].is_live:
            bench.note("a", "progressed")
            bench.tick(1)
            bench.end("a", "held", error="403", hold={"kind": "codex_refused"})
        bench.tick(400)
    assert bench.state.records["a"].run.number == 4 and "agent.max_runs" in bench.reason("a")


def asks(bench, announces):
    """The announcer takes five seconds, and the first read of comments comes half a minute after it."""
    bench.note("a", "asked", question="Which?", marker="m")
    bench.end("a", "asked")
    if announces:
        bench.state.apply(AnnouncerStarted("a"))
    bench.tick(5)
    if announces:
        bench.state.apply(AnnouncerEnded("a", bench.now.mono))
    bench.tick(30)


@pytest.mark.parametrize(
    "sections, after_s, answers",
    [
        *((sections, 10, True) for sections in (RUN_HOOK, AFTER_RUN, OWN_TOKEN, ANNOUNCER)),
        (AFTER_RUN, 1, False),
        (AFTER_RUN, 50, False),  # in the future, so the tracker's clock is ahead
        (ANNOUNCER, 4, False),
    ],
)
def test_a_quick_reply_answers_if_it_follows_every_hook(sections, after_s, answers):
    bench = started("a", sections=sections)
    bench.note("a", "turn_ended", status="completed", worked=True)
    asks(bench, sections is ANNOUNCER)
    assert read_comments(bench, "a", "That one.", at=NOON + after_s) == ["a"] * answers
    assert "That one." in bench.state.records["a"].notes[1]


@pytest.mark.parametrize("has_restarted", [False, True])
def test_a_reply_that_may_be_the_announcers_is_named_and_kept_for_the_next_run(has_restarted):
    bench = started("a", sections=ANNOUNCER)
    asks(bench, announces=True)
    if has_restarted:
        bench.state.jobs.announced_at.clear()
    assert read_comments(bench, "a", "That one.", at=NOON + (10 if has_restarted else 4)) == []
    assert "may be a hook's" in bench.reason("a") and "`symphonyctl resume" in bench.reason("a")
    bench.note("a", "resumed")
    assert bench.tick() == ["a"] and "That one." in bench.state.records["a"].notes[1]


def test_the_comment_of_an_announcers_last_try_releases_no_limit():
    bench = started("a", max_runs=1, sections=ANNOUNCER)
    bench.end("a", "completed")
    bench.tick(200)
    assert read_comments(bench, "a", "Please look.") == [] and "agent.max_runs" in bench.reason("a")


def test_a_hook_that_seems_to_answer_every_question_is_bounded_by_max_runs():
    bench = started("a", max_runs=2, sections=AFTER_RUN)
    for expected in (["a"], []):
        asks(bench, announces=False)
        assert read_comments(bench, "a", "Run finished.", at=bench.now.wall - 20) == expected
    assert "agent.max_runs" in bench.reason("a")
