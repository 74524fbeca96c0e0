"""Changes the remote: pushes and deletes an issue's branch, and moves the base. Never over an unseen commit."""

from __future__ import annotations

import os
import re

from symphony.hosts.shell import last_words
from symphony.workspaces.git import lfs
from symphony.workspaces.git.commands import CommandResult, configured, environment, run
from symphony.workspaces.git.errors import (
    BranchMoved,
    BranchProtected,
    CheckoutBusy,
    ForeignBranch,
    GitError,
    PushRefused,
)
from symphony.workspaces.git.merges import Batch
from symphony.workspaces.git.mirror import COLLECTED, HEADS, LANDING, PUSHED, Mirror, Tips
from symphony.workspaces.git.store import object_id

_GRACE_S = 60  # a push or merge that is cut short could leave locks or half its files in the user's repository
_PUSH = ("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_PROTECTED = re.compile(r"protected|GH006|GH013|rule violation|not allowed to (force )?push", re.I)


def require_ours(mirror: Mirror, tips: Tips, branch: str, seen: str | None) -> None:
    """Raises ForeignBranch if the branch exists although the issue has never had one."""
    tip = tips.branches.get(branch)
    if not tip or seen or mirror.contains(tips.base, tip):
        return
    if not any(mirror.contains(tip, pushed) for pushed in mirror.refs(_pushed(branch, "*")).values()):
        raise ForeignBranch(
            f"{mirror.remote.url} already has a branch {branch}, which Symphony did not make for this issue. "
            "Rename or delete it there, and retry the issue."
        )


def push(mirror: Mirror, branch: str, head: str, seen: str | None) -> None:
    """Moves the branch to `head`. For a checkout the branch lives in the mirror alone.

    `seen` is the branch's last tip that the workspace has had: `Refreshed.seen`, or the last head from the workspace
    that was pushed, never a commit of `merge_base_into`. Any other tip must be in `head`, or BranchMoved is raised.
    """
    tips = mirror.tips()
    try:
        _push_over(mirror, tips, branch, object_id(head), seen)
    except BranchMoved:
        _push_over(mirror, mirror.fetch(), branch, head, seen)


def _push_over(mirror: Mirror, tips: Tips, branch: str, head: str, seen: str | None) -> None:
    tip = tips.branches.get(branch)
    if tip and tip != seen and not mirror.contains(head, tip) and not mirror.contains(tips.base, tip):
        if head != seen and mirror.refs(_pushed(branch, head)) and mirror.contains(tip, head):
            return  # pushed before a kill, and built upon since
        require_ours(mirror, tips, branch, seen)
        raise BranchMoved(f"Somebody pushed {tip[:12]} to {branch}. Merge origin/{branch}, and submit again.")
    if tip != head and not mirror.remote.is_checkout:
        lfs.upload(mirror, head, tips.base)
    mirror.set_refs({_pushed(branch, head): head})
    if not mirror.remote.is_checkout:
        _swap(mirror, branch, tip, head)
    mirror.set_refs({HEADS + branch: head})


def _pushed(branch: str, head: str) -> str:
    """A folder for each branch would slow every search of the refs."""
    return f"{PUSHED}{branch}+{head}"


def check_push(mirror: Mirror) -> None:
    """Raises if the remote would take no push from us. It changes nothing, and so cannot try hooks or protection.

    Gitea lets a reader get this far, so ask a forge for the account's permission as well.
    """
    if not mirror.remote.is_checkout:
        refspec = f"+{mirror.tips().base}:{HEADS}symphony/--check"
        done = mirror.reach(*_PUSH, "--dry-run", "--", mirror.remote.url, refspec)
        if done.status != 0:
            raise mirror.remote.failure(done, "push to")


def delete_branch(mirror: Mirror, branch: str, head: str) -> bool:
    """Deletes a branch once the merge of `head` is journaled. One that has moved on is kept, and gives False."""
    if not mirror.remote.is_checkout:
        try:
            _swap(mirror, branch, object_id(head), None)
        except BranchMoved:
            if branch in mirror.fetch().branches:
                return False
    elif mirror.tips().branches.get(branch, head) != head:
        return False
    notes = mirror.refs(COLLECTED + branch, _pushed(branch, "*"), LANDING + head)
    mirror.set_refs(dict.fromkeys([HEADS + branch, *notes]))
    return True


def land(mirror: Mirror, batch: Batch) -> None:
    """Moves the base from `batch.base` to `batch.tip`, or raises BranchMoved if it is elsewhere by now.

    After a kill, fetch and ask `has_landed` for each head: it knows every batch that was given to this function.
    """
    if not batch.steps:
        return
    name = mirror.base_name
    mirror.set_refs({f"{LANDING}{object_id(head)}/{commit}": commit for head, commit in batch.steps})
    lfs.upload(mirror, batch.tip, batch.base)
    try:
        if checkout := mirror.remote.checkout:
            with mirror.turn("checkout") as lock:
                _advance_checkout(mirror, checkout, name, batch, lock)
        else:
            _swap(mirror, name, batch.base, batch.tip)
    except BranchMoved:
        if not mirror.contains(mirror.fetch().base, batch.tip):
            raise
        return
    with mirror.writing() as lock:  # a fetch may have brought something newer already
        mirror.attempt("update-ref", HEADS + name, batch.tip, batch.base, lock=lock)


def _swap(mirror: Mirror, branch: str, old: str | None, new: str | None) -> None:
    lease, refspec = f"--force-with-lease={HEADS}{branch}:{old or ''}", f"{new or ''}:{HEADS}{branch}"
    done = mirror.reach(*_PUSH, lease, "--", mirror.remote.url, refspec, grace_s=_GRACE_S)
    if done.status == 0:
        return
    verdict = next((line.split("\t")[-1] for line in done.text.splitlines() if line.startswith("!\t")), None)
    if not verdict or "remote failure" in verdict:
        raise mirror.remote.failure(done, "push to")
    if "stale info" in verdict or re.search(r"but expected|incorrect old value", os.fsdecode(done.complaint) + verdict):
        raise BranchMoved(f"{branch} has moved on {mirror.remote.url} in the meantime.")
    reasons = b" ".join(re.findall(rb"^remote: *(.*)", done.complaint, re.M))
    problem = f"{mirror.remote.url} refused the push to {branch}: {last_words(reasons + b' ' + os.fsencode(verdict))}."
    if _PROTECTED.search(problem.partition(": ")[2]):
        fix = "Let Symphony's account push to it"
        if branch == mirror.base_name:
            fix += ", or set repository.forge so that changes land by pull request"
        raise BranchProtected(f"{problem} {fix}.")
    raise PushRefused(f"{problem} Put that right there, or have the change reworked.")


def _advance_checkout(mirror: Mirror, checkout: str, name: str, batch: Batch, lock: int) -> None:
    # Hooks stay off: a checkout's may be files of the tree, which this very change could have written.
    off = [("core.hooksPath", os.devnull), ("core.fsmonitor", "false"), ("submodule.recurse", "false")]
    env = configured(environment(), [*off, ("maintenance.auto", "false"), (f"branch.{name}.mergeOptions", "")])

    def git(folder: str, *words: str) -> CommandResult:
        return run(["git", "-C", folder, *words], env | {"GIT_REFLOG_ACTION": "symphony"}, lock=lock, grace_s=_GRACE_S)

    def require_unmoved() -> None:
        if git(checkout, "rev-parse", "--verify", "--quiet", HEADS + name).text != batch.base:
            raise BranchMoved(f"{name} has moved in {checkout} in the meantime.")

    source = f"{LANDING}{batch.steps[-1][0]}/{batch.tip}"
    fetch = ("fetch", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", mirror.path)
    if (done := git(checkout, *fetch, source)).status != 0:
        raise GitError(f"Cannot bring the change into {checkout}: {done.said}. Check its disk and permissions.")
    require_unmoved()
    trees = [tree.split("\0") for tree in git(checkout, "worktree", "list", "--porcelain", "-z").text.split("\0\0")]
    folder = next((tree[0].removeprefix("worktree ") for tree in trees if f"branch {HEADS}{name}" in tree), None)
    if folder:
        done = git(folder, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", batch.tip)
    else:
        done = git(checkout, *fetch, f"{source}:{HEADS}{name}")  # refuses a branch that is being rebased
    if done.status != 0:
        require_unmoved()
        raise CheckoutBusy(
            f"The merge into {name} waits for {folder or checkout}: {done.said}. "
            "Commit, stash or finish what is under way there, and it goes on."
        )
