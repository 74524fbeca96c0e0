"""What the adapter makes of Codex's notifications, in the order in which the real Codex sends them."""

import pytest

from symphony.agents import events
from symphony.agents.codex.protocol import Notification
from symphony.agents.codex.stream import CodexStream


class Played(CodexStream):
    def __init__(self):
        self.events = []
        super().__init__(self.events.append)
        self.thread = "main"
        self.begin_turn()

    @property
    def asked(self):
        return [event.text for event in self.events if isinstance(event, events.Question)]

    def send(self, method, thread="main", **params):
        self.on_notification(Notification(method, {"threadId": thread, **params}))

    def start(self, kind, id="a", thread="main"):
        self.send("item/started", thread, item={"type": kind, "id": id})

    def end(self, kind, id="a", thread="main"):
        self.send("item/completed", thread, item={"type": kind, "id": id})

    def count_tokens(self, thread="main"):
        self.send("thread/tokenUsage/updated", thread, tokenUsage={"total": {"inputTokens": 1, "outputTokens": 1}})

    def tell_user(self, text, questions=None, thread="main"):
        item = {"type": "agentMessage", "id": "m", "text": text, "delivery": "async", "questions": questions}
        for method in ("item/started", "item/completed"):
            self.send(method, thread, item=item)


@pytest.fixture
def stream():
    return Played()


def test_a_command_excuses_silence_only_until_its_own_thread_asks_the_model_again(stream):
    for id, thread in (("a", "main"), ("b", "main"), ("a", "child")):
        stream.start("commandExecution", id, thread)
    stream.end("commandExecution", "b")
    stream.count_tokens("child")
    assert list(stream.quiet_items) == [("main", "a")]
    stream.count_tokens()
    assert not stream.quiet_items and len(stream.background_commands) == 2
    stream.begin_turn()
    stream.end("commandExecution", "a", "child")
    assert stream.background_commands == {("main", "a")}


def test_a_compaction_excuses_silence_until_it_or_its_turn_ends(stream):
    stream.start("contextCompaction")
    stream.start("contextCompaction", thread="child")
    stream.count_tokens()
    stream.send("turn/completed", "child", turn={"status": "failed"})
    assert list(stream.quiet_items) == [("main", "a")]
    stream.end("contextCompaction")
    assert not stream.quiet_items


def test_the_use_of_an_mcp_server_is_recorded(stream):
    stream.start("mcpToolCall")
    assert events.ForeignToolUsed() in stream.events


@pytest.mark.parametrize("follow", [Played.count_tokens, lambda stream: stream.start("commandExecution")])
def test_the_questions_of_one_response_are_asked_together_with_what_led_to_them(stream, follow):
    stream.tell_user("The disk is small.")
    stream.tell_user("", [{"title": "Which database?", "options": ["Postgres", "SQLite"]}, {"title": "Name it."}])
    stream.tell_user("**May I drop the table?**")
    follow(stream)
    assert stream.asked == [
        "The disk is small.\n\nWhich database? (Postgres, SQLite)\nName it.\n\n**May I drop the table?**"
    ]
    assert not stream.questions.take(is_idle=True)


@pytest.mark.parametrize("kind", ["commandExecution", "userMessage"])
def test_a_statement_stops_no_model_that_works_on_or_is_answered(stream, kind):
    stream.tell_user("See https://example.invalid/?page=2 and `a?.b`.")
    stream.count_tokens()
    stream.start(kind)
    assert not stream.questions.take(is_idle=True) and not stream.asked


def test_a_statement_is_asked_once_the_model_waits(stream):
    stream.tell_user("Found it.", thread="child")
    stream.tell_user("I need the password.")
    stream.start("commandExecution", thread="child")
    stream.count_tokens()
    assert not stream.asked
    stream.start("sleep")
    assert stream.asked == ["I need the password."]


@pytest.mark.parametrize(
    "item",
    [
        {"type": "collabAgentToolCall", "tool": "spawnAgent", "receiverThreadIds": ["child"]},
        {"type": "subAgentActivity", "agentThreadId": "child"},
    ],
)
def test_a_sub_agents_tokens_have_its_own_model(stream, item):
    stream.model = "large"
    for model in ("small", None):  # later items about it name none
        stream.send("item/completed", item=item | {"model": model})
    for thread in ("child", "main", "unannounced"):
        stream.count_tokens(thread)
    spent = [event.model for event in stream.events if isinstance(event, events.TokensSpent)]
    assert spent == ["small", "large", "large"]
