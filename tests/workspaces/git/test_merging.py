import pytest

from symphony.daemon.landing import positions
from symphony.daemon.landing.positions import Subject
from symphony.model.change import Method
from symphony.workspaces.git import diffs, merges, publishing
from symphony.workspaces.git.errors import BranchMoved, BranchProtected, CheckoutBusy, GitError, PushRefused
from symphony.workspaces.git.guarded import guarded_files
from tests.workspaces.git.conftest import BOT


def conflicts(mirror, head):
    return merges.merge_trees(mirror, mirror.tips().base, head)[1]


def batch_of(project, *heads, method="squash"):
    return merges.build_batch(project.mirror, {head: f"Land {head}" for head in heads}, Method(method), BOT)


def test_diff_marks_files_and_leaves_out_what_came_with_the_base(project):
    project.move_base("seq 50 >long; put .gitattributes 'made/* linguist-generated'")
    first = project.change(
        "T-1",
        "git mv long longer; printf '\\0' >picture; put made/x; put uv.lock;"
        "put src/.gitattributes '* linguist-generated'",
    )
    project.move_base("put later")
    second = project.change("T-1", "git merge -q --no-edit origin/main; put README changed; put z", start=first)
    found = diffs.stats(project.mirror, second)
    assert [(file.path, file.status, file.is_binary, file.is_generated) for file in found.files] == [
        ("README", "M", False, False),
        ("longer", "R", False, False),
        ("made/x", "A", False, True),
        ("picture", "A", True, False),
        ("src/.gitattributes", "A", False, False),
        ("uv.lock", "A", False, True),
        ("z", "A", False, False),
    ]
    assert (found.insertions, found.deletions, found.files[1].renamed_from) == (5, 1, "long")
    assert [file.path for file in diffs.stats(project.mirror, second, since=first).files] == ["README", "z"]
    text, is_whole = diffs.patch(project.mirror, second, since=first, first=("z",))
    assert is_whole and text.startswith("diff --git a/z b/z") and "+changed" in text
    with pytest.raises(GitError, match="not the full id"):
        diffs.patch(project.mirror, "--output=x")


def test_attributes_count_in_every_folder_above_a_file(project):
    project.move_base(
        "put a/.gitattributes '*.c linguist-generated'; put 'a/[b]/.gitattributes' 'y.c -linguist-generated'"
    )
    head = project.change("T-1", "put 'a/[b]/x.c'; put 'a/[b]/y.c'; put b/x.c")
    assert [file.path for file in diffs.stats(project.mirror, head).files if file.is_generated] == ["a/[b]/x.c"]


def test_approval_holds_through_clean_merges_of_the_base_only(project):
    mirror, head = project.mirror, project.change("T-1", "put shared ours")
    assert merges.merge_base_into(mirror, head, BOT) == head
    project.move_base("put other")
    merged = merges.merge_base_into(mirror, head, BOT)
    assert merges.merge_base_into(mirror, head, BOT) == merged and conflicts(mirror, head) == ()
    publishing.push(mirror, "symphony/T-1", merged, head)
    project.move_base("put third")
    assert merges.only_merges_base(mirror, merges.merge_base_into(mirror, merged, BOT), head)
    side = project.change("T-2", "put side")
    for script in ("put more", "git merge -q --no-commit origin/main; put hidden", f"git merge -q --no-edit {side}"):
        assert not merges.only_merges_base(mirror, project.change("T-1", script, start=merged), head)
    project.move_base("put shared theirs")
    assert conflicts(mirror, head) == ("shared",)
    assert merges.merge_base_into(mirror, head, BOT) is None


def test_heads_that_are_merely_behind_are_found_together_and_leave_no_object(project):
    mirror = project.mirror
    clean, clash, taken = (project.change(f"T-{name}", f"put {name}") for name in ("clean", "clash", "taken"))
    base = project.move_base("put clash theirs; put taken").base
    heads = [clean, clash, taken, base, project.change("T-current", "put current")]
    objects = mirror.git("count-objects")
    has_batches = b"--stdin" in b"".join(mirror.attempt("merge-tree", "-h")[1:]).replace(b"[no-]", b"")
    assert merges.merely_behind(mirror, base, heads) == ({clean} if has_batches else set())
    assert mirror.git("count-objects") == objects
    unrelated = project.change("T-unrelated", "git switch -q --orphan other; put other")
    assert merges.merely_behind(mirror, base, [*heads, unrelated]) == set()


