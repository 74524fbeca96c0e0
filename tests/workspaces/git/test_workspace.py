import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from symphony.hosts.ssh import SshHost
from symphony.model.change import Method
from symphony.workspaces.git import lfs, merges, publishing
from symphony.workspaces.git.checkout import export
from symphony.workspaces.git.checkout.host_mirror import HostMirror
from symphony.workspaces.git.checkout.secrets import Leak
from symphony.workspaces.git.checkout.workspace import Refreshed
from symphony.workspaces.git.commands import on_host
from symphony.workspaces.git.errors import BadCommits, BranchMoved, ForeignBranch, GitError
from tests.support.sshd import Sshd
from tests.workspaces.git.conftest import BOT, needs_lfs

ON_BRANCH = "git fetch -q; git switch -qC theirs origin/symphony/T-1; {}; git push -qf origin HEAD:symphony/T-1"


def add_submodules(project):
    project.person(
        "git config --global protocol.file.allow always; git init -qb main deep; git init -qb main lib; cd deep;"
        "put deepest; cd ../lib; put code; git submodule -q add ../deep; git commit -qm Nest",
        project.folder,
    )
    project.move_base("git submodule -q add ../lib 'vendor/the lib'; git commit -qm Vendor")
    project.person("git config --global --unset protocol.file.allow")


def add_lfs(project):
    project.person(
        "git lfs install --local; git lfs track '*.bin'; git remote set-url origin file://$PWD/../origin.git"
    )
    project.move_base("put old.bin large")


def test_new_workspace_is_on_the_fresh_base_and_borrows_its_objects(project):
    project.mirror.fetch()
    project.person("put newer; git tag -am Release v1; git push -q --tags origin main")
    workspace = project.start()
    assert workspace.take_up(project.mirror.tips(), None) == Refreshed(None) and project.sandbox_runs == 0
    shown = project.agent(workspace, "git status -sb; git describe; git count-objects; cat newer; git fetch -q")
    assert shown.splitlines() == ["## symphony/T-1", "v1", "0 objects, 0 kilobytes", "newer"]
    assert project.agent(workspace, "put mine; git log --format=%an origin/main..") == BOT.name
    assert "submit" in project.agent(workspace, "! git push origin HEAD")
    assert not workspace.create(project.mirror.tips()) and Path(workspace.path, "mine").exists()


def test_spares_follow_the_base_serve_one_start_each_and_keep_within_their_disk(project):
    project.move_base("head -c 600000 /dev/urandom >large; put old")
    root = str(project.root)
    assert project.host.stock(root, 3, most_mb=100) == 3
    spares = {os.stat(path / "large").st_ino for path in project.root.glob(".spare/*/ready.*")}
    tips = project.move_base("git rm -q old; put new")
    with ThreadPoolExecutor(4) as pool:
        workspaces = [project.open(f"T-{number}") for number in range(4)]
        assert all(pool.map(lambda workspace: workspace.create(tips), workspaces))
    assert spares < {os.stat(f"{workspace.path}/large").st_ino for workspace in workspaces}
    assert {project.agent(each, "git status -s; echo *") for each in workspaces} == {"README large new"}
    assert project.host.stock(root, 3, most_mb=1) == 1
    next(project.root.glob(".spare/*/ready.*/README")).unlink()
    assert project.agent(project.start("T-9"), "git status -s; cat README") == "README"
    assert project.host.stock(root, 0, most_mb=1) == 0


def test_unmerged_branch_is_taken_up_and_a_strangers_is_not(project):
    head = project.submit(project.start(), "put first")
    tips = project.move_base("put later")
    for take in ("take_up", "refresh"):
        shutil.rmtree(project.root)
        workspace = project.start()
        assert getattr(workspace, take)(tips, head) == Refreshed(head)
        assert project.agent(workspace, "git rev-parse symphony/T-1; echo *") == f"{head}\nREADME first"
    other = project.start("T-2")
    project.change("T-2", "put theirs")
    with pytest.raises(ForeignBranch, match="Rename or delete"):
        other.take_up(project.mirror.tips(), None)
    with pytest.raises(ForeignBranch):
        project.submit(other, "put ours")
    assert "theirs" in project.files("symphony/T-2")


