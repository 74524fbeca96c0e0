"""Workers outlive an upgrade: those of the last release, and those of today under a later one."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import symphony
from symphony.status.detail import find_folder
from tests.cli.running import run
from tests.support.paths import ROOT
from tests.support.stage import alive, until

LAST_RELEASE = "0c047b4"


def install_last_release(site):
    archive = subprocess.run(["git", "archive", LAST_RELEASE, "symphony"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {LAST_RELEASE}, which this copy of the project's history lacks")
    site.mkdir()
    subprocess.run(["tar", "-x", "-C", site], input=archive.stdout, check=True)


def upgrade(site):
    """In place, as pip does it, so that an old process can load none of its own code any more."""
    shutil.rmtree(site / "symphony")
    shutil.copytree(Path(symphony.__file__).parent, site / "symphony")


def restart(stage):
    run(stage, "restart")


def kill_and_start(stage):
    stage.kill_daemon()
    stage.start()


def wait_until_told(stage, name, words):
    until(f"{name} is told {words!r}", lambda: words in str(stage.events("turn/steer", name)))


@pytest.mark.parametrize("replace_daemon", [restart, kill_and_start])
def test_the_last_releases_workers_obey_todays_daemon_and_commands(stage, replace_daemon):
    install_last_release(site := stage.folder / "site")
    stage.env["PYTHONPATH"] = str(site)
    names = steered, paused, capped = [stage.linear.add() for _ in range(3)]
    opening = [["work"], ["tokens", 100, 10]]
    stage.plan(steered, [*opening, ["hold", "finish"], ["tokens", 20, 2], stage.move("Human Review")])
    stage.plan(paused, [*opening, ["hold"]])
    stage.plan(capped, [*opening, ["hold", "spend"], ["tokens", 1000, 0], ["hold"]])
    stage.start()
    agents = [turn["pid"] for turn in stage.wait("turn/start", count=3)]
    until("each has spent", lambda: all(stage.record(name).tokens for name in names))
    assert not any(stage.record(name).run.skips_optional for name in names), "these are not the release's workers"
    workers = [stage.record(name).run.pid for name in names]

    upgrade(site)
    replace_daemon(stage)
    until("all are adopted", lambda: stage.output().count("worker adopted") == 3)
    stage.configure(agent={"max_tokens_per_issue": 1000})
    until("the cap is known", lambda: stage.record(capped).caps == {"tokens": 1000})

    run(stage, "say", steered, "Use port 8080.")
    wait_until_told(stage, steered, "Use port 8080.")
    for name in names:
        stage.linear.comment(name, "Keep the old route.")
        stage.linear.edit(name, title="The missing detail.")
    stage.let_polls_pass(6)
    assert all(map(alive, agents)) and not stage.events("turn_end")

    run(stage, "pause", paused)
    stage.open_gate("spend")
    stage.open_gate("finish")
    until("the old workers have ended", lambda: not any(map(alive, workers)))
    assert "max_tokens_per_issue" in stage.row("blocked", capped)["reason"]
    until("every token is counted once", lambda: stage.status()["codex_totals"]["total_tokens"] == 1352)
    stage.let_polls_pass()
    ends = {event["workspace"]: event["status"] for event in stage.events("turn_end")}
    assert ends == {steered: "completed", paused: "interrupted", capped: "interrupted"}
    assert [stage.record(name).tokens for name in names] == [132, 110, 1110]
    assert len(stage.events("turn/start")) == 3
    assert len(stage.events("turn/steer")) == 1, "the release signs no comment, so this one may be the agent's own"
    assert "damaged" not in stage.output()

    run(stage, "resume", paused)
    assert "The missing detail." in stage.prompts(paused, 2)[1]
    assert stage.record(paused).run.skips_optional and len(stage.events("thread/start", paused)) == 1


def test_a_live_worker_skips_an_optional_entry_of_a_later_release(stage):
    name = stage.linear.add()
    stage.plan(name, [["work"], ["tokens", 100, 10], ["hold", "finish"], ["tokens", 20, 2], stage.move("Human Review")])
    stage.start()
    stage.wait("turn/start")
    until("its worker has nothing more to write", lambda: stage.record(name).tokens)
    with open(find_folder(stage.state, name).journal, "a") as journal:
        journal.write(json.dumps([{"type": "not_yet_invented", "at": time.time(), "optional": True}]) + "\n")
    run(stage, "say", name, "Use port 8080.")
    wait_until_told(stage, name, "Use port 8080.")  # so the worker has read past that entry
    stage.open_gate("finish")
    assert stage.wait("turn_end")[0]["status"] == "completed"
    until("every token is counted once", lambda: stage.status()["codex_totals"]["total_tokens"] == 132)
    assert len(stage.events("turn/start")) == 1 and "damaged" not in stage.output()