def test_a_survey_of_many_new_changes_goes_on_where_the_last_one_stopped(project, monkeypatch):
    monkeypatch.setattr(positions, "NEW_SUBJECTS_S", -1)
    heads, found = {name: project.change(name, f"put {name}") for name in ("T-1", "T-2")}, {}

    def survey():
        subjects = {name: Subject(f"symphony/{name}", head, found.get(name), None) for name, head in heads.items()}
        found.update(positions.survey(project.mirror, subjects)[1])
        return [(position.is_behind, position.conflicts) for position in found.values()]

    assert survey() == [(False, ())]
    assert survey() == [(False, ()), (False, ())]
    project.move_base("put T-2 theirs")
    assert survey() == [(True, ()), (True, ("T-2",))]


@pytest.mark.parametrize(
    "landing", ["git merge -q --no-edit {}", "git merge -q --squash {}; git commit -qm All", "git cherry-pick ..{}"]
)
def test_change_that_a_person_landed_is_known(project, landing):
    head = project.change("T-1", "put one; put two")
    project.move_base("put other")
    assert not merges.has_landed(project.mirror, head)
    project.move_base(landing.format(head))
    assert merges.has_landed(project.mirror, head)
    for later in ("git mv two moved; git commit -qm Move", "put one edited"):
        project.move_base(later)
        assert merges.has_landed(project.mirror, head)
    assert not merges.has_landed(project.mirror, project.change("T-1", "put three", start=head))


@pytest.mark.parametrize(("method", "commits"), [("squash", 2), ("merge", 2), ("rebase", 3)])
def test_batch_lands_by_each_method_without_what_conflicts(project, method, commits):
    one, clash = project.change("T-1", "put a; put shared one"), project.change("T-2", "put shared two")
    other = project.change("T-3", "put b")
    base = project.move_base("put later").base
    batch = batch_of(project, one, clash, other, method=method)
    assert [head for head, _ in batch.steps] == [one, other]
    for _ in range(2):
        publishing.land(project.mirror, batch)
    assert project.files() == {"README", "later", "a", "shared", "b"} and project.mirror.tips().base == batch.tip
    authors = project.person(f"git log --first-parent --format=%an {base}..main", project.origin).splitlines()
    assert authors == ["person" if method == "rebase" else BOT.name] * commits
    assert [merges.has_landed(project.mirror, head) for head in (one, clash, other)] == [True, False, True]
    assert batch_of(project, one, method=method).tip == batch.tip


def test_change_that_resolved_a_conflict_in_a_merge_is_squashed_not_rebased(project):
    head = project.change("T-1", "put shared ours")
    project.move_base("put shared theirs")
    head = project.change("T-1", "git merge -q origin/main || put shared both", start=head)
    tip = batch_of(project, head, method="rebase").tip
    assert project.mirror.git("show", f"{tip}:shared") == "both"


def test_landing_is_known_after_a_kill_whatever_the_base_did_since(project, monkeypatch):
    project.move_base("seq 9 >lines; put c")
    head = project.change("T-1", "sed -i.old s/5/five/ lines; rm lines.old; put a")
    project.move_base("sed -i.old s/3/three/ lines; rm lines.old; put b")
    swap = publishing._swap
    monkeypatch.setattr(publishing, "_swap", lambda *words: (swap(*words), pytest.fail("killed")))
    with pytest.raises(pytest.fail.Exception):
        publishing.land(project.mirror, batch_of(project, head))
    project.move_base("put lines rewritten")
    assert merges.has_landed(project.mirror, head)


