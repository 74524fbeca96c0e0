"""The last line of a comment by Symphony, an agent or a hook. With a personal token, it alone shows that."""

from __future__ import annotations

import re

from symphony.issue import short_hash

HOOK_VARIABLE, HOOK_LINE = "SYMPHONY_SIGNATURE", "Posted by a hook through Symphony"

# A quoted copy in a reply does not match.
_SIGNATURE = re.compile(
    r"^[ \t]*Posted by (?:Symphony, ref ([0-9a-f]{12})|(?:an agent|a hook) through Symphony)[\s`~]*\Z", re.MULTILINE
)


def reference_of(marker: str) -> str:
    return short_hash(marker, length=12)


def signed(text: str, marker: str) -> str:
    return f"{text.rstrip()}\n\nPosted by Symphony, ref {reference_of(marker)}"


def is_signed(text: str) -> bool:
    return _SIGNATURE.search(text) is not None


def reference_in(text: str) -> str | None:
    return found[1] if (found := _SIGNATURE.search(text)) else None
