"""Pure: what is known of the changes and the time go in, and entries and steps come out."""
