"""The last line of an agent's comment. With a personal token, nothing else tells it from its owner's."""

from __future__ import annotations

import re
from typing import Any

from symphony.trackers.jira import adf

LINE = "Posted by an agent through Symphony"

# An extension knows its own notes by a hidden last line, so that stays last.
_HIDDEN_MARKER = r"\n\n<!-- symphony[^>\n]*-->"
# A quoted copy in a reply does not match, and a tracker may close a code fence after the line.
AT_END = re.compile(rf"^[ \t]*{LINE}(?:{_HIDDEN_MARKER})?[\s`~]*\Z", re.MULTILINE)
_ANYWHERE = re.compile(rf"(?:^|\n\r?\n?){LINE}[ \t\r]*$", re.MULTILINE)
_PARAGRAPH = adf.from_text(LINE)["content"][0]


def signed(body: Any) -> Any:
    """Text or a Jira document, with one signature. What the service will refuse stays as is."""
    if isinstance(body, dict) and isinstance(blocks := body.get("content"), list):
        kept = [block for block in blocks if not (isinstance(block, dict) and _is_signature(block))]
        return body | {"content": [*kept, _PARAGRAPH]}
    if isinstance(body, str | int | float) and str(body).strip():
        return f"{_ANYWHERE.sub('', str(body)).rstrip()}\n\n{LINE}"
    return body


def signed_note(body: Any) -> Any:
    """A GitLab note."""
    return _signed_before(rf"{_HIDDEN_MARKER}\Z", body)


def signed_html(body: Any) -> Any:
    """Asana's rich text, in which line breaks are written as such."""
    return _signed_before(r"(?i)</body\s*>\s*\Z", body)


def _signed_before(ending: str, body: Any) -> Any:
    found = re.search(ending, body) if isinstance(body, str) else None
    return signed(body[: found.start()]) + found[0] if found and body[: found.start()].strip() else signed(body)


def _is_signature(block: dict[str, Any]) -> bool:
    return all(block.get(key) == value for key, value in _PARAGRAPH.items())
