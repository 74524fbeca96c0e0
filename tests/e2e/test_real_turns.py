"""How the real Codex refuses, falls silent, asks and limits its input. Only the model is scripted."""

import contextlib
import dataclasses
import json
import threading
import time
from pathlib import Path

import pytest

from symphony.control import commands
from symphony.demo.model import MODEL, call, http_error, say, shell
from tests.support.scripted_responses import code
from tests.support.stage import until
from tests.support.task_people import Cast, Task, configure
from tests.support.trackers.gitlab import GitLab

WORK_ON = shell("touch working; sleep 60", yield_time_ms=30_000)


def play(model, *replies):
    """One reply for each request, in order. A function is called when its time comes."""
    steps = iter(replies)

    def script(request):
        step = next(steps, WORK_ON)
        return step() if callable(step) else step

    model.script = script


def held(stage):
    return " ".join(hold["reason"] for hold in stage.status()["holds"])


def test_refusals_of_the_account_hold_dispatch_and_a_thread_leaves_its_retired_model(stage, model):
    name, config = stage.linear.add(), Path(stage.env["CODEX_HOME"], "config.toml")
    stage.configure(agent={"max_retry_backoff_ms": 300_000})
    refusals = {
        "spend limit": http_error(429, type="insufficient_quota", code="project_spend_limit_exceeded"),
        "403": http_error(403),
        "The model or": http_error(400, f"The '{MODEL}' model is not supported.", type="invalid_request_error"),
    }
    play(model, *refusals.values())
    stage.start()
    for words in refusals:
        until(f"a hold says {words}", lambda words=words: words in held(stage))
        if words == "The model or":
            config.write_text(config.read_text().replace(MODEL, "gpt-6.2-astra"))
        commands.resume(stage.state)
    until("the work goes on", (stage.workspaces / name / "working").exists)
    assert model.requests[-1].body["model"] == "gpt-6.2-astra" and stage.record(name).runs_counted == 0
    assert len({request.thread_id for request in model.requests}) == 1


@pytest.mark.slow
def test_a_compaction_and_a_poll_are_no_stall_and_a_background_command_hides_none(stage, model):
    name, config = stage.linear.add(), Path(stage.env["CODEX_HOME"], "config.toml")
    config.write_text("model_auto_compact_token_limit = 50000\n" + config.read_text())
    stage.configure(codex={"stall_timeout_ms": 3000})
    over = threading.Event()

    def poll():
        session = model.requests[-1].tool_output.partition("session ID ")[2].split()[0]
        return code(f"text(await tools.write_stdin({{session_id: {session}, yield_time_ms: 300000}}));" * 2)

    play(
        model,
        dataclasses.replace(shell("true"), input_tokens=60_000),
        lambda: time.sleep(4) or say("A summary."),
        shell("sleep 600", yield_time_ms=250),
        poll,
        lambda: over.wait(120) and say("Late."),
    )
    stage.start()
    try:
        until("the run stalls", lambda: "stall_timeout_ms" in stage.output())
        record = stage.record(name)
    finally:
        over.set()
    assert "compaction" in model.requests[1].headers["x-codex-turn-metadata"]
    assert "session_id" in model.requests[4].tool_output and record.run.number <= 2


def test_the_models_own_ways_of_asking_are_questions(stage, model):
    name = stage.linear.add()
    comments = stage.linear.issues[name]["comments"]

    def script(request):
        if request.tool_output is None and "SQLite, please." in request.user_text:
            return call("send_message_to_user_async", {"message": "I need the password."})
        if request.tool_output is None:
            questions = [{"title": "Which database?", "options": ["Postgres", "SQLite"]}]
            return (
                WORK_ON if "vault" in request.user_text else call("request_user_input_async", {"questions": questions})
            )
        return say("I am waiting.") if "SQLite, please." in request.user_text else shell("sleep 60")

    model.script = script
    stage.start()
    for question, answer in (
        ("Which database? (Postgres, SQLite)", "SQLite, please."),
        ("I need the password.", "It is in the vault."),
    ):
        until("it is posted", lambda question=question: any(question in comment["body"] for comment in comments))
        run = stage.record(name).run
        assert (run.outcome, run.turns) == ("asked", 1)
        commands.say(stage.state, name, answer)
    until("the work goes on", (stage.workspaces / name / "working").exists)
    assert len({request.thread_id for request in model.requests}) == 1


@pytest.mark.slow
def test_a_task_needs_goals_and_its_goal_stops_for_a_model_that_asks(stage, model):
    def part(*replies):
        for reply in replies:  # noqa: UP028, since a tuple's iterator takes no `send`
            yield reply

    with contextlib.closing(GitLab()) as gitlab:
        cast, asking, waiting = Cast(model), Task(gitlab), Task(gitlab)
        cast.give(asking, part(call("request_user_input_async", {"questions": [{"title": "Which region?"}]})))
        cast.give(waiting, part(call("send_message_to_user_async", {"message": "I lack a key."}), say("WaitKind.")))
        configure(stage, gitlab, codex={"command": f"{stage.codex} -c features.goals=false"})
        stage.start()
        until("dispatch is held", lambda: "no Goals" in held(stage))
        configure(stage, gitlab)
        for task, words in ((asking, "Which region?"), (waiting, "I lack a key.")):
            task.wait_for_notice(words)
            task.wait_for("blocked")
            assert stage.record(task.name).run.turns == 1
        stage.end_processes()


def test_a_full_prompt_and_a_pile_of_messages_all_reach_the_model(stage, model):
    name = stage.linear.add()
    stage.configure(
        prompt="{{ 'p' * 999000 }}", hooks={"before_run": f"until [ -e {stage.folder}/go ]; do sleep 0.1; done"}
    )
    model.script = lambda request: shell("true") if len(model.requests) == 1 else WORK_ON
    stage.start()
    stage.row("running", name)
    notes = [letter * 99_000 for letter in "abcdefghijkl"]
    for note in notes:
        commands.say(stage.state, name, note)
    (stage.folder / "go").touch()
    until("the work goes on", (stage.workspaces / name / "working").exists)
    until("all is told", lambda: not stage.record(name).notes)
    heard = json.dumps(model.requests[-1].items)
    assert all(heard.count(text) == 1 for text in ("p" * 999_000, *notes)) and stage.record(name).run.number == 1
