"""What holds for every command: finding the project, exit codes, hostile surroundings, and the reference."""

import os
import re
import subprocess
from pathlib import Path

import click

from symphony.cli.ctl import main
from symphony.journal.layout import StateFolder
from symphony.journal.registry import Registry
from tests.cli.running import CTL, read, run

REFERENCE = Path(__file__).parents[2] / "docs/symphonyctl.md"


def register(stage, workflow, state):
    os.makedirs(state.path, exist_ok=True)
    Registry(str(stage.folder / "home/.local/state/symphony")).add(str(workflow), state)


def test_the_workflow_is_found_above_or_named_on_either_side_of_the_command(stage):
    below = stage.workflow.parent / "a/b"
    below.mkdir(parents=True)
    assert "No daemon" in run(stage, "resume", cwd=below).stderr
    run(stage, "--workflow", "repo", "pause", cwd=stage.folder)
    assert read(stage, "status", "--workflow", stage.workflow, cwd=stage.folder, expect=3)["paused"]
    assert "symphonyctl init" in run(stage, "pause", cwd=stage.folder, expect=1).stderr


def test_in_a_workspace_the_workflow_that_owns_it_is_found(stage):
    stage.linear.add()
    stage.configure(hooks={"after_create": "mkdir src && echo 'A copy.' > WORKFLOW.md"})
    stage.start()
    stage.wait("turn/start")
    inside = stage.workspaces / "ENG-1/src"
    assert str(stage.workflow) in run(stage, "status", cwd=inside).stdout
    (inside.parent / ".owners").mkdir()
    (inside.parent / ".owners/src").write_text(f"key\n{inside.parent}/WORKFLOW.md")
    assert str(stage.workflow) in run(stage, "status", cwd=inside).stdout
    (inside.parent / ".owners/src").unlink()
    os.mkfifo(inside.parent / ".owners/src")
    assert str(stage.workflow) in run(stage, "status", cwd=inside).stdout
    register(stage, inside.parent / "WORKFLOW.md", StateFolder(str(stage.folder / "tried")))
    assert "ENG-1/WORKFLOW.md" in run(stage, "status", cwd=inside.parent, expect=3).stdout


def test_the_demo_cannot_be_detached(stage):
    assert "foreground" in run(stage, "--demo", "--detach", program=CTL.with_name("symphony"), expect=2).stderr


def test_a_registered_state_needs_no_sound_workflow_until_it_is_gone(stage):
    elsewhere = StateFolder(str(stage.folder / "elsewhere"))
    register(stage, stage.workflow, elsewhere)
    stage.write_workflow(b"---\nagent: [\n---\n")
    assert "not running" in run(stage, "status", expect=3).stdout
    os.rmdir(elsewhere.path)
    assert "WORKFLOW.md:3" in run(stage, "status", expect=1).stderr


def test_outside_any_project_a_damaged_workflow_hides_no_other(stage):
    damaged = StateFolder(str(stage.folder / "damaged"))
    register(stage, stage.workflow, stage.state)
    register(stage, "/srv/WORKFLOW.md", damaged)
    Path(damaged.journal).write_text("nonsense\nmore\n")
    text = run(stage, "status", cwd=stage.folder, expect=3).stdout
    assert re.search(r"unreadable .*journal.jsonl:1", text) and re.search(f"not running .*{stage.workflow}", text)


def test_controls_that_need_a_daemon_exit_3_without_one(stage):
    register(stage, stage.workflow, stage.state)
    for command in ("refresh", "stop", "restart", "dashboard"):
        assert "No daemon is running" in run(stage, command, expect=3).stderr
    run(stage, "pause", "ENG-404", expect=4)
    assert "2026-01-31" in run(stage, "usage", "--since", "soon", expect=2).stderr


def test_a_closed_pipe_ends_it_quietly(stage):
    ours, theirs = os.pipe()
    os.close(ours)
    stage.env.pop("PYTHONUNBUFFERED", None)
    options = {"cwd": stage.workflow.parent, "env": stage.env, "stdout": theirs, "stderr": subprocess.PIPE}
    done = subprocess.run([CTL, "status"], **options)
    os.close(theirs)
    assert done.stderr == b""


def test_an_ascii_locale_neither_fails_nor_spoils_what_is_stored(stage):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    stage.configure(tracker={"kind": "local"})
    assert read(stage, "issue", "add", "Café 修复", env=ascii_only)["title"] == "Café 修复"
    assert "Caf? ??" in run(stage, "issue", "list", env=ascii_only).stdout


def test_the_help_and_the_reference_name_every_command_and_option(stage):
    context, reference, help = click.Context(main), REFERENCE.read_text(), run(stage, "--help").stdout
    for name in main.list_commands(context):
        assert f"\n  {name} " in help and f"`{name}" in reference
        command = main.get_command(context, name)
        for each in getattr(command, "commands", {name: command}).values() if name != "task" else ():
            for option in (parameter for parameter in each.params if isinstance(parameter, click.Option)):
                assert any(spelling in reference for spelling in option.opts), option.opts