def test_base_that_moved_is_not_overwritten_nor_a_moved_branch_deleted(project):
    head = project.change("T-1", "put one")
    batch = batch_of(project, head)
    project.person(
        "put more; git push -q origin HEAD:symphony/T-1; git switch -q main; put other; git push -q origin main"
    )
    with pytest.raises(BranchMoved):
        publishing.land(project.mirror, batch)
    assert project.files() == {"README", "other"} and not merges.has_landed(project.mirror, head)
    assert not publishing.delete_branch(project.mirror, "symphony/T-1", head)
    newer = project.mirror.tips().branches["symphony/T-1"]
    assert [publishing.delete_branch(project.mirror, "symphony/T-1", newer) for _ in range(2)] == [True, True]
    assert project.mirror.fetch().branches == {}


@pytest.mark.parametrize(
    ("said", "kind"), [("Protected branch update failed", BranchProtected), ("Too big", PushRefused)]
)
def test_refused_push_gives_the_remotes_reason(project, said, kind):
    batch = batch_of(project, project.change("T-1", "put one"))
    project.person(
        f"printf '#!/bin/sh\\necho {said}; exit 1' >hooks/pre-receive; chmod +x hooks/pre-receive", project.origin
    )
    with pytest.raises(kind, match=said) as failure:
        publishing.land(project.mirror, batch)
    assert failure.type is kind and project.files() == {"README"}


def test_checkout_gets_only_the_merge_and_keeps_its_uncommitted_work(project):
    project.person("put .gitignore ignored; git switch -qc mine; put private; echo draft >private")
    project.person("printf '#!/bin/sh\\ntouch hooked' >.git/hooks/post-merge; chmod +x .git/hooks/post-merge")
    mirror = project.use(project.clone)
    publishing.land(mirror, batch_of(project, project.submit(project.start("T-1"), "put one")))
    assert project.person("git branch --format='%(HEAD)%(refname:short)'; cat private; echo *").split() == [
        *("main", "*mine", "draft", "README", "private"),
    ]
    project.person("git checkout -qf main; git config merge.autoStash true; echo draft >one")
    head = project.submit(project.start("T-2"), "touch ignored; git add -f ignored; put README new; put two")
    for name in ("README", "two", "ignored"):
        project.person(f"echo mine >{name}")
        with pytest.raises(CheckoutBusy, match=name):
            publishing.land(mirror, batch_of(project, head))
        assert project.person(f"cat {name}; rm {name}; git checkout -q README") == "mine"
    batch = batch_of(project, head)
    for _ in range(2):
        publishing.land(mirror, batch)
    assert project.person("cat README one; echo *") == "new\ndraft\nREADME ignored one two"
    assert publishing.delete_branch(mirror, "symphony/T-2", head) and set(mirror.poll().branches) == {"symphony/T-1"}


def test_files_that_auto_leaves_to_a_person(project):
    project.move_base(
        """put tools/real; ln -s tools/real check; put package.json '{"scripts": {"test": "a"}}';"""
        "put web/package.json {}; seq 30 >moved.sh; put old/CODEOWNERS"
    )
    guarded = {
        *("WORKFLOW.md", "flows/team.md", "board/T-1.md", ".github/workflows/ci.yml", ".gitlab-ci.yml", "Makefile"),
        *("sub/.codex/config.toml", ".gitmodules", "bin/test", "scripts/set up.sh", "web/lint.py", "tools/real"),
        *("pytest.py", "inner.sh", "package.json"),
    }
    free = {"README", "src/app.py", "tests/test_app.py", "boardroom", "bin/other", "web/package.json"}
    head = project.change(
        "T-1",
        "".join(f"""mkdir -p "$(dirname '{name}')"; echo {{ }} >'{name}'; """ for name in guarded | free)
        + "echo 31 >>moved.sh; git mv old/CODEOWNERS old/gone; git add -A; git commit -qm All",
    )
    project.move_base("git mv moved.sh run.sh; git commit -qm Rename")
    commands = [
        "CI=1 bin/test -x && test -e README; ./check; timeout 60 make test; npm test; sh run.sh",
        'bash -e "$SYMPHONY_WORKFLOW_DIR/scripts/set up.sh"\ncd web && uv run python lint.py src/app.py',
        "python -m pytest tests/test_app.py; sh -c './inner.sh now'",
    ]
    found = guarded_files(project.mirror, head, commands, ["flows/team.md", "./board/"])
    assert set(found) == guarded | {"old/CODEOWNERS", "run.sh"}
