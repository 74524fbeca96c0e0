"""`symphonyctl restart` while a turn runs, with the daemon's code changing under it."""

import shutil
import sys
from pathlib import Path

import pytest

import symphony
from symphony.daemon.startup.handover import SIGNALS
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

    sound = append("worker/run/runner.py", "def broken(:")
    assert "SyntaxError" in run(stage, "restart", expect=1).stderr
    until("the daemon logs why", lambda: "SyntaxError" in stage.output())
    (stage.folder / "daemon.log").write_text("")  # the stage fails a test on any other traceback
    (installed / "worker/run/runner.py").write_text(sound)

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


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.slow
def test_what_a_restarted_daemon_starts_can_be_ended_by_a_signal(stage):
    ssh = stage.folder / "bin" / "ssh"
    ssh.parent.mkdir()
    ssh.write_text(f"#!/bin/bash\nexec grep SigBlk /proc/self/status >>{stage.folder}/masks\n")
    ssh.chmod(0o755)
    stage.env["PATH"] = f"{ssh.parent}:{stage.env['PATH']}"
    stage.start()
    stage.let_polls_pass()
    run(stage, "restart")
    stage.let_polls_pass()
    stage.configure(worker={"ssh_hosts": ["127.0.0.1"]})
    masks = until("ssh is run", lambda: (stage.folder / "masks").exists() and (stage.folder / "masks").read_text())
    assert not [number for number in SIGNALS if int(masks.split()[1], 16) >> (number - 1) & 1]
