"""Finds an issue's workspace, trash and repository again after a folder above them was moved or became a symlink."""

from __future__ import annotations

import functools
import os
import posixpath

from msgspec.structs import replace

from symphony.hosts.base import Host
from symphony.model.entries.workspaces import Relocated, Trashing
from symphony.model.record import Record
from symphony.workflow import routes
from symphony.workflow.project.origin import Origin, read_origin
from symphony.workflow.settings import Settings
from symphony.workspaces.ownership import claim, may_own, owner_of


class Relocation:
    """One look at one host. Only a process that keeps the issue's other jobs out may act on its answer."""

    def __init__(self, host: Host, workflow: str, settings: Settings) -> None:
        self._host, self._workflow, self._settings = host, workflow, settings

    def of(self, key: str, record: Record) -> Relocated | None:
        """None if all is where the record has it."""
        workspace, git_roots = record.workspace, record.git_roots
        if workspace and (record.host or "") == self._host.name:
            workspace, git_roots = self._find_workspace(key, workspace), self._find_git_roots(git_roots)
            if git_roots and (workspace, git_roots) != (record.workspace, record.git_roots):
                self.link_worktree(workspace, git_roots)
        trash = [self._find_trashed(item) if item.host == self._host.name else item for item in record.trash]
        repository = self._find_repository(record.routing.target.url) if record.routing else None
        if (workspace, git_roots, trash, repository) == (record.workspace, record.git_roots, record.trash, None):
            return None
        return Relocated(workspace, git_roots, trash, repository)

    def renew_claim(self, key: str, workspace: str) -> None:
        """Puts the workflow's present path in the owner file, before another project can take the old one."""
        if owner_of(self._host, workspace) is not None:
            claim(self._host, workspace, key, self._workflow, self._origin.former_workflows)

    def link_worktree(self, workspace: str, git_roots: list[str]) -> None:
        """Does what `git worktree repair` would, since no program runs on an agent's files outside the sandbox."""
        host, pointer, git_folder = self._host, f"{workspace}/.git", git_roots[0]
        if (
            host.kind(pointer) in ("file", "missing")
            and host.is_real_folder(workspace)
            and host.is_real_folder(git_folder)
        ):
            links = {pointer: f"gitdir: {git_folder}\n"}
            # A name that git has pruned may belong to another worktree by now.
            back = (host.read(f"{git_folder}/gitdir") or "").strip()
            if len(git_roots) > 1 and not (back and host.kind(posixpath.join(git_folder, back)) == "file"):
                links[f"{git_folder}/gitdir"] = f"{pointer}\n"
            for file, text in links.items():
                if host.read(file) != text:
                    host.remove(file)
                    host.claim(file, text)

    def _find_workspace(self, key: str, path: str) -> str:
        if self._host.is_real_folder(path):
            return path
        root, name = posixpath.split(path)
        for found in (f"{other}/{name}" for other in self._roots_after(root)):
            owner = owner_of(self._host, found)
            if self._host.is_real_folder(found) and may_own(owner, key, self._workflow, self._origin.former_workflows):
                self.renew_claim(key, found)
                return found
        return path

    def _find_trashed(self, item: Trashing) -> Trashing:
        item = replace(item, git_roots=self._find_git_roots(item.git_roots))
        if not self._host.is_real_folder(item.to):
            root, name = posixpath.split(item.path)
            for other in self._roots_after(root):
                if self._host.is_real_folder(found := f"{other}/.trash/{posixpath.basename(item.to)}"):
                    return replace(item, path=f"{other}/{name}", to=found)
        return item

    def _find_git_roots(self, roots: list[str] | None) -> list[str] | None:
        """An agent can write in each of them, so only a symlink above the repository is followed."""
        if not roots:
            return roots
        repository = posixpath.commonpath(roots)
        parent, name = posixpath.split(repository)
        for other in [*self._moved(parent), self._host.resolve(parent)]:
            found = [f"{other}/{name}{root.removeprefix(repository)}" for root in roots]
            # A project that has moved took its repository along, whatever lies at its old path now.
            if found == roots or self._host.is_real_folder(found[0]):
                return found
        return roots

    def _find_repository(self, url: str | None) -> str | None:
        """Its new path, if the workflow names it relative to itself, as with `url: .`, and both have moved."""
        named = {each.repository.url for each in routes.variants(self._settings)}
        if not url or url in named or not os.path.isabs(url):
            return None
        relative = (os.path.relpath(url, os.path.dirname(former)) for former in self._origin.former_workflows)
        paths = (os.path.normpath(os.path.join(os.path.dirname(self._workflow), path)) for path in relative)
        return next((path for path in paths if path in named), None)

    def _roots_after(self, root: str) -> list[str]:
        """Where a workspace root may have gone."""
        places = [root, *self._moved(root), self._settings.workspace.root]
        if not self._host.name:
            places.append(f"{self._settings.state.root}/workspaces")
        return [place for place in dict.fromkeys(map(self._host.resolve, places)) if place != root]

    def _moved(self, path: str) -> list[str]:
        """Where a path is now if it lay in the project or the state folder, and went with that."""
        if self._host.name:
            return []
        moves = [(os.path.dirname(old), os.path.dirname(self._workflow)) for old in self._origin.former_workflows]
        moves += [(old, self._origin.state) for old in self._origin.former_states]
        return [new + path.removeprefix(old) for old, new in moves if f"{path}/".startswith(f"{old}/")]

    @functools.cached_property
    def _origin(self) -> Origin:
        state = self._settings.state.root
        return read_origin(state) or Origin(self._workflow, None, None, state)
