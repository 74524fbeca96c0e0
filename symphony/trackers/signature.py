"""The last line of an agent's comment. With a personal token, nothing else tells it from its owner's."""

from __future__ import annotations

import re
from typing import Any

from symphony.trackers import adf

LINE = "Posted by an agent through Symphony"

# A quoted copy in a reply does not match, and a tracker may close a code fence after the line.
AT_END = re.compile(rf"^[ \t]*{LINE}[\s`~]*\Z", re.MULTILINE)
_ANYWHERE = re.compile(rf"(?:^|\n\r?\n?){LINE}[ \t\r]*$", re.MULTILINE)
_PARAGRAPH = adf.from_text(LINE)["content"][0]


def signed(body: Any) -> Any:
    """Text, a Jira document or a parameter's values, with one signature. What the service will refuse stays as is."""
    if isinstance(body, list):
        return list(map(signed, body))
    if isinstance(body, dict) and isinstance(blocks := body.get("content"), list):
        kept = [block for block in blocks if not (isinstance(block, dict) and _is_signature(block))]
        return body | {"content": [*kept, _PARAGRAPH]}
    if isinstance(body, str | int | float) and str(body).strip():
        return f"{_ANYWHERE.sub('', str(body)).rstrip()}\n\n{LINE}"
    return body


def signed_html(body: Any) -> Any:
    """Asana's rich text, in which line breaks are written as such."""
    if isinstance(body, list):
        return list(map(signed_html, body))
    if not isinstance(body, str):
        return body
    inside, end = re.split(r"(?i)(?=</body\s*>\s*\Z)|\Z", body, maxsplit=1)
    return signed(inside) + end


def _is_signature(block: dict[str, Any]) -> bool:
    return all(block.get(key) == value for key, value in _PARAGRAPH.items())
