"""Every entry that a journal can hold, by subject. An entry's `tag` and field names are its format on disk."""

# Importing a module makes its entries known to the journals' readers.
from symphony.model.entries import extension, landing, ledger, people, runs, submissions, turns, waits, workspaces  # noqa: F401
