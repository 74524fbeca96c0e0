"""`symphony --demo`: the real daemon and the real sandboxed Codex on a sample board. Only the model is scripted."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from symphony.demo import sample
from symphony.demo.model import ScriptedModel, write_codex_home
from symphony.demo.reviewer import Reviewer
from symphony.errors import SymphonyError
from symphony.journal.layout import TRASHED, StateFolder
from symphony.status.model import read_status
from symphony.status.shapes.fleet import Status
from symphony.web.access import new_token
from symphony.workspaces.git.commands import require_git

PATIENCE_S = 300
_DAEMON = "from symphony.cli.daemon import main; main(prog_name='symphony')"


def run_demo(port: int | None) -> int:
    require_git()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(prefix="symphony-demo-", ignore_cleanup_errors=True) as scratch,
        ScriptedModel(sample.Script()) as model,
    ):
        folder = Path(scratch).resolve()
        env = _environment(folder, model.base_url)
        sample.lay_out(folder, env)
        _say(f"Symphony demo, in the scratch folder {folder}")
        _say("The daemon, Codex, its sandbox and git are real. The model is scripted, as is the reviewer: no cost.\n")
        for identifier, (title, _, description) in sample.ISSUES.items():
            _say(f"  {identifier}  {title}. {description}")
        _say("")
        command = [sys.executable, "-c", _DAEMON, *([] if port is None else ["--port", str(port)])]
        daemon = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, start_new_session=True)
        try:
            _watch(daemon, folder, env)
        except KeyboardInterrupt:
            return 130
        finally:
            daemon.terminate()
            daemon.wait()
    return 0


def _environment(folder: Path, model_url: str) -> dict[str, str]:
    """Keeps the demo away from the user's own Codex login, git settings and state."""
    identity = {"NAME": "Scripted model", "EMAIL": "demo@example.invalid"}
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
        **{f"GIT_{role}_{name}": value for role in ("AUTHOR", "COMMITTER") for name, value in identity.items()},
        **dict.fromkeys(("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"), os.devnull),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
        "CODEX_HOME": str(write_codex_home(folder / "codex", model_url)),
        "XDG_CONFIG_HOME": str(folder / "config-home"),
        "XDG_DATA_HOME": str(folder / "data-home"),
        "XDG_STATE_HOME": str(folder / "state-home"),
    }


def _watch(daemon: subprocess.Popen[bytes], folder: Path, env: dict[str, str]) -> None:
    state = StateFolder(str(folder / "state"))
    status = _await_end(daemon, state, Reviewer(folder, env))
    if not (url := status["daemon"].get("url") or ""):
        daemon.terminate()
        daemon.wait()
    totals = read_status(state)["codex_totals"]
    _say(f"\nAll {len(sample.ISSUES) + 1} issues are merged, {sample.FOLLOW_UP} being a follow-up that an agent filed.")
    _say(f"It took {totals['runs']} runs and {totals['total_tokens']:,} scripted tokens. The main branch:\n")
    log = ["git", "--no-pager", "log", "--format=%h %s", "main"]
    subprocess.run(log, cwd=folder / "recipes", env=env, check=True)
    if url:
        _say(f"\n{_link(url, state)}\nCtrl-C ends the demo.")
        with contextlib.suppress(KeyboardInterrupt):
            daemon.wait()


def _await_end(daemon: subprocess.Popen[bytes], state: StateFolder, reviewer: Reviewer) -> Status:
    deadline, url = time.monotonic() + PATIENCE_S, ""
    while True:
        status = read_status(state)
        if not url and (url := status["daemon"].get("url") or ""):
            _say(_link(url, state))
        if len(state.issue_keys(TRASHED)) > len(sample.ISSUES) and not status["running"]:
            time.sleep(0.2)  # the daemon publishes its totals a moment after the last move
            return status
        if status["attention"]:
            raise SymphonyError(f"The demo cannot go on: {status['attention'][0]['reason']}")
        if daemon.poll() is not None or time.monotonic() > deadline:
            raise SymphonyError("The demo did not finish. The daemon's lines above say why.")
        reviewer.look_at(status)
        time.sleep(0.1)


def _link(url: str, state: StateFolder) -> str:
    return f"The dashboard is at {url}/#token={new_token(state)}"


def _say(text: str) -> None:
    print(text, flush=True)
