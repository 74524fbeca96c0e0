"""Takes charge of workspaces that no journal knows, such as another implementation's, so that they go in time."""

from __future__ import annotations

import contextlib
import logging

from symphony.daemon.configuration import Configuration
from symphony.daemon.logs import log
from symphony.daemon.poller import describe
from symphony.daemon.store import Store
from symphony.hosts.registry import open_host
from symphony.issue import Issue
from symphony.journal.layout import issue_key, safe_name
from symphony.loop import Loop
from symphony.model.entries.runs import Described
from symphony.model.entries.workspaces import WorkspaceMade
from symphony.scheduler.state import State
from symphony.scheduler.state.board import ReadWanted
from symphony.workspaces.ownership import may_own, owner_of


class UnownedWorkspaces:
    """Searches the workspace roots for folders that are named after issues, and gives each a journal."""

    def __init__(self, state: State, store: Store, loop: Loop) -> None:
        self._state, self._store, self._loop = state, store, loop
        self._searched: set[tuple[str, ...]] = set()

    def search(self, configuration: Configuration) -> None:
        """Once for each host and root. A search that fails is made again at the next call."""
        for host in configuration.scheduling.hosts:
            place = host, configuration.settings.workspace.root, configuration.scheduling.prefix
            if place not in self._searched:
                self._searched.add(place)
                self._search(configuration, place)

    def _search(self, configuration: Configuration, place: tuple[str, ...]) -> None:
        host = place[0]
        known = {record.workspace for record in self._state.records.values() if record.host == host}

        def finish(found: dict[str, Issue] | Exception) -> None:
            if isinstance(found, Exception):
                self._searched.discard(place)
                log(logging.WARNING, f"workspace cleanup failed, retrying later: {describe(found)}")
            elif configuration.scheduling.prefix == self._state.config.prefix:
                for path, issue in found.items():
                    self._adopt(host, path, issue)

        self._loop.in_thread(lambda: _find(configuration, host, known), finish)

    def _adopt(self, host: str, path: str, issue: Issue) -> None:
        state, key = self._state, self._state.key(issue.id)
        self._store.unarchive(key)
        record = state.records.get(key)
        if key not in state.journals.damaged and not (record and (record.workspace or record.is_live)):
            self._store.append(key, [Described.of(issue), WorkspaceMade(path, host, ready=True)])
        if key in state.records and key not in state.board.issues:
            state.apply(ReadWanted(key))


def _find(configuration: Configuration, host_name: str, known: set[str | None]) -> dict[str, Issue]:
    with contextlib.closing(open_host(host_name, configuration.settings)) as host:
        root = host.resolve(configuration.settings.workspace.root)
        names = {name for name in host.names(root) if not name.startswith(".") and f"{root}/{name}" not in known}
        issues = configuration.tracker.find(sorted(names)) if names else []
        paths = {f"{root}/{name}": issue for issue in issues if (name := safe_name(issue.identifier)) in names}
        prefix, workflow = configuration.scheduling.prefix, configuration.workflow.path
        return {
            path: issue
            for path, issue in paths.items()
            if host.kind(path) == "folder" and may_own(owner_of(host, path), issue_key(prefix, issue.id), workflow)
        }
