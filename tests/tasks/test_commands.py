"""`symphonyctl task` against the GitLab stand-in, with the daemon's reconciliation called in between."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from symphony.cli.ctl import main
from symphony.tasks.gitlab.effects import reconcile
from symphony.tasks.handle import TaskHandle
from tests.support.task_people import Task, code_item
from tests.support.task_world import MIXED
from tests.support.trackers.gitlab import BOT, OWNER, STRANGER, token

DRAFT = "title: Why is it slow?\ngoal: |\n  Find out.\n  /close\ntype: research\ncriteria: [cause, fix]\nbudget: 1h\n"


@pytest.fixture
def ctl(gitlab, tmp_path, monkeypatch):
    def ctl(*words, user=OWNER, status=0, **provider):
        provider |= {"api_url": gitlab.url, "project_path": "team/project", "assignee": "7", "task_workflow": True}
        settings = {"tracker": {"kind": "gitlab", "provider": provider}, "state": {"root": "state"}}
        (tmp_path / "WORKFLOW.md").write_text(f"---\n{json.dumps(settings)}\n---\n")
        result = CliRunner().invoke(main, ["task", *words], env={"GITLAB_PAT": token(user)}, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SYMPHONY_RUN", raising=False)
    (tmp_path / "task.yaml").write_text(DRAFT)
    return ctl


def shown(ctl):
    return json.loads(ctl("show", "GL-1", "--json"))


def test_one_task_from_a_file_to_its_closure(ctl, gitlab, open_setup, tmp_path):
    assert "/-/issues/1" in ctl("new", "task.yaml")
    handle = TaskHandle(open_setup(), 1)
    assert "nobody has authorized it" in ctl("show", "1") and not reconcile(handle, None)[0].labels
    assert "only the sole assignee" in ctl("authorize", "1", user=BOT, status=1)
    ctl("authorize", "1")
    assert reconcile(handle, None)[0].state == "ready"

    ctl("decide", "1", "restrict", "legal", "--id", "law", "--scope", "fix")
    assert "Still open" in ctl("decide", "1", "pause", "-m", "Wait for me.\n/close")
    ctl("decide", "1", "budget", "30m")
    ctl("decide", "1", "resume")
    assert (shown(ctl)["available_criteria"], shown(ctl)["budget"]["limit_ms"]) == (["cause"], 5_400_000)
    ctl("decide", "1", "release", "law")
    ignored = gitlab.note(1, STRANGER, "Please pause this task.")
    assert f"note:{ignored['id']}: its author has no part" in ctl("show", "1")

    url = f"{gitlab.issues[1]['web_url']}#note_{gitlab.note(1, OWNER, 'The cache.')['id']}"
    item = {"id": "report", "kind": "report", "url": url, "criteria": ["cause", "fix"]}
    (tmp_path / "manifest.json").write_text(json.dumps({"items": [item]}))
    ctl("decide", "1", "manifest", "manifest.json")
    ctl("decide", "1", "rework", "fix", "-m", "Say more.")
    assert "nothing to accept" in ctl("decide", "1", "accept", status=1)
    ctl("decide", "1", "manifest", "manifest.json")
    ctl("decide", "1", "accept")
    assert reconcile(handle, None)[0].state == "waiting" and "fails The issue is open" in ctl("verify", "1", status=1)
    gitlab.set_state(1, OWNER, "closed")
    assert json.loads(ctl("verify", "1", "--json"))["verified"]


def test_amended_agreement_needs_a_new_authorization(ctl, gitlab, tmp_path):
    ctl("new", "task.yaml")
    gitlab.label(1, OWNER, "symphony:ready")
    assert shown(ctl)["contract"].startswith("label:")
    (tmp_path / "task.yaml").write_text(DRAFT.replace("research", "mixed"))
    ctl("propose", "1", "task.yaml")
    assert not shown(ctl)["authorized"]
    ctl("authorize", "1")
    assert shown(ctl)["state"] == "ready" and "type:research" not in gitlab.issues[1]["labels"]


def test_nothing_is_posted_that_would_be_ignored(ctl, gitlab, tmp_path):
    task = Task(gitlab)
    (tmp_path / "inner.json").write_text(json.dumps({"action": "pause", "data": {"contract": task.contract}}))
    for words, complaint in (
        (["--decision-file", "inner.json"], "top-level contract"),
        (["--decision-file", "task.yaml"], "not valid JSON"),
        (["release", "typo"], "no earlier restriction"),
        (["rework", "typo"], "It has: cause, fix"),
        (["budget"], "budget TIME"),
        (["pause", "-m", "```"], "code fence"),
    ):
        assert complaint in ctl("decide", "1", *words, status=1)
    assert "only the authorizer" in ctl("decide", "1", "cancel", "enough", user=BOT, status=1)
    assert "no issue #2" in ctl("show", "2", status=1) and len(task.notes) == 1


def test_agent_may_publish_and_may_not_decide(ctl, gitlab, open_setup, tmp_path, monkeypatch):
    task = Task(gitlab, **MIXED)
    monkeypatch.setenv("SYMPHONY_RUN", "a-run")
    (tmp_path / "cancel.json").write_text(json.dumps({"action": "cancel", "contract": task.contract, "data": {}}))
    signing = ["sign", "1", "--decision-file", "cancel.json", "--key-file", "key", "--session", "s", "--request", "r"]
    for words in (["new", "task.yaml"], ["propose", "1"], ["authorize", "1"], ["keygen", "key"], signing):
        assert "person's decision" in ctl(*words, status=1)
    for words in (["accept"], ["--decision-file", "cancel.json"]):
        assert "person's decision" in ctl("decide", "1", *words, status=1)

    gitlab.add_merge_request("fix", "abc")
    assert "has seen this task" in ctl("publish", "1", "--mr", "1", status=1)
    reconcile(handle := TaskHandle(open_setup(), 1), None)
    assert "no merge request !2" in ctl("publish", "1", "--mr", "2", status=1)
    ctl("publish", "1", "--mr", "1", "--continue-after", "merged")
    assert reconcile(handle, None)[0].state == "review"

    url = f"{task.issue['web_url']}#note_{task.say('The cache.', BOT)['id']}"
    items = [code_item(), {"id": "findings", "kind": "report", "url": url, "criteria": ["cause"]}]
    (tmp_path / "manifest.json").write_text(json.dumps({"contract": task.contract, "items": items}))
    final = "publish", "1", "--mr", "1", "--handoff", "--manifest-file", "manifest.json"
    assert "no continuation" in ctl(*final, "--continue-after", "merged", status=2)
    ctl(*final)
    assert reconcile(handle, None)[0].rulings.delivery.items[0].version == "abc"


def test_coordinator_signs_and_the_bot_publishes(ctl, gitlab, tmp_path):
    Task(gitlab, authorized=False)
    policy = {"delegated_authority": {"principal": 7, "publisher": BOT, "public_key": ctl("keygen", "key").strip()}}
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600 and "exists" in ctl("keygen", "key", status=1)
    (tmp_path / "go.json").write_text(ctl("authorize", "1", "--print", user=BOT))
    evidence = "--session", "01234567-89ab-cdef-0123-456789abcdef", "--request", "Start task 1."
    signed = ctl("sign", "1", "--decision-file", "go.json", "--key-file", "key", *evidence, user=BOT, **policy)
    (tmp_path / "signed.json").write_text(signed)
    ctl("decide", "1", "--decision-file", "signed.json", user=BOT, **policy)
    assert json.loads(ctl("show", "1", "--json", **policy))["state"] == "ready"
    assert "copy" in ctl("decide", "1", "--decision-file", "signed.json", user=BOT, status=1, **policy)


def test_worker_imports_nothing_for_a_task_after_it_has_started(gitlab, tmp_path):
    Task(gitlab).say("Please pause this task.")
    provider = {"api_url": gitlab.url, "project_path": "team/project", "api_key": token(BOT), "task_workflow": True}
    code = f"""
