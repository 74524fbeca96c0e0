"""Pure decisions: state and time in, journal entries and effects out."""
