"""The limits that all of a user's workflows share."""
