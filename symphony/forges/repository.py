"""A workflow's `repository`, opened in the same way by the daemon, its workers and symphonyctl.

Git and the forges' adapters are imported only for a workflow that has one.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
from typing import TYPE_CHECKING, NamedTuple, Protocol

from symphony.errors import WorkflowError
from symphony.http.addresses import may_carry_secrets
from symphony.workflow import paths, routes
from symphony.workflow.settings import Settings

if TYPE_CHECKING:
    from symphony.model.location import Location
    from symphony.workspaces.git.checkout.spares import Spares
    from symphony.workspaces.git.mirror import Identity, Mirror
    from symphony.workspaces.git.remote import Remote

_INVALID = "invalid_repository_config"


class TrackerAccount(Protocol):
    """What a repository needs to know of the workflow's tracker, whose token it may share."""

    scope: str
    location: Location | None
    secrets: tuple[str, ...]
    secret_names: frozenset[str]


class Logins(NamedTuple):
    """The tokens that Symphony holds, and the environment variables that they may come from."""

    secrets: tuple[str, ...]
    secret_names: frozenset[str]


class Repository:
    """A repository's remote, forge, token and mirror.

    Making one makes no request and writes nothing. It raises WorkflowError for a missing token or a wrong URL.
    """

    def __init__(self, settings: Settings, workflow_folder: str, tracker: TrackerAccount) -> None:
        from symphony.forges.location import locate
        from symphony.workspaces.git.remote import Remote

        self._settings, self._workflow_folder, self._tracker = settings, workflow_folder, tracker
        self.settings = own = settings.repository
        assert own.url
        # None for plain git.
        self.location: Location | None = locate(own.url, own.forge, own.api_url, own.token, tracker.location)
        token, names = self._plain_login(tracker) if not self.location else _login_of(self.location)
        self.remote = Remote(own.url, token)
        self.logins = Logins(tuple(dict.fromkeys(filter(None, [token, *Remote(own.url).secrets]))), names)

    @functools.cached_property
    def mirror(self) -> Mirror:
        """Asking for it settles its place. Nothing is fetched."""
        return open_mirror(self._settings, self._workflow_folder, self.remote)

    @functools.cached_property
    def identity(self) -> Identity:
        """Whom agents and Symphony commit as."""
        from symphony.workspaces.git.mirror import user_identity

        return user_identity(self._workflow_folder)

    def guarded(self, head: str, workflow_path: str) -> dict[str, str]:
        """The files of a change that `merge: auto` leaves to a person, each with what it is."""
        from symphony.workspaces.git.guarded import guarded_files, paths_in_checkouts

        scripts = [*vars(self._settings.hooks).values(), self.settings.verify]
        board = self._tracker.scope.removeprefix("local:")
        own = paths_in_checkouts(workflow_path, *filter(os.path.isabs, [board]))
        return guarded_files(self.mirror, head, [script for script in scripts if isinstance(script, str)], own)

    def keep_spares(self, base: str) -> None:
        """For each tick, in a thread. It starts no process unless the base has moved or a spare was taken."""
        self._spares.keep(base)

    @functools.cached_property
    def _spares(self) -> Spares:
        from symphony.workspaces.git.checkout.spares import Spares

        return Spares(self.mirror, self._settings)

    def _plain_login(self, tracker: TrackerAccount) -> tuple[str, frozenset[str]]:
        """With no forge, a token serves git alone."""
        from symphony.forges.location import locate

        url, written = self.settings.url or "", self.settings.token
        if not written:
            with contextlib.suppress(WorkflowError):  # the user's credential helpers may do
                if nearby := locate(url, tracker=tracker.location):
                    return _login_of(nearby)
            return "", frozenset()
        if url.lower().startswith("http://") and not may_carry_secrets(url):
            raise WorkflowError("repository.url would send the token unencrypted. Use https:// or SSH.", _INVALID)
        try:
            return _written_login(written)
        except ValueError:
            problem = "repository.token reads a variable that is not set. Export it where Symphony starts."
            raise WorkflowError(problem, _INVALID) from None


def _written_login(written: str) -> tuple[str, frozenset[str]]:
    return paths.with_variables(written).strip(), frozenset(re.findall(r"\$\{?(\w+)", written))


def _login_of(location: Location) -> tuple[str, frozenset[str]]:
    return location.token, location.token_variables


def open_repository(settings: Settings, workflow_folder: str, tracker: TrackerAccount) -> Repository | None:
    return Repository(settings, workflow_folder, tracker) if settings.repository.url else None


class Repositories:
    """A workflow's repositories.

    Those that a workflow's routes can choose, each opened once. Making this raises as `Repository` does.
    """

    def __init__(self, settings: Settings, workflow_folder: str, tracker: TrackerAccount) -> None:
        self._settings, self._workflow_folder, self._tracker = settings, workflow_folder, tracker
        self._opened: dict[object, Repository | None] = {}
        self.all = list(dict.fromkeys(filter(None, map(self.of, routes.variants(settings)))))
        for one, other in itertools.combinations(self.all, 2):
            _refuse_two_spellings(one, other)

    def of(self, settings: Settings) -> Repository | None:
        if (key := (settings.repository, settings.hooks)) not in self._opened:
            self._opened[key] = open_repository(settings, self._workflow_folder, self._tracker)
        return self._opened[key]

    @property
    def logins(self) -> Logins:
        """What is kept from logs, and from every agent whichever repository it works on."""
        each = [Logins(tuple(self._tracker.secrets), self._tracker.secret_names)]
        each += [repository.logins for repository in self._opened.values() if repository]
        for route in self._settings.routes:  # its token may be for a url that another route gives
            with contextlib.suppress(ValueError):
                token, names = _written_login(route.repository.get("token") or "")
                each.append(Logins((token,) if token else (), names))
        secrets = dict.fromkeys(secret for logins in each for secret in logins.secrets)
        return Logins(tuple(secrets), frozenset(name for logins in each for name in logins.secret_names))


def _refuse_two_spellings(one: Repository, other: Repository) -> None:
    """Each would get a mirror and a merge queue, and changes from the two could land without being tested together."""
    from symphony.forges.location import is_one_repository

    urls = one.remote.url, other.remote.url
    places = {each.location and (each.location.api_url, each.location.project.lower()) for each in (one, other)}
    if urls[0] != urls[1] and (is_one_repository(*urls) or (one.location and len(places) == 1)):
        problem = f"routes spell one repository in two ways, {urls[0]} and {urls[1]}. Write the same url in both."
        raise WorkflowError(problem, _INVALID)


def open_mirror(settings: Settings, workflow_folder: str, remote: Remote | None = None) -> Mirror:
    """Without `remote` it needs no tracker and no token, which serves to read what has been fetched."""
    from symphony.workspaces.git.mirror import mirror_of

    assert settings.repository.url
    return mirror_of(settings.repository.url, settings.repository.base, settings.state.root, workflow_folder, remote)
