"""Atlassian Document Format, which is how Jira stores rich text: to Markdown, and from plain text."""

from __future__ import annotations

import itertools
import re
import textwrap
from typing import Any

from symphony.http.payload import Node, rows, text
from symphony.times import exact_time

_INLINE = {"text", "hardBreak", "mention", "emoji", "inlineCard", "status", "date", "mediaInline", "placeholder"}


def to_markdown(document: Any) -> str:
    """A node of an unknown type gives the text inside it."""
    return "" if document is None else text(document if isinstance(document, str) else _render(document)).strip()


def from_text(words: str) -> Node:
    """No text node may be empty."""
    paragraphs = []
    for paragraph in filter(None, words.replace("\r\n", "\n").split("\n\n")):
        pieces = filter(None, re.split("(\n)", paragraph))
        content = [{"type": "hardBreak"} if piece == "\n" else {"type": "text", "text": piece} for piece in pieces]
        paragraphs.append({"type": "paragraph", "content": content})
    return {"type": "doc", "version": 1, "content": paragraphs}


def _children(node: Node) -> list[Node]:
    return rows(node.get("content") or [])


def _inside(node: Node, gap: str = "\n\n") -> str:
    blocks: list[str] = []
    for inline, group in itertools.groupby(_children(node), lambda child: child["type"] in _INLINE):
        rendered = list(map(_render, group))
        blocks += ["".join(rendered)] if inline else rendered
    return gap.join(filter(None, blocks))


def _render(node: Node) -> str:
    attrs = node.get("attrs") or {}
    match node["type"]:
        case "text":
            return _marked(text(node["text"]), {mark["type"]: mark.get("attrs") for mark in node.get("marks") or ()})
        case "hardBreak":
            return "\n"
        case "rule":
            return "---"
        case "heading":
            return f"{'#' * min(int(attrs.get('level', 1)), 6)} {_inside(node)}"
        case "codeBlock":
            code = _inside(node)
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
            return f"{fence}{attrs.get('language') or ''}\n{code}\n{fence}"
        case "blockquote" | "panel":
            return textwrap.indent(_inside(node), "> ", lambda line: True)
        case "bulletList" | "orderedList" | "taskList" | "decisionList":
            first = int(attrs.get("order", 1))
            return "\n".join(_item(node["type"], number, item) for number, item in enumerate(_children(node), first))
        case "table":
            return _table([list(map(_cell, _children(row))) for row in _children(node)])
        case "expand" | "nestedExpand":
            return f"{attrs.get('title') or ''}\n\n{_inside(node)}".strip()
        case "media" | "mediaInline":
            return f"[attachment: {attrs.get('alt') or attrs.get('url') or attrs.get('id')}]"
        case "date":
            return exact_time(int(attrs["timestamp"]) / 1000)[:10]
        case _:
            return _inside(node) or str(attrs.get("text") or attrs.get("shortName") or attrs.get("url") or "")


def _marked(words: str, marks: Node) -> str:
    """Only the marks that carry meaning."""
    address = (marks.get("link") or {}).get("href")
    shown = f"`{words}`" if "code" in marks else f"~~{words}~~" if "strike" in marks else words
    return f"[{shown}]({address})" if address and address != words else shown


def _item(kind: str, number: int, item: Node) -> str:
    if item["type"].endswith("List"):  # task lists nest without an item between
        return textwrap.indent(_render(item), "  ")
    bullet = f"{number}. " if kind == "orderedList" else "- "
    box = "" if kind != "taskList" else "[x] " if (item.get("attrs") or {}).get("state") == "DONE" else "[ ] "
    return bullet + box + textwrap.indent(_inside(item, "\n"), " " * len(bullet)).lstrip()


def _cell(node: Node) -> str:
    return _inside(node, " ").replace("\n", " ").replace("|", "\\|")


def _table(cells: list[list[str]]) -> str:
    lines = [*cells[:1], ["---"] * len(cells[0]), *cells[1:]] if cells else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
