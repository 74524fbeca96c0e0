"""Workspaces on the mirror and handing in, with the real Codex and git. Only the model is scripted."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from symphony.demo.model import call, say, shell
from symphony.status.detail import find_folder
from tests.e2e.test_hosts_slurm import cluster, model_for_jobs  # noqa: F401
from tests.e2e.test_hosts_ssh import MOVE, serve  # noqa: F401
from tests.support import task_people
from tests.support.paths import ROOT
from tests.support.stage import until
from tests.support.trackers.gitlab import GitLab

FORGE_TOKEN = "forge-token-0123456789"
FIRST_COMMIT = """
git init -qb main seed; cd seed; mkdir .agents; echo one >.agents/notes; echo start >README
git add .; git commit -qm Start; git clone -q --bare . ../origin.git; git remote add origin ../origin.git
"""


def person(stage, script, folder="seed"):
    names = {f"GIT_{role}_{field}": "person" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
    options = {"cwd": stage.folder / folder, "env": stage.env | names, "capture_output": True, "text": True}
    done = subprocess.run(["bash", "-ec", script], **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def run(command):
    return shell(command, yield_time_ms=30_000)


def commit(name, text="work"):
    return run(f"echo {text} >{name} && git add {name} && git commit -qm 'Write {name}'")


def submit(summary="Done.", **more):
    return call("submit", {"title": "The change", "summary": summary, **more})


def move(stage, issue, state):
    return call(
        "linear_graphql", {"query": MOVE, "variables": {"id": issue, "state": stage.linear.states[state]["id"]}}
    )


class Steps:
    """The model's replies, one for each request, and what it was told after each."""

    def __init__(self, model, *steps):
        self._model, self._steps, self._first = model, steps, len(model.requests)
        model.script = self._reply

    def _reply(self, request):
        number = len(self._model.requests) - self._first - 1
        return self._steps[number] if number < len(self._steps) else say("Finished, with care.")

    def result(self, number):
        later = until(f"step {number} has a result", lambda: self._model.requests[self._first + number + 1 :])
        return later[0].tool_output


def submission(stage, issue, number=1):
    until("it has run", lambda: stage.state.keys_of(issue))
    until(f"submission {number}", lambda: stage.record(issue).submissions >= number and not stage.record(issue).is_live)
    return stage.record(issue).change.submission


@pytest.fixture
def use(stage, model):
    """It also sees that no worker imports anything, which after an upgrade would be another version's code."""
    (late := stage.folder / "late-imports").touch()
    stage.env |= {"LATE_IMPORTS": str(late), "PYTHONPATH": str(ROOT / "tests" / "support" / "imports")}
    person(stage, FIRST_COMMIT, ".")
    stage.env["FORGE_LOGIN"] = FORGE_TOKEN

    def use(repository=(), **sections):
        repository = {"url": str(stage.folder / "origin.git"), "token": "$FORGE_LOGIN", **dict(repository)}
        stage.configure(repository=repository, tracker={"review_state": "Backlog"}, **sections)

    yield use
    assert late.read_text().split() == []


def test_submit_names_each_fault_to_the_thread_until_the_work_is_fit(stage, model, use):
    issue, outside = stage.linear.add(), stage.folder / "outside"
    verify = f"touch {outside}; test ! -e shots/a.png || exit 9; test -e fixed || {{ sleep 5; echo BOOM; exit 1; }}"
    use({"verify": f"{verify}; ! test -e edits || echo more >>README"}, codex={"stall_timeout_ms": 4000})
    (stage.folder / "repo/.env").write_text(FORGE_TOKEN)
    reach = f"env; cat {stage.folder}/repo/.env; touch $(git remote get-url origin)/x || echo closed; git branch"
    steps = Steps(
        model,
        run(f"{reach}; echo x >>README; mkdir shots; echo image >shots/a.png; touch shots/b; ln -s /etc link"),
        submit(evidence=["shots/a.png"]),
        submit(evidence=["link/passwd"]),
        submit(evidence=["../other"]),
        submit(f"It is {FORGE_TOKEN}."),
        run(f"rm link; echo {FORGE_TOKEN} >shots/b; git commit -qam {FORGE_TOKEN}"),
        submit(evidence=["shots/a.png", "shots/b"]),
        run("rm shots/b"),
        submit(evidence=["shots/a.png"]),
        run("git commit -q --amend -m Plain"),
        submit(evidence=["shots/a.png"]),
        run("touch fixed edits; git add fixed edits; git commit -qm Fix"),
        submit(evidence=["shots/a.png"]),
        run("git checkout -q README; git rm -q edits; git commit -qm Calm"),
        submit("Adds the fix.", evidence=[f"{stage.workspaces}/{issue}/shots/a.png"]),
    )
    stage.start()
    assert FORGE_TOKEN not in steps.result(0) and "closed" in steps.result(0) and f"symphony/{issue}" in steps.result(0)
    assert all(name in steps.result(1) for name in ("README", "shots/", "link"))
    told = {2: "No link", 3: "not among", 4: "secret in `summary`", 6: "evidence shots/b", 8: "its message"}
    for number, words in (told | {10: "> BOOM", 12: "changed while `verify` ran"}).items():
        assert words in steps.result(number)
    handed = submission(stage, issue)
    assert (handed.summary, handed.verify.passed, handed.size.files) == ("Adds the fix.", True, 2)
    files = Path(find_folder(stage.state, issue).path)
    assert list(files.glob("evidence/*/*")) == [files / handed.evidence[0].file]
    assert (files / handed.evidence[0].file).read_text() == "image\n" and not outside.exists()
    assert "call `submit`" in str(model.requests[0].items) and len({each.thread_id for each in model.requests}) == 1


