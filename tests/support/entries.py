from symphony.model.entries.base import IssueEntry, LedgerEntry


def entry(kind, at, /, **fields):
    """An entry of an issue's journal, from its form on disk."""
    return IssueEntry.from_wire({"type": kind, "at": round(at, 3), **fields})


def ledger_entry(kind, at, /, **fields):
    return LedgerEntry.from_wire({"type": kind, "at": round(at, 3), **fields})
