import json
import random

import pytest

from symphony.agents import pipe
from symphony.agents.codex import failures, payloads
from symphony.agents.codex.protocol import DELTA, CodexReply, CodexRequest, Notification, decode
from symphony.errors import AgentError

STREAM = (
    '{"id":0,"result":{"a":"é"}}\n'
    "not json\n[1]\n\n"
    '{"id":0,"method":"item/tool/call","params":{"tool":"t"}}\r\n'
    '{"method":"item/agentMessage/delta","params":{}}\n'
    '{"method":"turn/completed","params":null}\n'
    '{"id":3,"error":{"code":-32600,"message":"no"}}\n'
).encode()
MESSAGES = [
    CodexReply(0, {"a": "é"}, None),
    CodexRequest(0, "item/tool/call", {"tool": "t"}),
    DELTA,
    Notification("turn/completed", {}),
    CodexReply(3, {}, "no"),
]


def test_messages_do_not_depend_on_where_reads_end():
    for cut in range(len(STREAM)):
        lines = pipe.Lines("Codex")
        assert decode(lines.feed(STREAM[:cut])) + decode(lines.feed(STREAM[cut:])) == MESSAGES


def test_a_line_past_the_limit_is_refused_before_it_ends(monkeypatch):
    monkeypatch.setattr(pipe, "LINE_BYTES", 100)
    lines = pipe.Lines("Codex")
    assert lines.feed(b"x" * 100) == []
    with pytest.raises(AgentError, match="line of more than"):
        lines.feed(b"x")


def junk(chance, depth=0):
    names = "id method params error message type total tokenUsage inputTokens outputTokens changes summary primary"
    if depth < 4 and chance.random() < 0.6:
        return {name: junk(chance, depth + 1) for name in chance.sample(names.split(), 3)}
    return chance.choice([None, 1, -1, 1.5, True, "\ud800", [], [{}], [None], "fileChange", "reasoning", "plan"])


def test_any_bytes_and_any_shapes_raise_nothing():
    chance, decoded = random.Random(2), 0
    for _ in range(1500):
        value = junk(chance)
        line = json.dumps(value).encode()
        noise = chance.choice([b"", chance.randbytes(9), b"[" * 5000, b"9" * 5000, line[: len(line) // 2]])
        decoded += len(decode([noise, line]))
        for read in (payloads.describe_start, payloads.describe_end, payloads.token_totals, failures.turn_failure):
            read(pipe.pick(value, dict))
        payloads.reset_time(value)
    assert decoded > 10


def test_only_a_spent_window_names_the_reset():
    limits = {"primary": {"usedPercent": 100.0, "resetsAt": 50}, "secondary": {"usedPercent": 40, "resetsAt": 900}}
    assert payloads.reset_time(limits) == 50
    assert payloads.reset_time({"primary": None}) is None