def test_peoples_pushes_are_merged_and_never_overwritten(project):
    workspace = project.start()
    seen = project.submit(workspace, "put ours")
    seen = project.submit(workspace, "git commit -q --amend -m Reworded", seen)
    project.person(ON_BRANCH.format("put theirs"))
    with pytest.raises(BranchMoved, match="Merge origin/symphony/T-1"):
        project.submit(workspace, "put more", seen)
    project.agent(workspace, "echo draft >>README; touch .git/index.lock .git/refs/heads/symphony/T-1.lock")
    tips = project.move_base("put later")
    refreshed = workspace.refresh(tips, seen)
    assert refreshed == Refreshed(tips.branches["symphony/T-1"])
    assert project.agent(workspace, "git rev-parse origin/main; git status -s") == f"{tips.base}\n M README"
    seen = project.submit(workspace, seen=refreshed.seen)
    assert project.files("symphony/T-1") == {"README", "ours", "more", "theirs"}
    project.person(ON_BRANCH.format("put ours clash"))
    project.agent(workspace, "put ours mine")
    tips = project.mirror.fetch()
    assert workspace.refresh(tips, seen) == Refreshed(seen, behind=tips.branches["symphony/T-1"])
    left = export.collect(workspace)
    assert not (left.uncommitted or left.untracked or left.unfinished)


def test_reopened_issue_starts_again_from_the_base(project):
    workspace = project.start()
    head = project.submit(workspace, "put first")
    publishing.land(project.mirror, merges.build_batch(project.mirror, {head: "One"}, Method.SQUASH, BOT))
    assert publishing.delete_branch(project.mirror, workspace.branch, head)
    assert export.save(workspace, str(project.folder / "saved"), landed=head) is None
    workspace.refresh(tips := project.mirror.fetch(), head, landed=head)
    assert project.agent(workspace, "git rev-parse HEAD") == tips.base


def test_moved_mirror_and_workspace_are_repaired(project):
    project.agent(project.start(), "put mine")
    earlier = project.mirror.path
    project.person("git commit -q --amend -m Rewritten; git push -qf origin main")
    os.rename(earlier, project.use(project.origin, name="moved.git").path)
    project.root = project.root.rename(project.folder / "elsewhere")
    project.open().refresh(project.mirror.fetch(), None)
    assert project.agent(project.open(), "git fetch -q; git log --format=%s") == "Write mine\nWrite README"


@pytest.mark.parametrize(
    "making",
    [
        "git clone -q --depth 1 file://$PWD/../origin.git {0}; cd {0}; put kept",
        "git worktree add -q {0}; cd {0}; put kept",
        "mkdir -p {0}; cd {0}; echo kept >kept",
    ],
)
def test_workspace_from_before_is_taken_over_with_its_work(project, making):
    project.move_base("put second")
    workspace = project.open()
    project.person(making.format(f"'{workspace.path}'") + "; echo draft >draft")
    tips = project.move_base("put third")
    assert not workspace.create(tips) and workspace.refresh(tips, None) == Refreshed(None)
    assert project.agent(workspace, "git branch --show-current; git rev-parse origin/main").split() == [
        "symphony/T-1",
        tips.base,
    ]
    project.submit(workspace, "put last")
    assert project.files("symphony/T-1") - {"third"} == {"README", "second", "kept", "draft", "last"}


