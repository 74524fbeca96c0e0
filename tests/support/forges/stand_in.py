"""What the stand-ins of forges share: a real bare repository served over HTTP, and its pull requests."""

import base64
import hashlib
import itertools
import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import unquote, urlencode, urlsplit

from tests.support.trackers.server import StandIn

PROJECT = "team/app"
TOKEN = "token-of-the-bot"
WRITERS = ("maintainer", "bot")


def git(folder, *arguments, stdin="", check=True):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
    command = ["git", "-c", "user.name=Forge", "-c", "user.email=forge@example.invalid", "-C", folder, *arguments]
    done = subprocess.run(command, input=stdin, env=env, text=True, capture_output=True)
    assert not (check and done.returncode), done.stderr
    return None if done.returncode else done.stdout.strip()


def routed(method, pattern):
    """Marks a handler. It gets the request, and the pattern's groups with numbers as such."""

    def mark(handler):
        handler.route = method, re.compile(pattern)
        return handler

    return mark


@dataclass
class Pull:
    number: int
    branch: str
    base: str
    title: str
    body: str
    head: str
    updated: datetime
    from_fork: bool = False
    state: str = "open"
    draft: bool = False
    merge_commit: str | None = None
    unchecked_reads: int = 1  # mergeability is computed only once somebody has asked
    versions: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    removals: list = field(default_factory=list)


class GitForge(StandIn):
    """People act through a subclass's methods, and through `commit` or a push to `clone_url`."""

    def __init__(self, folder, **options):
        super().__init__(**options)
        self.folder, self.bare = folder, folder / f"{PROJECT}.git"
        self.clone_url = f"{self.origin}/{PROJECT}.git"
        self.pulls, self.queue, self.ids = {}, [], itertools.count(1001)
        self.visible, self.has_queue, self.bot_may_merge = True, False, True
        self.required_checks, self.must_be_current, self.needs_approval = [], False, False
        self.bare.mkdir(parents=True)
        self.git("init", "--bare", "-qb", "main", "--template=")
        self.git("update-ref", "refs/heads/main", self.git("commit-tree", "-m", "Start", self.git("mktree")))
        members = (getattr(type(self), name) for name in dir(type(self)))
        self._handlers = [member for member in members if isinstance(getattr(member, "route", None), tuple)]

    def git(self, *arguments, **options):
        return git(self.bare, *arguments, **options)

    def tip(self, branch):
        file = self.bare / "refs/heads" / branch
        return file.read_text().strip() if file.is_file() else None

    def commit(self, name, text, branch="main", start=None):
        with self.lock:
            parent, blob = self.tip(start or branch), self.git("hash-object", "-w", "--stdin", stdin=text)
            kept = [line for line in self.git("ls-tree", parent).splitlines() if not line.endswith(f"\t{name}")]
            tree = self.git("mktree", stdin="\n".join([*kept, f"100644 blob {blob}\t{name}\n"]))
            sha = self.git("commit-tree", "-p", parent, "-m", f"Add {name}", tree)
            self.git("update-ref", f"refs/heads/{branch}", sha)
            self.notice_pushes()
        return sha

    def notice_pushes(self):
        for pull in self.pulls.values():
            if pull.state == "open" and not pull.from_fork and self.tip(pull.branch) not in (None, pull.head):
                pull.head, pull.updated, pull.unchecked_reads = self.tip(pull.branch), self.now(), 1
                pull.versions.append((next(self.ids), pull.head, pull.updated))
                if pull in self.queue:
                    self.drop_from_queue(pull, "source branch was updated")

    def open_pull(self, branch, base, title="", body="", **fields):
        pull = Pull(len(self.pulls) + 1, branch, base, title, body, self.tip(branch), self.now(), **fields)
        pull.versions.append((next(self.ids), pull.head, pull.updated))
        self.pulls[pull.number] = pull
        return pull

    def has_open_pull(self, branch):
        return any(
            pull.branch == branch and pull.state == "open" and not pull.from_fork for pull in self.pulls.values()
        )

    def set_state(self, number, state):
        self.pulls[number].state, self.pulls[number].updated = state, self.now()

    def merged_tree(self, base, head):
        return self.git("merge-tree", "--write-tree", base, head, check=False)

    def is_behind(self, pull):
        return self.git("merge-base", pull.base, pull.head) != self.tip(pull.base)

    def trial_merge(self, pull):
        parents = "-p", self.tip(pull.base), "-p", pull.head
        return self.git("commit-tree", *parents, "-m", pull.title, self.merged_tree(pull.base, pull.head))

    def land(self, pull, method="merge"):
        tip = self.tip(pull.base)
        if method == "merge":
            tip = self.trial_merge(pull)
        elif method == "rebase" and not self.is_behind(pull):
            tip = pull.head
        else:
            steps = self.git("rev-list", "--reverse", f"{tip}..{pull.head}").split()
            for step in steps if method == "rebase" else [pull.head]:
                tip = self.git("commit-tree", "-p", tip, "-m", pull.title, self.merged_tree(tip, step))
        self.git("update-ref", f"refs/heads/{pull.base}", tip)
        pull.merge_commit = tip
        self.set_state(pull.number, "merged")

    def run_queue(self, passes=True):
        """Tests the front change together with the base. Returns the commit that was tested."""
        with self.lock:
            pull = self.queue[0]
            self.test_in_queue(pull, trial := self.trial_merge(pull), passes)
            if passes:
                self.land(self.queue.pop(0))
            else:
                self.drop_from_queue(pull, self.queue_failure, trial)
        return trial

    def route(self, request):
        path = urlsplit(request.target).path
        if path.startswith(f"/{PROJECT}.git/"):
            return self._serve_git(request)
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {}, self.error("Bad credentials")
        if not self.visible:
            return 404, {}, self.error("Not Found")
        for handler in self._handlers:
            if handler.route[0] == request.method and (found := handler.route[1].fullmatch(path)):
                groups = (int(part) if part.isdecimal() and len(part) < 9 else unquote(part) for part in found.groups())
                return self._with_etag(request, handler(self, request, *groups))
        return None

    def _with_etag(self, request, reply):
        status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
        if request.method != "GET" or status != 200 or isinstance(body, bytes):
            return status, headers, body
        tag = f'W/"{hashlib.sha256(json.dumps(body).encode()).hexdigest()}"'
        if request.headers.get("If-None-Match") == tag:
            return 304, {"ETag": tag}, b""
        return status, headers | {"ETag": tag}, body

    def page(self, request, rows, wrap=lambda page: page):
        size, number = min(int(request.params.get("per_page", 20)), 100), int(request.params.get("page", 1))
        following = f"{self.origin}{urlsplit(request.target).path}?{urlencode(request.params | {'page': number + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if number * size < len(rows) else {}
        return 200, headers, wrap(rows[(number - 1) * size : number * size])

    def _serve_git(self, request):
        login = base64.b64decode(request.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if login.partition(":")[2] != TOKEN:
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
        target = urlsplit(request.target)
        env = {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(self.folder), "GIT_HTTP_EXPORT_ALL": "1"}
        env |= {"REMOTE_USER": "bot", "REQUEST_METHOD": request.method, "PATH_INFO": target.path}
        env |= {"QUERY_STRING": target.query, "CONTENT_TYPE": request.headers.get("Content-Type", "")}
        env |= {"HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", "")}
        output = subprocess.run(["git", "http-backend"], input=request.raw, env=env, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.notice_pushes()
        return int(headers.pop("Status", "200")[:3]), headers, body
