"""The words that every package shares: journal entries, and the records that they add up to."""
