"""One real daemon under test, with its own folder, a stand-in for Linear, and scripted agents."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil
import yaml

from symphony.journal.layout import StateFolder
from symphony.journal.reader import read_record
from symphony.status.detail import find_folder
from symphony.status.model import read_status
from tests.support.ports import free_port
from tests.support.trackers.linear import SLUG_ID, TOKEN, Linear

AGENT = Path(__file__).with_name("agent.py")
PROGRAMS = Path(sys.executable).parent
PROMPT = "Work on {{ issue.identifier }}: {{ issue.title }}{% if attempt %} (attempt {{ attempt }}){% endif %}"
HOLD = [["work"], ["hold"]]
PATIENCE_S = 60  # only ends a test that has failed; nothing asserts on speed


def until(what, probe, timeout=PATIENCE_S):
    deadline, pause_s = time.monotonic() + timeout, 0.03
    while not (found := probe()):
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.3, 0.12)  # the probes share two cores with what they wait for
    return found


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def merged(base, extra):
    both = {key: merged(base[key], value) for key, value in extra.items() if isinstance(base.get(key), dict)}
    return {**base, **extra, **both}


class Stage:
    def __init__(self, folder, latency=0.0):
        self.folder = folder.resolve()
        for name in ("plans", "gates", "home", "repo"):
            (self.folder / name).mkdir(parents=True)
        self.workflow = self.folder / "repo" / "WORKFLOW.md"
        self.workspaces = self.folder / "workspaces"
        self.state = StateFolder(str(self.folder / "state"))
        self.linear = Linear(latency)
        self.port = free_port()
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "CODEX_"))}
        self.env = inherited | {"HOME": str(self.folder / "home"), "LINEAR_API_KEY": TOKEN}
        self.env["TEST_STAGE"] = str(self.folder)
        self.codex = shlex.join([sys.executable, "-SE", str(AGENT), str(self.folder)])
        self.program = [PROGRAMS / "symphony"]
        self.daemon = None
        self.plan("default", HOLD)
        self.configure()

    def configure(self, prompt=PROMPT, **sections):
        """Writes WORKFLOW.md. A tracker of another kind, or with a provider, replaces the Linear stand-in."""
        config = {
            "tracker": {
                "kind": "linear",
                "endpoint": self.linear.url,
                "api_key": "$LINEAR_API_KEY",
                "project_slug": SLUG_ID,
                "active_states": ["Todo", "In Progress"],
                "terminal_states": ["Done", "Canceled", "Duplicate"],
            },
            "polling": {"interval_ms": 200},
            "state": {"root": self.state.path},
            "workspace": {"root": str(self.workspaces), "min_free_mb": 1, "spare_mb": 0},
            "agent": {"max_retry_backoff_ms": 200},
            "codex": {"command": self.codex},
        }
        tracker = sections.get("tracker", {})
        if tracker.get("provider") or tracker.get("kind", "linear") != "linear":
            del config["tracker"]
        front = yaml.safe_dump(merged(config, sections), allow_unicode=True)
        self.write_workflow(f"---\n{front}---\n{prompt}\n".encode())

    def write_workflow(self, content):
        draft = self.workflow.with_suffix(".tmp")
        draft.write_bytes(content)
        draft.replace(self.workflow)

    def plan(self, workspace, *turns):
        """One list of steps for each turn; see agent.py."""
        (self.folder / "plans" / f"{workspace}.json").write_text(json.dumps(turns))

    def move(self, state):
        """The step in which the agent moves its own issue through `linear_graphql`."""
        return ["move", self.linear.states[state]["id"]]

    def open_gate(self, name):
        (self.folder / "gates" / name).touch()

    def start(self, *, http=False):
        flags = ["--port", str(self.port)] if http else []
        with open(self.folder / "daemon.log", "ab") as log:
            self.daemon = subprocess.Popen(
                [*self.program, self.workflow, *flags],
                cwd=self.workflow.parent,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self.daemon

    def kill_daemon(self):
        self.daemon.kill()
        self.daemon.wait()

    def ctl(self, *args):
        argv = [PROGRAMS / "symphonyctl", *args]
        return subprocess.run(argv, cwd=self.workflow.parent, env=self.env, capture_output=True, text=True, timeout=120)

    def status(self):
        return read_status(self.state)

    def row(self, section, identifier):
        """The issue's row in one list of the status, once it is there."""

        def find():
            return next((row for row in self.status()[section] if row["issue_identifier"] == identifier), None)

        return until(f"{identifier} is listed under {section}", find)

    def record(self, identifier):
        return read_record(find_folder(self.state, identifier))

    def api(self, path="state", method="GET"):
        """The reply, or {} while the server does not answer with success."""
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}/api/v1/{path}", method=method)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), opener.open(request, timeout=20) as reply:
            return json.load(reply)
        return {}

    def output(self):
        return (self.folder / "daemon.log").read_text(errors="replace")

    def events(self, kind, workspace=None):
        log = self.folder / "agent.jsonl"
        lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
        wanted = (json.loads(line) for line in lines if f'"kind": "{kind}"'.encode() in line)
        return [event for event in wanted if workspace in (None, event["workspace"])]

    def wait(self, kind, workspace=None, count=1, timeout=PATIENCE_S):
        what = f"{count} x {kind} in {workspace or 'any workspace'}"
        until(what, lambda: len(self.events(kind, workspace)) >= count, timeout)
        return self.events(kind, workspace)

    def prompts(self, workspace, count=1):
        turns = self.wait("turn/start", workspace, count)
        return ["\n".join(part["text"] for part in turn["params"]["input"]) for turn in turns]

    def started(self):
        """Workspaces in the order of their first turn."""
        return list(dict.fromkeys(event["workspace"] for event in self.events("turn/start")))

    def let_polls_pass(self, count=3):
        """Gives the daemon its chances to do what a test expects it not to."""
        target = len(self.linear.requests) + count
        until(f"{count} more requests", lambda: len(self.linear.requests) >= target)

    def processes(self):
        """Every live process that descends from this stage's daemon, reparented or not."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("TEST_STAGE") == str(self.folder):
                    found.append(process)
        return found

    def end_processes(self):
        """A power cut, as far as processes go: all are frozen first, so that none sees another die."""
        while leftovers := self.processes():
            for end in (psutil.Process.suspend, psutil.Process.kill):
                for process in leftovers:
                    with contextlib.suppress(psutil.Error):
                        end(process)
            time.sleep(0.02)
        if self.daemon:
            self.daemon.kill()
            self.daemon.wait()

    def close(self):
        self.end_processes()
        self.linear.close()
