"""`symphonyctl restart` while a turn runs, with the daemon's code changing under it."""

import shutil
from pathlib import Path

import symphony
from tests.cli.running import run
from tests.support.stage import HOLD, alive, until


def test_an_upgrade_interrupts_no_turn_and_a_bad_one_keeps_the_old_daemon(stage):
    installed = stage.folder / "site/symphony"
    shutil.copytree(Path(symphony.__file__).parent, installed)

    def append(module, code):
        before = (installed / module).read_text()
        (installed / module).write_text(f"{before}\n{code}\n")
        return before

    def version():
        return stage.status()["daemon"].get("version")

    stage.env["PYTHONPATH"] = str(installed.parent)
    stage.plan(stage.linear.add(), [["work"], ["hold", "go"], ["tokens", 7, 0]], HOLD)
    stage.start()
    del stage.env["PYTHONPATH"]  # symphonyctl itself stays sound
    agent = stage.wait("turn/start")[0]["pid"]
    append("__init__.py", '__version__ = "99.0.0"')

    sound = append("worker/run.py", "def broken(:")
    assert "SyntaxError" in run(stage, "restart", expect=1).stderr
    until("the daemon logs why", lambda: "SyntaxError" in stage.output())
    (stage.folder / "daemon.log").write_text("")  # the stage fails a test on any other traceback
    (installed / "worker/run.py").write_text(sound)

    stage.configure(agent={"max_turns": "many"})
    assert "agent.max_turns" in run(stage, "restart", expect=1).stderr
    assert version() == symphony.__version__
    stage.configure()

    assert run(stage, "restart").stdout == "The daemon has restarted.\n"
    assert version() == "99.0.0" and stage.daemon.poll() is None
    stage.linear.add()
    clients = {event["workspace"]: event["params"]["clientInfo"] for event in stage.wait("initialize", count=2)}
    assert [clients[name]["version"] for name in ("ENG-1", "ENG-2")] == [symphony.__version__, "99.0.0"]

    assert alive(agent) and not stage.events("turn_end")
    stage.open_gate("go")
    assert stage.wait("turn/start", "ENG-1", 2)[1]["pid"] == agent
    assert [event["status"] for event in stage.events("turn_end")] == ["completed"]
    until("the new daemon counts the turn's tokens", lambda: stage.status()["codex_totals"]["total_tokens"] == 7)
