"""Who may write to a repository on Gitea. It tells that only to administrators, and to others only in parts."""

from __future__ import annotations

from collections.abc import Collection
from urllib.parse import quote

from symphony.http.payload import Node, name, rows
from symphony.http.services import GiteaClient

_WRITES = ("write", "admin", "owner")
_HIDDEN = (403, 404, 405)


class GiteaMembers:
    """Members are those who can be assigned, unless that includes a team that only reads. Then each needs proof."""

    def __init__(self, client: GiteaClient, project: str) -> None:
        self._client, self._root, self._owner = client, f"/repos/{project}", project.partition("/")[0]
        self.unproved: set[str] = set()  # who could be assigned when last asked about, and was not shown to write

    def assignable(self) -> set[str]:
        return _logins(rows(self._client.request("GET", f"{self._root}/assignees").body or []))

    def hidden_teams(self) -> list[str]:
        """The names of the teams that write, and whose people need a proof that the token cannot get."""
        teams = self._teams()
        if not any(map(_only_reads, teams)):
            return []
        hidden = (team for team in teams if _writes(team) and self._people_of(team) is None)
        sees_owners = self._is_owner(min(self.assignable())) is not None
        return [name(team["name"]) for team in hidden if team["permission"] != "owner" or not sees_owners]

    def among(self, logins: Collection[str]) -> set[str]:
        candidates = self.assignable().intersection(logins) if logins else set()
        teams = self._teams() if candidates else []
        unproved: set[str] = set()
        if any(map(_only_reads, teams)):
            writers = {login for team in teams if _writes(team) for login in self._people_of(team) or ()}
            unproved = {login for login in candidates - writers if not self._writes_by_own_right(login)}
        self.unproved = self.unproved.difference(logins) | unproved
        return candidates - unproved

    def _teams(self) -> list[Node]:
        reply = self._client.request("GET", f"{self._root}/teams", allow=[405])  # a person's repository has none
        return [] if reply.status == 405 else rows(reply.body or [])

    def _people_of(self, team: Node) -> set[str] | None:
        """Only the team's own people and the organisation's owners may list them."""
        path = f"/teams/{team['id']:d}/members"
        is_hidden = self._client.request("GET", path, {"limit": 1}, allow=_HIDDEN).status in _HIDDEN
        return None if is_hidden else _logins(self._client.rows(path))

    def _writes_by_own_right(self, login: str) -> bool:
        """As a collaborator, or as an owner of the organisation."""
        user = quote(login, safe="")
        rights = self._client.request("GET", f"{self._root}/collaborators/{user}/permission", allow=_HIDDEN)
        if rights.status == 200:
            return rights.body["permission"] in _WRITES
        if self._client.request("GET", f"{self._root}/collaborators/{user}", allow=_HIDDEN).status == 204:
            return True
        return self._is_owner(login) is True

    def _is_owner(self, login: str) -> bool | None:
        """None if the token may not ask."""
        path = f"/users/{quote(login, safe='')}/orgs/{self._owner}/permissions"
        role = self._client.request("GET", path, allow=_HIDDEN)
        return bool(role.body["is_owner"]) if role.status == 200 else None


def _logins(users: list[Node]) -> set[str]:
    return {name(user["login"]) for user in users}


def _writes(team: Node) -> bool:
    units = team["units_map"] or {}
    writes_a_part = any(units.get(f"repo.{part}") in _WRITES for part in ("code", "issues", "pulls"))
    return writes_a_part or team["permission"] in ("admin", "owner")


def _only_reads(team: Node) -> bool:
    """Gitea offers a team for assignment if it may read pull requests, or write anything, such as the wiki."""
    units = team["units_map"] or {}
    is_assignable = units.get("repo.pulls") == "read" or any(right in _WRITES for right in units.values())
    return is_assignable and not _writes(team)