def test_collecting_names_what_is_left_out_and_obeys_nothing_of_the_agents(project):
    workspace, outside = project.start(), project.folder / "outside"
    assert export.collect(workspace).commits == 0
    project.agent(
        workspace,
        "put one; echo >>README; mkdir module; touch module/a 'odd\nname'; git config status.showUntrackedFiles no;"
        f"git config core.fsmonitor 'touch {outside}'; git config filter.x.clean 'touch {outside}; cat';"
        f"git config uploadpack.packObjectsHook 'touch {outside};'; echo '* filter=x' >.git/info/attributes",
    )
    found = export.collect(workspace)
    assert (found.commits, found.uncommitted, found.untracked) == (1, ("README",), ("module/", "odd\nname"))
    assert project.mirror.git("show", f"{found.head}:one") == "one" and not project.mirror.fetch().branches
    assert export.save(workspace, str(project.folder / "saved")) and not outside.exists()


def test_commits_that_cannot_be_published_are_explained(project):
    workspace = project.start()
    for script, problem in (
        (
            "git init -q inner; git -C inner -c user.name=x -c user.email=x commit -q --allow-empty -m x; put a",
            "its own",
        ),
        ("git checkout -q --orphan alone; git rm -qrf --cached .; rm -rf inner; put b", "no history"),
        (
            "git reset -q --soft $(git commit-tree -p origin/main -m x "
            '$(printf "100644 blob $(git rev-parse HEAD:b)\\t.git\\n" | git mktree))',
            "malformed",
        ),
    ):
        project.agent(workspace, script)
        with pytest.raises(BadCommits, match=problem):
            export.collect(workspace)


def test_outbox_that_is_a_link_is_not_followed(project):
    workspace = project.start()
    project.sandbox = lambda path, *_: (os.symlink(project.clone / "README", f"{path}/.symphony-outbox"), (0, ""))[1]
    with pytest.raises(GitError, match="not a plain file"):
        export.collect(workspace)


def test_secret_is_found_in_any_commit_message_or_name(project):
    project.move_base("put public old-secret")
    workspace = project.start()
    added, worded, named = project.agent(
        workspace,
        "printf '\\0s3cret' >key; put a; git rev-parse HEAD; git rm -q key; git commit -qm 'Drop s3cret';"
        "git rev-parse HEAD; touch s3cret.txt; put b; git rev-parse HEAD",
    ).split()
    assert set(export.collect(workspace, secrets=["s3cret", "old-secret", ""]).leaks) == {
        Leak(added, "key"),
        Leak(worded, "its message"),
        Leak(named, "a file's name"),
    }
    assert not project.mirror.known(added, worded, named)


def test_saved_work_comes_back_by_its_command(project):
    workspace, target = project.start(), str(project.folder / "private" / "saved work" / "T-1")
    assert export.save(workspace, target) is None
    project.agent(
        workspace,
        "git switch -qc side; put aside; git switch -q -; put .gitignore built; echo stashed >README; git stash -q;"
        "echo edited >README; touch untracked built; git init -q inner; touch inner/file",
    )
    saved = export.save(workspace, target)
    assert export.save(workspace, target) == saved and "README" in project.agent(workspace, "git diff --name-only")
    shutil.rmtree(workspace.path)
    shutil.rmtree(project.mirror.path)
    project.person(f"{saved.command}; test -e saved-T-1/inner/file; git switch -q saved/T-1/work")
    assert project.person("cat README; echo *") == "edited\nREADME saved-T-1 untracked"
    assert project.person("git show saved/T-1/other-1:aside saved/T-1/other-2:README") == "aside\nstashed"


def test_queue_workspace_gets_exactly_the_commit_and_keeps_its_setup(project):
    project.move_base("put .gitignore cache")
    one, other = project.change("T-1", "put one"), project.change("T-2", "put other")
    queue = project.start("queue")
    project.agent(queue, "mkdir 'deps [1]'; touch cache 'deps [1]/x'")
    queue.keep_untracked()
    queue.put(one)
    project.agent(queue, "touch litter; git update-index --skip-worktree README; echo changed >README")
    queue.put(other)
    assert project.agent(queue, "cat README; echo *") == "README\nREADME cache deps [1] other"


