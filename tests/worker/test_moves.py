"""A move of its issue that an agent's run did not live to see, or could not."""

from types import SimpleNamespace

import pytest

from symphony.errors import TrackerError
from symphony.issue import STATE, Issue
from symphony.model.entries.submissions import LeftByAgent, MoveUnchecked, Submitted
from symphony.model.entries.turns import TrackerWrite
from symphony.model.enums import Phase
from symphony.model.record import Record
from symphony.worker.repository import submit
from symphony.worker.repository.jobs import settle_lost_run
from symphony.worker.repository.submit import check_move
from tests.landing.world import RULES

CALL = TrackerWrite(issues=["a"], parts=[STATE], until=300)


def context_of(state, *entries, phase=Phase.IDLE):
    """With no state, the tracker is down."""

    def fetch(ids):
        if state is None:
            raise TrackerError("It is down.")
        return SimpleNamespace(issues=[Issue("a", "a", "Title", state)])

    record, tracker = Record("a", phase=phase).fold(entries), SimpleNamespace(rules=RULES, fetch=fetch)
    return SimpleNamespace(record=record, tracker=tracker, call=lambda work: work(), write=lambda e: record.fold([e]))


@pytest.mark.parametrize("entry", [CALL, MoveUnchecked()])
def test_a_sweep_does_not_end_until_the_tracker_has_said_where_the_issue_is(entry):
    with pytest.raises(TrackerError):
        settle_lost_run(context_of(None, entry), job_host=None)


@pytest.mark.parametrize(
    "state, entries, phase, left",
    [
        ("Done", [CALL], Phase.STOPPING, LeftByAgent(True)),
        ("Done", [CALL], Phase.IDLE, LeftByAgent(True, is_guess=True)),
        ("Review", [MoveUnchecked()], Phase.STOPPING, LeftByAgent(False, is_guess=True)),
        ("Done", [LeftByAgent(False), MoveUnchecked()], Phase.IDLE, LeftByAgent(True, is_guess=True)),
        ("Done", [CALL, LeftByAgent(True)], Phase.IDLE, LeftByAgent(True)),
        ("Todo", [CALL], Phase.IDLE, None),
        ("Done", [], Phase.IDLE, None),
        ("Review", [CALL, Submitted("Title", "Summary", "symphony/a", None)], Phase.IDLE, None),
    ],
)
def test_a_late_look_takes_a_move_for_the_agents_only_as_a_guess(state, entries, phase, left):
    check_move(context := context_of(state, *entries, phase=phase))
    assert context.record.run.left == left


@pytest.mark.parametrize("state, is_guessed", [(None, True), ("Done", True), ("Todo", False)])
def test_a_submit_does_not_leave_an_unchecked_move_to_pass_for_a_persons(monkeypatch, state, is_guessed):
    context, tools = context_of(state, MoveUnchecked(), phase=Phase.STOPPING), []
    context.wait = context.refresh = lambda: None
    toolbox = SimpleNamespace(ends_run=False, add_slow=lambda _, call: tools.append(call), end_run=lambda _, e: e)
    monkeypatch.setattr(submit, "hand_in", lambda *_: Submitted("Title", "Summary", "symphony/a", "head"))
    submit.Submission(context, SimpleNamespace(toolbox=toolbox), SimpleNamespace())
    submitted = tools[0]({"title": "Title", "summary": "Summary"}, None)
    assert (submitted.ended_issue, submitted.may_be_unwanted) == (is_guessed, is_guessed)
