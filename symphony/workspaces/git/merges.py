"""Merges in the mirror, with no work tree. Nothing here moves a branch or reaches the remote."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from symphony.model.change import Method
from symphony.workspaces.git.errors import BadCommits
from symphony.workspaces.git.mirror import LANDING, Identity, Mirror
from symphony.workspaces.git.store import object_id

_MOST_COMPARED = 500  # commits, and paths on a command line
_MERGE_OPTIONS = ("--write-tree", "-z", "--name-only", "--no-messages")


@dataclass(frozen=True)
class Batch:
    """Changes that were put on `base`, one after the other."""

    base: str
    steps: tuple[tuple[str, str], ...]  # each change's head, and the commit that holds it and all before it

    @property
    def tip(self) -> str:
        return self.steps[-1][1] if self.steps else self.base


def fork_point(mirror: Mirror, base: str, head: str) -> str:
    done = mirror.attempt("merge-base", object_id(base), object_id(head))
    if done.status == 1:
        name = mirror.base_name
        raise BadCommits(f"The commits share no history with {name}. Put the work on top of origin/{name}.")
    if done.status != 0:
        raise mirror.failure("merge-base", done)
    return done.text


def merge_trees(mirror: Mirror, ours: str, theirs: str) -> tuple[str, tuple[str, ...]]:
    """The tree that merging two commits gives, and the files that conflict in it."""
    done = mirror.attempt("merge-tree", *_MERGE_OPTIONS, object_id(ours), object_id(theirs))
    if done.status not in (0, 1) or not done.output:
        fork_point(mirror, ours, theirs)
        raise mirror.failure("merge-tree", done)
    tree, *files = filter(None, done.text.split("\0"))
    return tree, tuple(files or (["(renamed folders)"] if done.status else []))


def merely_behind(mirror: Mirror, base: str, heads: Collection[str]) -> set[str]:
    """Those heads that lack the base, and would add something to it with no conflict. Three commands serve all.

    It finds none if git fails for any of them, or is older than 2.39.
    """
    if not heads:
        return set()
    asked = "".join(f"{object_id(head)}\n" for head in heads).encode()
    ahead = mirror.attempt("rev-list", "--ancestry-path", f"^{object_id(base)}", "--stdin", source=asked)
    behind = sorted(set(heads) - {base, *ahead.text.split()})
    pairs = "".join(f"{base} {head}\n" for head in behind).encode()
    # Nobody needs the merged trees, and the mirror would keep them for ever.
    with mirror.quarantine(f"merges into {mirror.base_name}") as scratch:
        merged = scratch.attempt("-c", "core.fsync=none", "merge-tree", "--stdin", *_MERGE_OPTIONS, source=pairs)
    if ahead.status != 0 or merged.status != 0:
        return set()
    results, unchanged = (result.split("\0") for result in merged.text.split("\0\0")[:-1]), _tree(mirror, base)
    return {
        head
        for head, (is_clean, tree, *_) in zip(behind, results, strict=True)
        if is_clean == "1" and tree != unchanged
    }


def merge_base_into(mirror: Mirror, head: str, identity: Identity) -> str | None:
    """A commit to push that holds both the head and the base, or None if they conflict.

    It is the head itself where that has the base already. The same arguments give the same commit.
    """
    tips = mirror.tips()
    if mirror.contains(head, tips.base):
        return head
    tree, files = merge_trees(mirror, head, tips.base)
    if files:
        return None
    date = f"@{max(map(int, mirror.git('log', '--no-walk', '--format=%ct', head, tips.base).split()))} +0000"
    dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    return _commit(mirror, tree, [head, tips.base], f"Merge {tips.base_name}", _as(identity) | dates)


def only_merges_base(mirror: Mirror, head: str, earlier: str) -> bool:
    """Whether `head` is `earlier` and nothing but clean merges of the base, so that an approval still holds."""
    base = mirror.tips().base
    while head != earlier:
        tree, *parents = mirror.git("log", "-1", "--format=%T %P", object_id(head)).split()
        if len(parents) != 2:
            return False
        ours, theirs = parents if mirror.contains(base, parents[1]) else parents[::-1]
        if not mirror.contains(base, theirs) or merge_trees(mirror, ours, theirs) != (tree, ()):
            return False
        head = ours
    return True


def has_landed(mirror: Mirror, head: str, base: str | None = None) -> bool:
    """Whether the base has this change: merged, landed by us, or squashed or rebased by anyone.

    A squash that was edited cannot be known. A head that changes nothing counts as landed.
    """
    base = base or mirror.tips().base
    ours = mirror.refs(LANDING + object_id(head)).values()
    if any(mirror.contains(base, commit) for commit in (head, *ours)):
        return True
    fork = fork_point(mirror, base, head)
    paths = mirror.git("diff-tree", "-r", "-z", "--name-only", fork, head).split("\0")[:-1]
    if not paths:
        return True
    log = ("--literal-pathspecs", "log", "-p", "--no-merges", "--no-renames", "--full-index", "--format=commit %H")
    narrowing = ("--full-diff", "--full-history", "--", *paths) if len(paths) <= _MOST_COMPARED else ()
    taken = _patch_ids(mirror, *log, f"-{_MOST_COMPARED}", f"{fork}..{base}", *narrowing)
    if not taken:
        return False
    if merge_trees(mirror, base, head) == (_tree(mirror, base), ()):
        return True
    # The base may have changed the same files again since it took the change.
    if _patch_ids(mirror, "diff-tree", "-p", "--full-index", fork, head) & taken:
        return True
    has_merges = mirror.git("rev-list", "-1", "--merges", f"{base}..{head}")
    return not has_merges and set() < _patch_ids(mirror, *log, f"{base}..{head}") <= taken


def build_batch(mirror: Mirror, messages: Mapping[str, str], method: Method, identity: Identity) -> Batch:
    """Puts the changes on the base in order. One that conflicts with the base or an earlier one is left out.

    `messages` has each head, with the message of its squash or merge commit. Every method gives the same files. A
    change that cannot be rebased commit by commit, because it resolved a conflict in a merge, is squashed.
    """
    base = tip = mirror.tips().base
    tip_tree, steps = _tree(mirror, base), []
    for head, message in messages.items():
        tree, files = merge_trees(mirror, tip, head)
        if files:
            continue
        if tree != tip_tree:
            rebased = _rebase(mirror, tip, head, tree, identity) if method is Method.REBASE else None
            parents = [tip, head] if method is Method.MERGE else [tip]
            tip, tip_tree = rebased or _commit(mirror, tree, parents, message, _as(identity)), tree
        steps.append((head, tip))
    return Batch(base, tuple(steps))


def _rebase(mirror: Mirror, tip: str, head: str, wanted_tree: str, identity: Identity) -> str | None:
    tree = _tree(mirror, tip)
    for row in mirror.git(
        "rev-list", "--reverse", "--topo-order", "--no-merges", "--parents", head, f"^{tip}"
    ).splitlines():
        commit, *parents = row.split()
        if parents == [tip]:
            tip, tree = commit, _tree(mirror, commit)
            continue
        if not parents:
            return None
        # Git takes no merge base as an argument before 2.40, so our side is given the commit's own parent.
        merged, files = merge_trees(mirror, _commit(mirror, tree, parents, "Rebase", _as(identity)), commit)
        if files:
            return None
        if merged != tree:
            shown = mirror.git("log", "-1", "--date=raw", "--format=%an%x00%ae%x00%ad%x00%B", commit)
            name, email, date, message = shown.split("\0", 3)
            author = {
                "GIT_AUTHOR_NAME": name or identity.name,
                "GIT_AUTHOR_EMAIL": email,
                "GIT_AUTHOR_DATE": f"@{date}",
            }
            tip, tree = _commit(mirror, merged, [tip], message, _as(identity) | author), merged
    return tip if tree == wanted_tree else None


def _as(identity: Identity) -> dict[str, str]:
    fields = {"NAME": identity.name, "EMAIL": identity.email}
    return {f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER") for field, value in fields.items()}


def _commit(mirror: Mirror, tree: str, parents: Sequence[str], message: str, env: dict[str, str]) -> str:
    text = f"{message.strip()}\n".replace("\0", "").encode(errors="replace")
    return mirror.git(
        "commit-tree", tree, *(word for parent in parents for word in ("-p", parent)), source=text, env=env
    )


def _tree(mirror: Mirror, commit: str) -> str:
    return mirror.git("rev-parse", f"{object_id(commit)}^{{tree}}")


def _patch_ids(mirror: Mirror, *words: str) -> set[str]:
    with mirror.scratch() as patches:
        mirror.git(*words, into=patches)
        if not patches.tell():
            return set()
        patches.seek(0)
        return {row.split()[0] for row in mirror.git("patch-id", "--stable", source=patches).splitlines()}
