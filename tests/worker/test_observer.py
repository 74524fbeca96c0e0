"""What the worker makes of Codex's notifications, in the order in which the real Codex sends them."""

from unittest.mock import Mock

import pytest

from symphony.agents.codex.protocol import Notification
from symphony.worker.run.observer import Observer, Turn
from symphony.worker.run.questions import Questions
from symphony.worker.run.tools import QUESTION_CHARACTERS


class Stream:
    def __init__(self):
        context, self._toolbox = Mock(redact=lambda text: text.replace("s3cret", "[redacted]")), Mock()
        self.context = context
        self.observer = Observer(context, Questions(context, self._toolbox))
        self.observer.thread, self.observer.turn = "main", Turn()

    @property
    def asked(self):
        return [call.args[0] for call in self._toolbox.ask.call_args_list]

    def send(self, method, thread="main", **params):
        self.observer.on_notification(Notification(method, {"threadId": thread, **params}))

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
    return Stream()


def test_a_command_excuses_silence_only_until_its_own_thread_asks_the_model_again(stream):
    observer = stream.observer
    for id, thread in (("a", "main"), ("b", "main"), ("a", "child")):
        stream.start("commandExecution", id, thread)
    stream.end("commandExecution", "b")
    stream.count_tokens("child")
    assert list(observer.turn.quiet_items) == [("main", "a")]
    stream.count_tokens()
    assert not observer.turn.quiet_items and len(observer.background_commands) == 2
    observer.turn = Turn()
    stream.end("commandExecution", "a", "child")
    assert observer.background_commands == {("main", "a")}


def test_a_compaction_excuses_silence_until_it_or_its_turn_ends(stream):
    stream.start("contextCompaction")
    stream.start("contextCompaction", thread="child")
    stream.count_tokens()
    stream.send("turn/completed", "child", turn={"status": "failed"})
    assert list(stream.observer.turn.quiet_items) == [("main", "a")]
    stream.end("contextCompaction")
    assert not stream.observer.turn.quiet_items


def test_the_use_of_an_mcp_server_is_recorded(stream):
    stream.context.record.run.used_mcp = False
    stream.start("mcpToolCall")
    stream.context.note.assert_called_with("used_mcp")


@pytest.mark.parametrize("follow", [Stream.count_tokens, lambda stream: stream.start("commandExecution")])
def test_the_questions_of_one_response_are_asked_together_with_what_led_to_them(stream, follow):
    stream.tell_user("The disk is small.")
    stream.tell_user("", [{"title": "Which database?", "options": ["Postgres", "SQLite"]}, {"title": "Name it."}])
    stream.tell_user("**May I drop the table?**")
    follow(stream)
    assert stream.asked == [
        "The disk is small.\n\nWhich database? (Postgres, SQLite)\nName it.\n\n**May I drop the table?**"
    ]
    assert not stream.observer.questions.ask_statements()


@pytest.mark.parametrize("kind", ["commandExecution", "userMessage"])
def test_a_statement_stops_no_model_that_works_on_or_is_answered(stream, kind):
    stream.tell_user("See https://example.invalid/?page=2 and `a?.b`.")
    stream.count_tokens()
    stream.start(kind)
    assert not stream.observer.questions.ask_statements() and not stream.asked


def test_a_statement_is_asked_once_the_model_waits(stream):
    stream.tell_user("Found it.", thread="child")
    stream.tell_user("I need the password.")
    stream.start("commandExecution", thread="child")
    stream.count_tokens()
    assert not stream.asked
    stream.start("sleep")
    assert stream.asked == ["I need the password."]


def test_a_long_question_keeps_its_ends_and_no_secret(stream):
    stream.tell_user("First. " + "s3cret" * 5000 + " Shall I?")
    stream.count_tokens()
    (question,) = stream.asked
    assert len(question) <= QUESTION_CHARACTERS and "s3" not in question
    assert question.startswith("First.") and question.endswith("Shall I?")