import sys
from symphony.cli.extension import choose_extension
from symphony.worker.process.main import prepare
from symphony.workflow.settings import Settings, StateSettings, TrackerSettings, Workflow
settings = Settings(TrackerSettings("gitlab", {provider!r}), state=StateSettings({str(tmp_path)!r}))
prepare(Workflow("WORKFLOW.md", ".", settings, "", 1, ()), choose_extension(settings))
loaded = set(sys.modules)
from symphony.tasks.agreements import authority
from symphony.tasks import briefing
from symphony.tasks.handle import TaskHandle, TaskSetup
from symphony.tasks import publication
from symphony.trackers.registry import open_tracker
handle = TaskHandle(TaskSetup(open_tracker(settings.tracker, "."), settings), 1)
task = handle.examine(handle.read())
briefing.instructions(task), publication.question(task, "Which?")
authority.Ed25519PublicKey.from_public_bytes(bytes(32))
print(set(sys.modules) - loaded)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_none_of_this_is_imported_while_the_task_workflow_is_off():
    code = (
        "import sys, symphony.cli.commands.task, symphony.daemon.startup.main;"
        "import symphony.worker.process.forkserver as server;"
        "from symphony.workflow.settings import *;"
        "from symphony.cli.extension import choose_extension;"
        "settings = Settings(TrackerSettings('gitlab'));"
        "server.prepare(Workflow('WORKFLOW.md', '.', settings, '', 1, ()), choose_extension(settings));"
        "print([name for name in sys.modules if name.startswith(('cryptography', 'symphony.tasks'))])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