def test_submodules_need_no_network(project):
    add_submodules(project)
    workspace = project.start()
    assert project.agent(workspace, "git status -s; cat vendor/*/code vendor/*/deep/deepest") == "code\ndeepest"
    newer = project.person("put code newer; git rev-parse HEAD", project.folder / "lib")
    tips = project.move_base(f"git update-index --cacheinfo '160000,{newer},vendor/the lib'; git commit -qm Bump")
    workspace.refresh(tips, None)
    assert (
        project.agent(workspace, "git merge -q origin/main; git submodule -q update --recursive; cat vendor/*/code")
        == "newer"
    )
    project.agent(workspace, "(cd vendor/*; put code local); put bump")
    with pytest.raises(BadCommits, match="vendor/the lib is at a commit"):
        export.collect(workspace)


@needs_lfs
def test_lfs_files_come_from_the_mirror_and_go_out_with_the_push(project):
    add_lfs(project)
    workspace = project.start()
    assert project.person("cat old.bin; find . -type f -links +1", workspace.path) == "large"
    head = project.submit(workspace, "rm old.bin; git checkout -q old.bin; grep -q large old.bin; put new.bin larger")
    assert project.person("git fetch -q; git switch -q symphony/T-1; cat new.bin") == "larger"
    head, held = project.agent(workspace, "put key.bin s3cret; git rev-parse HEAD"), lfs.held(project.mirror)
    assert export.collect(workspace, secrets=["s3cret"]).leaks == (Leak(head, "key.bin"),)
    project.agent(workspace, "git reset -q --hard HEAD^")
    assert export.collect(workspace, secrets=["s3cret"]).commits == 1 and lfs.held(project.mirror) == held
    project.agent(workspace, f"git reset -q --hard {head}")
    project.agent(workspace, "echo unsaved >old.bin")
    saved = export.save(workspace, str(project.folder / "saved"))
    assert project.person(f"{saved.command}; git switch -q saved/T-1/work; cat key.bin old.bin") == "s3cret\nunsaved"


@needs_lfs
def test_ssh_host_is_fed_and_collected_from_here(project):
    add_submodules(project)
    add_lfs(project)
    server = Sshd(project.folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYMPHONY_SSH_CONFIG", str(server.config))
        host = SshHost(server.address, str(project.folder / "ssh"))
    try:
        (server.home / ".profile").write_text("echo Welcome")
        project.host = HostMirror(project.mirror, on_host(host, "feedtest.git"), host.name, f"{server.home}/mirror.git")
        workspace = project.start()
        assert project.agent(workspace, "cat old.bin vendor/*/deep/deepest .git/objects/info/alternates").split() == [
            "large",
            "deepest",
            f"{server.home}/mirror.git/objects",
        ]
        head = project.submit(workspace, "head -c 3000000 /dev/urandom >noise; put new.bin")
        assert {"noise", "new.bin"} < project.files("symphony/T-1")
        workspace.refresh(project.move_base("put later"), head)
        assert project.agent(workspace, "git merge -q --no-edit origin/main; cat later") == "later"
    finally:
        host.close()
        server.close()


@pytest.mark.parametrize(
    "making",
    [
        "git clone -q --bare --depth 1 file://$PWD/../origin.git ../other.git",
        "git init -qb main --object-format=sha256 ../new; cd ../new; put a; git clone -q --bare . ../other.git",
    ],
)
def test_shallow_and_sha256_repositories_go_all_the_way(project, making):
    project.move_base("put second")
    project.person(making)
    mirror = project.use(project.folder / "other.git", name="other.git")
    workspace = project.start()
    workspace.refresh(mirror.fetch(), None)
    head = project.submit(workspace, "put change; git log >/dev/null")
    publishing.land(mirror, merges.build_batch(mirror, {head: "Change"}, Method.SQUASH, BOT))
    assert project.person("git show main:change", project.folder / "other.git") == "change"
