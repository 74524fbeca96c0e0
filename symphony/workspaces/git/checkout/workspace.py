"""An issue's checkout. Once it exists, git runs there only in the sandbox, since git obeys what the agent writes."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from symphony.workspaces.git.checkout.contents import Part
from symphony.workspaces.git.checkout.host_mirror import COMMON, HostMirror, config_value
from symphony.workspaces.git.commands import LOCAL_S, CommandResult, Sandboxed, call
from symphony.workspaces.git.merges import has_landed
from symphony.workspaces.git.mirror import COLLECTED, Identity, Tips
from symphony.workspaces.git.publishing import require_ours
from symphony.workspaces.git.store import object_id

_INSIDE = COMMON + Path(__file__).with_name("inside.sh").read_text("utf-8")
_WAS_A_WORKTREE = 96  # the status of `mend`
_NO_PUSH = "/Symphony pushes for you: call the submit tool"


@dataclass(frozen=True)
class Refreshed:
    """How a workspace stands to its branch on the remote, after a refresh."""

    seen: str | None  # to be journaled, and passed to the next `refresh` and `push`
    # The branch's tip, if a conflict or uncommitted work kept it out. The agent must merge origin/BRANCH itself.
    behind: str | None = None


class Workspace:
    """An issue's checkout, which borrows its objects from the mirror.

    `path` is absolute, on the host. `push_url` is for workflows whose agent or hooks push for themselves.

    `read_only` names what the sandbox lets nothing write at the workspace's top, such as an agent's own settings.
    Its folder's siblings `.spare` and `.outbox` are Symphony's, and no agent may write them.
    """

    def __init__(
        self,
        host: HostMirror,
        path: str,
        branch: str,
        identity: Identity,
        sandboxed: Sandboxed,
        push_url: str | None = None,
        read_only: Sequence[str] = (),
    ) -> None:
        self.host, self.mirror, self.path, self.branch = host, host.mirror, path, branch
        self._identity, self._sandboxed, self._push_url = identity, sandboxed, push_url
        self.read_only = read_only
        self.read_only_note = "{}/.outbox/.written/{}".format(*os.path.split(path))  # as outside.sh names it

    def create(self, tips: Tips) -> bool:
        """Makes it on the base, from a spare checkout if there is one, and without the sandbox.

        A folder that holds anything is left alone, and False is returned: `refresh` takes that over.
        """
        script = self._prelude(tips, self.host.provide(tips.base))
        script += call("create", self.path, self.branch, tips.base_name)
        return self.host.perform("make the workspace", script).text.endswith("made")

    def take_up(self, tips: Tips, seen: str | None) -> Refreshed:
        """After `after_create`: checks out the issue's unmerged branch, or else what it last handed in.

        It needs no sandbox where there is none, and raises ForeignBranch for somebody else's.
        """
        require_ours(self.mirror, tips, self.branch, seen)
        tip = tips.branches.get(self.branch)
        collected = self.mirror.refs(COLLECTED + self.branch).get(COLLECTED + self.branch)
        wanted = collected if collected and (not tip or self.mirror.contains(collected, tip)) else tip
        if not wanted or has_landed(self.mirror, wanted, tips.base):
            return Refreshed(tip or seen)
        return Refreshed(tip or seen) if self._refresh(tips, wanted, None, None) else Refreshed(None, wanted)

    def refresh(self, tips: Tips, seen: str | None, landed: str | None = None) -> Refreshed:
        """Before a later run, with no agent at work: updates `origin/BASE`, and merges what people pushed.

        It also repairs a move, and takes over a workspace from before `repository`, keeping its commits and files.
        `landed` is the merged head of an issue that was reopened; a workspace still at it starts from the base.
        """
        require_ours(self.mirror, tips, self.branch, seen)
        tip = tips.branches.get(self.branch)
        if tip and (tip == landed or self.mirror.contains(tips.base, tip)):
            self._refresh(tips, None, None, landed)
            return Refreshed(tip)
        if self._refresh(tips, tip, seen, landed):
            return Refreshed(tip or seen)
        return Refreshed(None if seen == tip else seen, tip)

    def put(self, commit: str) -> None:
        """For the queue's workspace: leaves exactly this commit's files, and those that git ignores."""
        tips = self.mirror.tips()
        self.mirror.set_refs({COLLECTED + self.branch: commit})  # hosts are fed by ref
        parts = self.host.provide(tips.base, commit)
        self._update_read_only(tips, parts, commit)
        self.inside("check out the batch", tips, parts, "put", object_id(commit))

    def stash_untracked(self, tips: Tips, files: Sequence[str]) -> None:
        """Takes those that are untracked out of the way, until `differences`, `refresh` or a hand-in."""
        self.inside("set the evidence aside", tips, [Part(self.mirror, False)], "stash_untracked", *files)

    def differences(self, tips: Tips, head: str) -> list[str]:
        """`HEAD` if that is another commit by now, and the first tracked files that differ from it."""
        output = self.inside("compare the files", tips, [Part(self.mirror, False)], "differences")
        return ["HEAD"] * (f"symphony-head:{head}" not in output) + re.findall(r"^symphony-changed:(.+)", output, re.M)

    def keep_untracked(self) -> None:
        """For the queue's workspace, after `after_create`: what that left is not cleaned away by `put`."""
        tips = self.mirror.tips()
        self.inside("list the files", tips, self.host.provide(tips.base), "ignore_untracked")

    def inside(self, doing: str, tips: Tips, parts: list[Part], *words: str) -> str:
        """Runs a function of inside.sh in the sandbox."""
        script = _INSIDE + self._prelude(tips, parts) + call("enter", self.path) + call(*words)
        status, output = self._sandboxed(script, LOCAL_S)
        if status == _WAS_A_WORKTREE and words[0] != "hand_in":  # then an agent is at work
            self.host.perform("detach the worktree", call("replace_git", self.path))
            status, output = self._sandboxed(script, LOCAL_S)
        self.host.require_success(f"{doing} in {self.path}", CommandResult(status, b"", os.fsencode(output)))
        return output

    def _refresh(self, tips: Tips, tip: str | None, seen: str | None, landed: str | None) -> bool:
        parts = self.host.provide(tips.base, *([tip] if tip and tip != seen else []))
        self._update_read_only(tips, parts, tip)
        commits = (object_id(commit) if commit else "" for commit in (tip, seen, landed))
        output = self.inside("update the branch", tips, parts, "refresh", *commits)
        return bool(re.search(r"^symphony-refreshed:1", output, re.M))

    def _update_read_only(self, tips: Tips, parts: list[Part], tip: str | None) -> None:
        if self.read_only:
            script = self._prelude(tips, parts) + call("update_read_only", self.path, object_id(tip) if tip else "")
            self.host.perform(f"update {', '.join(self.read_only)} in {self.path}", script)

    def _prelude(self, tips: Tips, parts: list[Part]) -> str:
        name, email = config_value(self._identity.name), config_value(self._identity.email)
        user = f"[user]\n\tname = {name}\n\temail = {email}\n"
        pushing = f'[remote "origin"]\n\tpushurl = {config_value(self._push_url or _NO_PUSH)}\n'
        submodules = "".join(
            '"$1" '
            + call(part.parent, part.path, part.name, self.host.path_of(part.store), self.host.settings(part) + user)
            for part in parts[1:]
        )
        return (
            f"{self.host.variables(tips.base, parts[0], user + pushing)}moved=\n"
            f"branch={shlex.quote(self.branch)} base_name={shlex.quote(tips.base_name)}\n"
            f"read_only={shlex.quote(' '.join(self.read_only))}\n"
            f"submodules() {{ :\n{submodules}}}\n"
        ) + "need_lfs\n" * any(part.uses_lfs for part in parts[1:])
