"""Where a repository is on a forge. Forges and the trackers that live on one both have such a place."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Location:
    """A repository on a forge, and the way in."""

    kind: str
    api_url: str
    project: str  # owner/name, or GitLab's whole path
    token: str = field(repr=False)
    token_variables: frozenset[str] = frozenset()
