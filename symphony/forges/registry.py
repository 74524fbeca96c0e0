"""Finds the adapter for a forge, and imports no other."""

from __future__ import annotations

import importlib
from collections.abc import Collection
from typing import cast

from symphony.forges.base import Forge
from symphony.model.location import Location

_CLASSES = {"github": "GitHubForge", "gitlab": "GitLabForge", "gitea": "GiteaForge"}


def open_forge(location: Location, reviewers: Collection[str] = ()) -> Forge:
    """Makes no request. `location` comes from `locate`."""
    adapter = getattr(importlib.import_module(f"symphony.forges.{location.kind}"), _CLASSES[location.kind])
    return cast(Forge, adapter(location, reviewers))
