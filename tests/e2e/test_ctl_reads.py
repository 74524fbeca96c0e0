"""symphonyctl's reads, against a real daemon."""

import json
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from symphony.cli.output.columns import width_of
from symphony.text import printable
from tests.cli.running import Background, read, run
from tests.support.stage import PROGRAMS, Stage, until

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m"
COMPLETIONS = {
    "bash": 'eval "$(symphonyctl completion bash)"; COMP_WORDS=(symphonyctl show eng-); COMP_CWORD=2; '
    '_symphonyctl_completion symphonyctl; echo "${COMPREPLY[@]}"',
    "zsh": 'compdef() { }; _describe() { echo $completions_with_descriptions }; eval "$(symphonyctl completion zsh)"; '
    "words=(symphonyctl show eng-); CURRENT=3; _symphonyctl_completion; true",
    "fish": "symphonyctl completion fish | source; complete -C 'symphonyctl show ENG-'",
}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """ENG-1 runs, 2 has asked, 3 has failed, 4 runs, 5 is queued, 6 waits for 7, and 7 is in the backlog."""
    stage = Stage(tmp_path_factory.mktemp("fleet"))
    stage.configure(agent={"max_concurrent_agents": 2, "max_retry_backoff_ms": 300_000})
    for title in (f"修复 🎉 {ESCAPES}" * 20, "Ask", "Fail", "Run", "Queue", "Wait"):
        stage.linear.add(title=title)
    stage.linear.edit("ENG-6", blocked_by=[stage.linear.add("Backlog")])
    stage.plan("ENG-1", [["work"], ["tokens", 1000, 234], ["say", f"Tests pass {ESCAPES}\nnow"], ["sleep", 300]])
    stage.plan("ENG-2", [["tool", "ask_human", {"question": f"Which region? {ESCAPES}"}]])
    stage.plan("ENG-3", [["tokens", 5, 1], ["fail", f"It broke {ESCAPES}"]])
    try:
        stage.start()
        for section, identifier in (("blocked", "ENG-2"), ("retrying", "ENG-3"), ("running", "ENG-4")):
            stage.row(section, identifier)
        until("the tokens are counted", lambda: stage.status()["codex_totals"]["total_tokens"] == 1240)
        yield stage
    finally:
        stage.close()


def test_status_puts_what_needs_a_person_first(fleet):
    text = run(fleet, "status").stdout
    headings = re.findall(r"^(Needs you|Running|Retrying|Blocked|Queued|Tokens|Tracker)", text, re.MULTILINE)
    assert headings == ["Needs you", "Running", "Retrying", "Blocked", "Queued", "Tokens", "Tracker"]
    for words in ("symphonyctl say ENG-2 TEXT", "all 2 slots are taken", "blocked by ENG-7 (Backlog)", "1.2k of 1B"):
        assert words in text
    assert re.search(f"running .* {fleet.workflow}", run(fleet, "status", cwd=fleet.folder).stdout)


@pytest.mark.parametrize("args", [["status"], ["show", "eng-1"], ["show", "eng-3"], ["logs", "eng-1"], ["logs"]])
def test_no_escape_is_passed_on(fleet, args):
    text, body = run(fleet, *args).stdout, run(fleet, *args, "--json").stdout
    assert text and text == printable(text)
    assert body.isascii() and "\x1b" not in body and all(map(json.loads, body.splitlines()))


def test_a_terminal_gets_colour_and_lines_that_fit(fleet):
    with Background(fleet, "status", size=(61, 24)) as status:
        text = status.finish()
    assert "\x1b[32mrunning" in text and not re.search(r"\x1b(?!\[[0-9;]*m)", text)
    assert max(map(width_of, printable(text).splitlines())) in (60, 61)
    with Background(fleet, "status", size=(61, 24), env={"NO_COLOR": "1"}) as status:
        assert "\x1b" not in status.finish()


