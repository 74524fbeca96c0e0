import base64
import http.server
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from symphony.workspaces.git import commands, publishing, store
from symphony.workspaces.git.errors import AccessRefused, BaseMissing, GitError, GitUnusable, RemoteUnreachable
from symphony.workspaces.git.mirror import QUEUE_BRANCH, Identity, branch_name, mirror_name, user_identity
from symphony.workspaces.git.remote import Remote
from tests.support.ports import free_port
from tests.support.sshd import Sshd
from tests.support.stage import until

TOKEN = "t0ken-$with'odd%20signs"


@pytest.fixture
def served(project):
    """The project's folder over HTTP, for the holder of TOKEN. Notes every command line that is there meanwhile."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.command_lines += [str(child.info) for child in psutil.process_iter(["cmdline"])]
            given = base64.b64decode(self.headers.get("Authorization", "Basic ")[6:]).decode()
            path, _, query = self.path.partition("?")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if given.partition(":")[2] != TOKEN:
                head = b"401 No\r\nWWW-Authenticate: Basic realm=x\r\nContent-Type: text/plain\r\n\r\n"
                return self.wfile.write(b"HTTP/1.0 " + head + f"Bad login {given}".encode())
            env = {"GIT_PROJECT_ROOT": str(project.folder), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "bot"}
            env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
            env |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "PATH": os.environ["PATH"]}
            answer = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
            return self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

        do_POST = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.command_lines, server.url = [], f"http://127.0.0.1:{server.server_port}/origin.git"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def count_fetches(mirror, monkeypatch):
    fetches, download = [], mirror.download
    monkeypatch.setattr(mirror, "download", lambda *words: fetches.append(1) or download(*words))
    return fetches


def test_every_identifier_has_a_legal_branch_of_its_own():
    odd = [
        "",
        ".",
        "a..b",
        "a.lock",
        "a b",
        "a-b",
        "a/b",
        "#12",
        "-x",
        "x.",
        "日本",
        "中国",
        "@{",
        "--queue",
        "a" * 300,
    ]
    names = [branch_name(each) for each in [*odd, "a" * 301, branch_name("a b").removeprefix("symphony/")]]
    assert len({*names, QUEUE_BRANCH}) == len(names) + 1 and branch_name("TASK-1") == "symphony/TASK-1"
    assert all(subprocess.call(["git", "check-ref-format", f"refs/heads/{name}"]) == 0 for name in names)


def test_mirror_holds_only_the_base_its_tags_and_the_issues_branches(project):
    private = project.person(
        "git tag -am Release v1; git switch -qc mine; put private; git tag mine-1; git rev-parse HEAD;"
        "git push -q --tags origin mine main:refs/heads/symphony/T-1"
    )
    tips = project.mirror.fetch()
    assert set(project.mirror.refs()) == {"refs/heads/main", "refs/heads/symphony/T-1", "refs/tags/v1"}
    assert tips.branches == {"symphony/T-1": tips.base} and not project.mirror.known(private)


def test_base_is_the_default_branch_but_never_what_a_checkout_has_out(project):
    project.person("git switch -qc trunk; put other; git push -q origin trunk")
    project.person("git symbolic-ref HEAD refs/heads/trunk", project.origin)
    assert project.mirror.fetch().base_name == "trunk"
    assert project.use(project.clone, name="second.git").fetch().base_name == "main"
    with pytest.raises(BaseMissing, match="has no branch develop"):
        project.use(project.origin, base="develop").fetch()
    with pytest.raises(BaseMissing, match="no branch's name"):
        project.use(project.origin, base="a:b")
    project.person("git init -q --bare ../empty.git")
    with pytest.raises(BaseMissing, match="first commit"):
        project.use(project.folder / "empty.git", name="third.git").fetch()


def test_starts_at_one_moment_share_a_fetch_and_a_quiet_poll_makes_none(project, monkeypatch):
    fetches, decided = count_fetches(project.mirror, monkeypatch), time.time()
    with ThreadPoolExecutor(8) as pool:
        assert len({tips.base for tips in pool.map(project.mirror.fetch, [decided] * 8)}) == 1
    assert project.mirror.poll() == project.mirror.tips() and len(fetches) == 1
    moved = project.person("put more; git push -q origin main main:refs/heads/symphony/T-1; git rev-parse HEAD")
    assert project.mirror.poll().branches == {"symphony/T-1": moved} and project.mirror.tips().base == moved
    project.person("find . -exec touch -t 200001010000 {} +", project.origin)
    quiet = project.mirror.poll()
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", None)
        assert project.mirror.poll() == quiet
    project.person("git push -q origin :symphony/T-1")
    assert project.mirror.poll().branches == {}


def test_stale_locks_stop_nothing_and_tidying_drops_no_object(project, monkeypatch):
    lost = project.change("T-1", "put gone")
    project.person("git push -q origin :symphony/T-1")
    project.person("touch packed-refs.lock refs/heads/main.lock refs/heads/symphony/T-1.lock", project.mirror.path)
    assert project.move_base("put more").branches == {}
    monkeypatch.setattr(store, "MOST_PACKS", -1)
    project.mirror.tidy()
    assert project.mirror.git("count-objects").startswith("0 objects")
    assert project.mirror.git("show", f"{lost}:gone") == "gone"


def test_token_reaches_only_the_server(project, served):
    project.person("git config --global credential.helper store")
    for url, token in (
        (served.url, TOKEN),
        (served.url.replace("//", f"//bot:{TOKEN.replace('%', '%25')}@"), ""),
    ):
        project.use(url, token, name=mirror_name(url))
        workspace = project.start(f"T-{bool(token)}")
        publishing.check_push(project.mirror)
        project.submit(workspace, "put file")
        assert "file" in project.files(workspace.branch)
    assert not any("t0ken" in line for line in served.command_lines if "'git" in line)
    assert subprocess.call(["grep", "-rq", "t0ken", project.folder]) == 1


def test_failures_are_told_apart_without_a_prompt_or_the_token(project, served):
    for url, token, kind in (
        (served.url, "", AccessRefused),
        (served.url, "wrong-t0ken", AccessRefused),
        (project.folder / "missing", "", AccessRefused),
        (f"http://127.0.0.1:{free_port()}/x.git", "wrong-t0ken", RemoteUnreachable),
    ):
        with pytest.raises(kind, match=r"repository\.url") as failure:
            project.use(url, token).fetch()
        assert "t0ken" not in str(failure.value)


def test_submodule_gets_the_token_only_on_the_same_server():
    remote = Remote("https://git.example.com/team/app.git", "secret")
    assert remote.submodule("../lib.git").url == "https://git.example.com/team/lib.git"
    assert "secret" in remote.submodule("../lib.git").environment().values()
    assert "secret" not in remote.submodule("https://other.example.com/lib.git").environment().values()
    assert Remote("git@example.com:app.git").submodule("../lib.git").url == "git@example.com:lib.git"
    for url in ("/home/me/private", "file:///home/me/private", "ext::sh"):
        with pytest.raises(GitError, match="not on a git server"):
            remote.submodule(url)


def test_old_git_is_refused():
    commands.require_git("git version 2.39.5 (Apple Git-154)")
    with pytest.raises(GitUnusable, match=r"devbox has git 2\.34\.1.*2\.38 or newer"):
        commands.require_git("git version 2.34.1", "devbox")


def test_identity_is_the_users_own_if_there_is_one(project):
    assert user_identity() == Identity()
    project.person("git config --global user.name 'A B'; git config user.email ab@example.com")
    assert user_identity(str(project.clone)) == Identity("A B", "ab@example.com")


def test_command_ends_with_its_time_or_its_caller(tmp_path):
    assert commands.here("echo started; exec sleep 600", 0.2).status is None
    pid_file = tmp_path / "pid"
    code = f"from symphony.workspaces.git.commands import here; here('echo $$ >{pid_file}; exec sleep 600', 600)"
    with subprocess.Popen([sys.executable, "-c", code]) as caller:
        command = psutil.Process(int(until("it runs", lambda: pid_file.exists() and pid_file.read_text())))
        caller.kill()
    until("it is gone", lambda: not command.is_running() or command.status() == "zombie")


def test_ssh_url_uses_the_users_keys_and_asks_nothing(project, monkeypatch):
    server = Sshd(project.folder)
    try:
        # ssh finds its own files by the account's home, so a wrapper names the test's.
        wrapper = project.folder / "bin" / "ssh"
        wrapper.parent.mkdir()
        wrapper.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {server.config} "$@"\n')
        wrapper.chmod(0o755)
        monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
        assert project.use(f"ssh://{server.address}{project.origin}").fetch().base_name == "main"
        server.config.write_text("UserKnownHostsFile /dev/null\n")
        with pytest.raises(AccessRefused, match="Host key verification failed"):
            project.mirror.fetch()
    finally:
        server.close()
