"""Folders that the repository tracks and the sandbox lets nothing write."""

from pathlib import Path

import pytest

from symphony.workspaces.git.checkout import export
from symphony.workspaces.git.errors import BadCommits

SHOW = "git status -s; cat .codex/* .agents/* 2>/dev/null || true"


@pytest.fixture
def workspace(project):
    project.read_only = (".codex", ".agents")
    project.move_base("put .codex/config one; put .codex/old old")
    workspace = project.start()
    Path(workspace.path, ".codex/hooks").write_text("hook\n")
    return workspace


def test_they_follow_the_base_and_a_persons_push_and_the_agent_can_merge(project, workspace):
    head = project.submit(workspace, "put mine")
    tips = project.move_base("git rm -q .codex/old; put .codex/config two; put .agents/skill skill")
    workspace.refresh(tips, head)
    assert project.agent(workspace, f"git merge -q --no-edit origin/main 2>/dev/null; {SHOW}") == "two\nhook\nskill"
    head = project.submit(workspace, seen=head)
    project.change("T-1", "put .codex/config three", start="origin/symphony/T-1")
    assert not workspace.refresh(project.mirror.fetch(), head).behind
    assert project.agent(workspace, SHOW) == "three\nhook\nskill"
    left = export.collect(workspace)
    assert not (left.uncommitted or left.untracked or left.unfinished)


def test_a_batch_has_its_own_version(project, workspace):
    for text in ("two", "three"):
        workspace.put(project.change("other", f"put .codex/config {text}"))
        assert project.agent(workspace, SHOW) == f"{text}\nhook\nold"


def test_commits_that_change_them_are_refused_until_the_sandbox_allows_it(project, workspace):
    blob = "$(echo mine | git hash-object -w --stdin)"
    project.agent(workspace, f"git update-index --cacheinfo 100644,{blob},.codex/config; git commit -qm Mine")
    with pytest.raises(BadCommits, match=r"\.codex/config"):
        export.collect(workspace)
    project.read_only = ()
    project.open().refresh(project.mirror.fetch(), None)
    assert project.agent(workspace, "echo more >>.codex/old; git status -s").split() == [
        "M",
        ".codex/old",
        "??",
        ".codex/hooks",
    ]
    assert export.collect(project.open()).commits == 1


def test_evidence_past_its_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr(export, "MOST_EVIDENCE_MB", 1)
    workspace, names = project.start(), ["shots/a [1].png", "b"]
    project.agent(workspace, "mkdir shots; head -c 700000 /dev/zero | tee b >'shots/a [1].png'")
    copies = {name: str(project.folder / f"copy-{number}") for number, name in enumerate(names)}
    with pytest.raises(BadCommits, match="With b, the evidence is over 1 MB"):
        export.collect(workspace, copies)
    assert export.collect(workspace, {names[0]: copies[names[0]]}).untracked == ("b",)