def test_watch_fits_the_screen_and_gives_it_back(fleet):
    with Background(fleet, "status", "--watch", size=(80, 23)) as watch:
        watch.shows("\x1b[J")
        watch.process.send_signal(signal.SIGTERM)
        text = watch.finish()
    frame = printable(text.partition("\x1b[J")[0]).splitlines()
    assert (
        len(frame) <= 23
        and frame[-1].startswith("Tracker")
        and {"Queued (1)", "Waiting for blockers (1)"} <= set(frame)
    )
    assert text.endswith("\x1b[?25h\x1b[?1049l") and watch.process.returncode == 130


@pytest.mark.parametrize("command", ["status", "show ENG-3", "logs ENG-3"])
def test_reading_imports_nothing_heavy(fleet, command):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); "
    code += "from symphony.cli.ctl import main; main()"
    done = run(fleet, "-c", code, *command.split(), program=sys.executable)
    heavy = r"yaml|pydantic|requests|filelock|jinja2|psutil|flask|symphony\.(scheduler|daemon|worker|trackers|tasks)"
    assert "symphony.cli.ctl" in done.stderr and done.stdout
    assert not [name for name in done.stderr.split() if re.match(heavy, name)]


def test_show_explains_what_the_state_knows_and_asks_the_tracker_for_the_rest(fleet):
    text = run(fleet, "show", "eng-3").stdout
    assert re.search(r"1 .* failed +The turn failed: It broke", text)
    assert str(fleet.workspaces / "ENG-3") in text and fleet.record("ENG-3").thread in text
    unknown = read(fleet, "show", "eng-7")
    assert unknown["reason"] == "its state, Backlog, is not active"
    assert unknown.keys() == read(fleet, "show", "eng-1").keys()
    run(fleet, "show", "ENG-404", expect=4)
    assert "LINEAR_API_KEY" in run(fleet, "show", "eng-7", env={"LINEAR_API_KEY": ""}, expect=1).stderr


def test_logs_are_readable(fleet):
    assert re.search(r"message +Tests pass 31m\n {25}now\n", run(fleet, "logs", "ENG-1").stdout)
    assert re.search(r"warning ENG-2: needs you: Which region", run(fleet, "logs", "-n", "0").stdout)
    assert run(fleet, "logs", "ENG-5").stderr == "Nothing has been logged yet.\n"


def test_usage_by_day_and_by_issue(fleet):
    assert re.search(r"ENG-1 +1,234 +1,000 +234", run(fleet, "usage", "--by", "issue").stdout)
    week = read(fleet, "usage", "--since", "1W")
    assert week["since"] == time.strftime("%Y-%m-%d", time.gmtime(time.time() - 6 * 86_400))
    assert week["total"]["total_tokens"] == 1240 and week["total"]["outcomes"] == {"asked": 1, "failed": 1}
    assert run(fleet, "usage", "--since", "2999-1-5").stdout == "Nothing has been spent since 2999-01-05.\n"


def test_prompt_is_what_the_agent_got(fleet):
    assert run(fleet, "prompt", "eng-4").stdout == fleet.prompts("ENG-4")[0] + "\n"
    assert read(fleet, "prompt", "eng-4", "--attempt", "2")["prompt"] == "Work on ENG-4: Run (attempt 2)"


@pytest.mark.parametrize("shell", COMPLETIONS)
def test_shells_complete_identifiers(fleet, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs the package {shell}")
    if shell == "fish":  # without this folder, its first start indexes every manual page
        Path(fleet.env["HOME"], ".local/share/fish/generated_completions").mkdir(parents=True)
    path = {"PATH": f"{PROGRAMS}:{fleet.env['PATH']}"}
    offered = run(fleet, "-c", COMPLETIONS[shell], program=shell, env=path).stdout
    assert set(re.findall(r"ENG-\d", offered)) == {f"ENG-{n}" for n in range(1, 7)} and "\x1b" not in offered
