"""A real Gitea on loopback: one server for each test process, and a repository for each test."""

import atexit
import base64
import contextlib
import functools
import itertools
import os
import secrets
import shutil
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import requests

from tests.support.ports import free_port

PATIENCE_S = 90
CONFIG = """\
RUN_MODE = prod
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = bcrypt$4
[repository.pull-request]
DELAY_CHECK_FOR_INACTIVE_DAYS = -1
[indexer]
ISSUE_INDEXER_TYPE = db
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
logger.access.MODE = access
[log.access]
MODE = file
LEVEL = Info
FILE_NAME = {folder}/access.log
"""
# What the API cannot do to an issue. If another process writes to the database, a request that is under way fails
# with "database is locked". So these are triggers, which a milestone of that name sets off in Gitea's own connection.
REWRITES = {
    "age": "UPDATE issue SET updated_unix = updated_unix - 30 * 24 * 3600 WHERE id IN {issues}",
    "unblock_silently": "DELETE FROM issue_dependency WHERE issue_id IN {issues}",
    "credit_events_to_author": """UPDATE comment SET poster_id = (SELECT poster_id FROM issue WHERE id = issue_id)
        WHERE issue_id IN {issues}""",
}
REWRITTEN_ISSUES = "(SELECT id FROM issue WHERE repo_id = NEW.repo_id AND NEW.content IN ('all', `index` || ''))"


def eventually(look):
    """The first true value of `look`, for what a forge does in the background."""
    deadline = time.monotonic() + PATIENCE_S
    while not (seen := look()):
        assert time.monotonic() < deadline, f"still {seen!r} after {PATIENCE_S} s"
        time.sleep(0.1)
    return seen


@functools.cache
def server():
    if not (program := shutil.which("gitea")):
        pytest.skip("gitea is not on PATH; .ci/run installs it from conda-forge")
    return Server(program)


class Server:
    """Has the accounts maintainer, who owns the organisation `team`, and bot and stranger."""

    def __init__(self, program):
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-"))
        atexit.register(shutil.rmtree, self.folder, ignore_errors=True)
        port = free_port()
        self.origin, self.api_url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{port}/api/v1"
        (self.folder / "app.ini").write_text(CONFIG.format(folder=self.folder, port=port))
        command = [program, "--config", str(self.folder / "app.ini")]
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "USER": os.environ.get("USER", "root")}
        self._password, self._numbers, self.tokens = secrets.token_hex(12), itertools.count(1), {}
        self.http = requests.Session()
        self.http.trust_env = False
        subprocess.run([*command, "migrate"], env=env, check=True, capture_output=True)
        create = "admin user create --admin --username root-user --email root@example.invalid --password"
        subprocess.run([*command, *create.split(), self._password], env=env, check=True, capture_output=True)
        with contextlib.closing(sqlite3.connect(self.folder / "data/gitea.db")) as db:
            for name, statement in REWRITES.items():
                trigger = f"CREATE TRIGGER {name} AFTER INSERT ON milestone WHEN NEW.name = '{name}'"
                db.execute(f"{trigger} BEGIN {statement.format(issues=REWRITTEN_ISSUES)}; END")
        with open(self.folder / "gitea.log", "wb") as log:
            self._process = subprocess.Popen([*command, "web"], env=env, stdout=log, stderr=log)
        atexit.register(self._stop)
        eventually(self._answers)
        self.tokens["root-user"] = self.token("root-user", ["all"])
        for name in ("maintainer", "bot", "stranger"):
            self.add_user(name)
        self.api("POST", "/orgs", {"username": "team"})

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "gitea.log").read_text()
        try:
            return self.http.get(f"{self.api_url}/version", timeout=PATIENCE_S).ok
        except requests.ConnectionError:
            return False

    def _stop(self):
        self._process.kill()
        self._process.wait()

    def add_user(self, name):
        fields = {"username": name, "email": f"{name}@example.invalid", "password": self._password}
        self.api("POST", "/admin/users", fields | {"must_change_password": False}, "root-user")
        self.tokens[name] = self.token(name, ["all"])

    def token(self, user, scopes):
        body = {"name": f"token-{next(self._numbers)}", "scopes": scopes}
        return self.http.post(f"{self.api_url}/users/{user}/tokens", json=body, auth=(user, self._password)).json()[
            "sha1"
        ]

    def api(self, method, path, body=None, user="maintainer"):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        reply = self.http.request(method, self.api_url + path, json=body, headers=headers, timeout=PATIENCE_S)
        assert reply.ok, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def query(self, statement, *values):
        """For what the API cannot show."""
        read_only = f"file:{self.folder}/data/gitea.db?mode=ro"
        with contextlib.closing(sqlite3.connect(read_only, uri=True, timeout=PATIENCE_S)) as db:
            return db.execute(statement, values).fetchall()

    def new_repository(self, **settings):
        return Repository(self, f"app-{next(self._numbers)}", settings)


class Repository:
    """Public unless told otherwise, with one commit on main. The bot may write."""

    def __init__(self, server, name, settings):
        self.server, self.name, self.project = server, name, f"team/{name}"
        self.clone_url = f"{server.origin}/{self.project}.git"
        server.api("POST", "/orgs/team/repos", {"name": name, "auto_init": True, "default_branch": "main", **settings})
        self.api("PUT", "collaborators/bot", {"permission": "write"})

    def api(self, method, path, body=None, user="maintainer"):
        return self.server.api(method, f"/repos/{self.project}/{path}".rstrip("/"), body, user)

    def add_issue(self, title="Do the work", body="", user="maintainer", **fields):
        return self.api("POST", "issues", {"title": title, "body": body, **fields}, user)["number"]

    def rewrite(self, name, number="all"):
        """Applies one of REWRITES to an issue, or to all of them."""
        assert name in REWRITES
        self.api("POST", "milestones", {"title": name, "description": str(number)})

    def block(self, number, by, repository=None):
        blocker = {"owner": "team", "repo": (repository or self).name, "index": by}
        self.api("POST", f"issues/{number}/dependencies", blocker)

    def commit(self, name, text, branch="main", start=None):
        """The maintainer adds a file. With `start`, the branch is new."""
        branches = {"branch": start, "new_branch": branch} if start else {"branch": branch}
        content = base64.b64encode(text.encode()).decode()
        return self.api("POST", f"contents/{name}", {**branches, "content": content})["commit"]["sha"]

    def fail_next_job(self, log):
        """Acts as a runner of Gitea Actions, whose one job prints these lines and fails."""
        headers = {}

        def call(method, body):
            url = f"{self.server.origin}/api/actions/runner.v1.RunnerService/{method}"
            reply = self.server.http.post(url, json=body, headers=headers, timeout=PATIENCE_S)
            assert reply.ok, reply.text
            return reply.json()

        token = self.api("POST", "actions/runners/registration-token")["token"]
        runner = call("Register", {"name": "runner", "token": token, "labels": ["linux"]})["runner"]
        headers |= {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        task = eventually(lambda: call("FetchTask", {}).get("task"))["id"]
        lines = [{"time": "2026-01-01T00:00:00Z", "content": line} for line in log.splitlines()]
        call("UpdateLog", {"taskId": task, "rows": lines, "noMore": True})
        call("UpdateTask", {"state": {"id": task, "result": "RESULT_FAILURE", "stoppedAt": "2026-01-01T00:00:01Z"}})
