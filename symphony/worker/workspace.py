"""Makes, finds, trashes and restores an issue's workspace, on any host. Each step is journaled before it is taken."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from symphony.errors import WorkspaceError
from symphony.hosts.base import Host
from symphony.model.entries.workspaces import Purged, Removed, Restored, Trashing, WorkspaceMade
from symphony.worker.job_host import JobHost
from symphony.worker.process.context import Context
from symphony.worker.run.feature import RunFeature
from symphony.workspaces.folders import claim_folder, require_real_folder
from symphony.workspaces.ownership import claim, may_own, owner_of, release
from symphony.workspaces.relocation import Relocation
from symphony.workspaces.trash import place_in_trash


def prepare(context: Context, job_host: JobHost, features: Sequence[RunFeature] = ()) -> str:
    """A workspace that exists stays where it is, also after `workspace.root` has changed."""
    record, host = context.record, job_host.host
    follow_moves(context, host)
    path = record.workspace
    if path and not record.workspace_ready and host.kind(path) == "folder":
        _trash_unfinished(context, host, path)
    if not path or host.kind(path) == "missing":
        root, key = context.settings.workspace.root, context.job.files.key
        path = claim_folder(host, root, record.identifier, key, context.setup.workflow)
    if host.kind(path) == "missing":
        context.note(WorkspaceMade(path=path, host=host.name, ready=False))
        if context.settings.repository.url or context.settings.hooks.after_create:
            context.await_disk()
        host.make_folder(path)
        job_host.has_new_workspace = True
        for feature in features:
            feature.fill_workspace(path)
        job_host.run_hook("after_create")
        for feature in features:
            feature.complete_workspace(path)
        context.write(WorkspaceMade(path=path, host=host.name, ready=True))
    elif path != record.workspace and host.is_real_folder(path):
        context.write(WorkspaceMade(path=path, host=host.name, ready=True))
    require_real_folder(host, path)
    return path


def follow_moves(context: Context, host: Host) -> None:
    """Records where the issue's folders on this host are now, if someone has moved them."""
    if found := Relocation(host, context.setup.workflow, context.settings).of(context.job.files.key, context.record):
        context.write(found)


def remove(context: Context, job_host: JobHost) -> None:
    """Moves the workspace to the trash. After a crash at any point, doing it again finishes the job."""
    follow_moves(context, job_host.host)
    host, path = job_host.host, context.record.workspace
    assert path
    if may_own(owner_of(host, path), context.job.files.key, context.setup.workflow):
        if context.setup.access.repository:
            from symphony.worker.repository.jobs import save_work

            save_work(context, job_host)
        job_host.run_hook("before_remove")
        if job_host.shell.has_spawned:
            job_host.clear()
        if host.kind(path) != "missing":
            _trash(context, host, path)
        release(host, path)
    context.write(Removed())


def _trash(context: Context, host: Host, path: str) -> None:
    record, target = context.record, place_in_trash(host, path)
    context.write(
        Trashing(path=path, to=target, host=host.name, git_roots=record.git_roots, ready=record.workspace_ready)
    )
    host.move(path, target)
    context.tell("run", f"The workspace went to the trash, as {target}.")


def _trash_unfinished(context: Context, host: Host, path: str) -> None:
    """Only the latest is kept, or a hook that keeps failing would fill the disk. No agent has worked in any."""
    for item in [item for item in context.record.trash if not item.ready and item.host == host.name]:
        purge(context, host, item)
    _trash(context, host, path)


def purge(context: Context, host: Host, item: Trashing) -> None:
    folder = posixpath.dirname(item.to)
    if host.resolve(folder) == folder:
        host.remove(item.to)
    context.write(Purged(path=item.to))


def restore(context: Context, host: Host, item: Trashing) -> None:
    path = item.path
    if host.kind(path) != "missing" or not claim(host, path, context.job.files.key, context.setup.workflow):
        raise WorkspaceError(f"{path} is in use. Move it away first, or take the files from {item.to} by hand.")
    context.write(Restored(path=path, host=host.name, git_roots=item.git_roots, trashed_at=item.at))
    host.move(item.to, path)
    if item.git_roots:
        Relocation(host, context.setup.workflow, context.settings).link_worktree(path, item.git_roots)
    context.write(Purged(path=item.to))
