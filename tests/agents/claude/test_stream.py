"""Claude Code's messages as events, with no process."""

import pytest

from symphony.agents import events
from symphony.agents.claude.spending import SessionUsage, allowance
from symphony.agents.claude.stream import ClaudeStream


@pytest.fixture
def heard():
    return []


@pytest.fixture
def stream(heard):
    stream = ClaudeStream(heard.append, lambda: None)
    stream.begin_turn()
    return stream


def called(stream, name, given, output, *, failed=False, parent=None):
    use = {"type": "tool_use", "id": "1", "name": name, "input": given}
    result = {"type": "tool_result", "tool_use_id": "1", "content": output, "is_error": failed}
    for kind, block in (("assistant", use), ("user", result)):
        stream.on_message({"type": kind, "message": {"content": [block]}, "parent_tool_use_id": parent})


def test_the_transcript_has_commands_edits_and_failures_but_no_file_that_was_read(stream, heard):
    called(stream, "Bash", {"command": "ls"}, "a\n", parent="0")
    called(stream, "Edit", {"file_path": "a", "old_string": "x", "new_string": "y\nz"}, "No such text", failed=True)
    called(stream, "Read", {"file_path": "a"}, "long content")
    called(stream, "mcp__symphony__snooze", {}, [{"type": "text", "text": "Stop now."}])
    assert [(each.kind, each.text) for each in heard if isinstance(each, events.Activity)] == [
        ("command", "[sub-agent] ls"),
        ("output", "[sub-agent] a"),
        ("edit", "update a\n-x\n+y\n+z"),
        ("output", "No such text\n(failed)"),
        ("tool", "read a"),
    ]
    assert heard.count(events.ResultTaken()) == 1 and not stream.open_calls


def test_retries_and_chatter_are_no_sign_of_life(stream, heard):
    stream.on_message({"type": "system", "subtype": "status", "status": "requesting"})
    stream.on_message({"type": "stream_event", "event": {"type": "message_start"}})
    stream.on_message({"type": "system", "subtype": "api_retry", "error": "server_error", "error_status": 529})
    assert heard == [events.Retrying("server_error (HTTP 529)")]


def test_a_turn_that_an_interrupt_just_missed_waits_for_no_dropped_input(stream, heard):
    stream.untaken["2"], stream.is_interrupted = "Too late.", True
    stream.on_message({"type": "result", "terminal_reason": "completed", "user_message_uuids": ["1"]})
    assert heard == [events.TurnOver("completed")]


@pytest.mark.parametrize("kind", ["assistant", "user", "system", "rate_limit_event", "stream_event", "result"])
@pytest.mark.parametrize("junk", [None, 7, "text", [7, None], {"content": [7], "model": {"inputTokens": float("nan")}}])
def test_a_message_of_a_strange_shape_neither_fails_nor_counts(stream, heard, kind, junk):
    stream.spending = SessionUsage("thread", {})
    stream.on_message({"type": kind} | dict.fromkeys(("message", "event", "rate_limit_info", "modelUsage"), junk))
    assert not any(isinstance(each, events.TokensSpent | events.Activity) for each in heard)


def test_totals_that_repeat_or_come_late_add_nothing():
    spending = SessionUsage("thread", {"large": {"inputTokens": 500}})
    reports = [{"large": {"inputTokens": count}} for count in (500, 700, 600, 700)] + [{"small": {"inputTokens": 5}}]
    added = [(each.model, each.input) for report in reports for each in spending.additions(report)]
    assert added == [("large", 200), ("small", 5)]


def test_only_a_spent_allowance_names_a_time_to_wait_for():
    info = {"status": "rejected", "resetsAt": 99, "rateLimitType": "five_hour"}
    assert allowance(info).resets_at == 99
    assert allowance(info | {"isUsingOverage": True}).resets_at is None
    warning = allowance(info | {"status": "allowed_warning", "utilization": 0.9})
    assert warning.resets_at is None
    assert warning.limits["primary"] == {"usedPercent": 90, "windowDurationMins": 300, "resetsAt": 99}