@pytest.mark.parametrize("where", ["here", pytest.param("ssh", marks=pytest.mark.slow)])
def test_a_workspace_follows_its_branch_and_is_saved_before_the_trash(stage, model, use, serve, where):  # noqa: F811
    issue = stage.linear.add()
    hosts = {"worker": {"ssh_hosts": [serve("box").address]}} if where == "ssh" else {}
    use(
        {"verify": "test -e installed"},
        hooks={"after_create": "echo installed >>.git/info/exclude; >installed"},
        **hosts,
    )
    Steps(model, commit("one"), run("echo seen >shot.txt"), submit(evidence=["shot.txt"]))
    stage.start()
    assert submission(stage, issue).evidence[0].size == 5
    stage.row("review", issue)
    person(
        stage, "echo two >.agents/notes; echo new >.agents/new; git add .; git commit -qm Base; git push -q origin main"
    )
    theirs = (
        f"git fetch -q; git switch -q symphony/{issue}; touch theirs; git add .; git commit -qm Theirs; git push -q"
    )
    person(stage, theirs)
    merging = "git merge -q --no-edit origin/main; cat .agents/*; ls theirs; git status -s; echo draft >draft"
    steps = Steps(model, run(merging), call("snooze", {"minutes": 60, "reason": "waiting"}))
    assert stage.ctl("rework", issue, "More, please.").returncode == 0
    assert steps.result(0).endswith("new\ntwo\ntheirs\n?? shot.txt\n")
    until("it waits", lambda: stage.record(issue).wait)
    assert len({request.thread_id for request in model.requests}) == 1
    stage.linear.edit(issue, state="Canceled")
    until("it is in the trash", lambda: stage.record(issue).trash and not stage.record(issue).workspace)
    command = stage.record(issue).saved_work[0].command
    assert person(stage, f"{command} -q; git show saved/{issue}/work:draft") == "draft"
    assert stage.ctl("restore", issue).returncode == 0
    assert "Theirs" in person(stage, "git log --format=%s", stage.record(issue).workspace)


@pytest.mark.slow
def test_an_agents_own_move_hands_in_and_a_persons_does_not(stage, model, use):
    use({"verify": "sleep 1; test ! -e bad"})
    stage.start()
    ended = stage.linear.add(state="Backlog")
    Steps(model, commit("one"), move(stage, ended, "Done"))
    stage.linear.edit(ended, state="Todo")
    handed = submission(stage, ended)
    assert handed.head and handed.verify.passed and handed.ended_issue and handed.summary == "Finished, with care."

    failing = stage.linear.add(state="Backlog")
    Steps(model, commit("bad"), move(stage, failing, "Backlog"), run("sleep 600"))
    stage.linear.edit(failing, state="Todo")
    assert "`verify` failed" in submission(stage, failing).problem

    cancelled = stage.linear.add(state="Backlog")
    steps = Steps(model, move(stage, cancelled, "In Progress"), commit("half"), run("sleep 600"))
    stage.linear.edit(cancelled, state="Todo")
    steps.result(1)
    stage.linear.edit(cancelled, state="Canceled")
    until("it is saved", lambda: stage.record(cancelled).saved_work)
    assert not stage.record(cancelled).submissions


