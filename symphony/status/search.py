"""Finds issues by what a person types."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from symphony.status.shapes.issues import RunningRow, WaitingRow

Row = TypeVar("Row", bound="RunningRow | WaitingRow")


def matching(rows: Iterable[Row], typed: str, *, reads_text: bool) -> list[Row]:
    """Those that mention every word, in their order but for an exact identifier, which comes first.

    For somebody who may not read titles and reasons, a match on one would give them away.
    """
    typed = typed.strip()
    words = typed.casefold().split()

    def mentions(row: Row) -> bool:
        parts = [row["issue_identifier"], row["state"], *((row["title"], row["reason"]) if reads_text else ())]
        text = " ".join(parts).casefold()
        return all(word in text for word in words)

    def inexactness(row: Row) -> tuple[bool, bool]:
        return row["issue_identifier"].casefold() != typed.casefold(), row["issue_identifier"] != typed

    return sorted(filter(mentions, rows), key=inexactness)