@pytest.mark.slow
def test_an_older_workspace_gets_a_new_thread_and_an_absent_remote_blames_no_issue(stage, model, use):
    issue = stage.linear.add()
    stage.configure(hooks={"after_create": f"git -C {stage.folder}/seed worktree add -q --detach $PWD"})
    Steps(model, run("echo kept >kept"), call("snooze", {"minutes": 60, "reason": "waiting"}))
    stage.start()
    until("it waits", lambda: model.requests and stage.record(issue).wait)
    stage.end_processes()
    use()
    os.rename(stage.folder / "origin.git", stage.folder / "away.git")
    stage.start()
    Steps(model, run("git add kept && git commit -qm Kept"), submit())
    stage.ctl("retry", issue)
    assert "origin.git" in until("dispatch is held", lambda: stage.status()["holds"])[0]["reason"]
    assert not stage.record(issue).failures
    os.rename(stage.folder / "away.git", stage.folder / "origin.git")
    assert submission(stage, issue).size.files == 1
    assert len({request.thread_id for request in model.requests}) == 2


@pytest.mark.slow
def test_a_stop_ends_verify_and_a_report_needs_none(stage, model, use):
    issue = stage.linear.add()
    use({"verify": "touch .git/verifying; sleep 600"})
    person(stage, "echo Be brief. >AGENTS.md; git add .; git commit -qm Rules; git push -q origin main")
    Steps(model, commit("one"), submit())
    stage.start()
    until("verify runs", (stage.workspaces / issue / ".git/verifying").exists)
    stage.ctl("pause", issue)
    until("the run is over", lambda: not stage.record(issue).is_live)
    assert not stage.record(issue).submissions and "sleep" not in [each.name() for each in stage.processes()]
    Steps(model, run("git reset -q --hard origin/main"), submit("Nothing needs changing."))
    stage.ctl("resume", issue)
    handed = submission(stage, issue)
    assert (handed.head, handed.verify, handed.summary) == (None, None, "Nothing needs changing.")
    assert "Be brief." in str(model.requests[0].items)


@pytest.mark.slow
def test_a_sweep_hands_in_for_a_worker_that_died(stage, model, use):
    issue = stage.linear.add()
    use({"verify": "test -e .git/verifying || { touch .git/verifying; sleep 600; }"})
    Steps(model, commit("one"), move(stage, issue, "Done"))
    stage.start()
    until("verify runs", (stage.workspaces / issue / ".git/verifying").exists)
    os.kill(stage.record(issue).run.pid, signal.SIGKILL)
    handed = submission(stage, issue)
    assert handed.verify.passed and handed.ended_issue and stage.record(issue).workspace


@pytest.mark.slow
def test_the_queue_is_set_up_anew_for_a_base_with_new_dependencies(stage, model, use):
    person(stage, "echo a >needs; echo installed >.gitignore; git add .; git commit -qm Needs; git push -q origin main")
    use({"verify": "cmp needs installed"}, hooks={"after_create": f"cp needs installed; pwd >>{stage.folder}/hooks"})
    stage.start()
    for name in ("one", "two"):
        issue = stage.linear.add(state="Backlog")
        Steps(model, commit(name), submit())
        stage.linear.edit(issue, state="Todo")
        stage.row("review", issue)
        assert stage.ctl("merge", issue).returncode == 0
        until("it has landed", lambda name=name: name in person(stage, "git ls-tree main", "origin.git"))
        person(stage, "git pull -q origin main; echo more >>needs; git commit -qam More; git push -q origin main")
    assert (stage.folder / "hooks").read_text().count("/.queue-") == 2


def test_on_a_cluster_git_and_verify_are_jobs(stage, cluster, model_for_jobs, use):  # noqa: F811
    issue = stage.linear.add()
    use({"verify": 'echo "${SLURM_JOB_NAME#*.}"'}, worker={"launcher": cluster.launcher()})
    Steps(model_for_jobs, commit("one"), submit())
    stage.start()
    assert submission(stage, issue).verify.output == "script" and not cluster.jobs()


def test_the_task_workflow_gets_the_workspace_and_nothing_more(stage, model, use):
    with contextlib.closing(GitLab()) as gitlab:
        task = task_people.Task(gitlab)
        task_people.configure(stage, gitlab, repository={"url": str(stage.folder / "origin.git")})
        steps = Steps(model, run("git branch; cat README; git remote get-url --push origin"), run("sleep 600"))
        stage.start()
        assert steps.result(0).endswith(f"* symphony/{task.name}\nstart\n{stage.folder}/origin.git\n")
        assert "submit" not in model.requests[0].tool_names
        stage.end_processes()
