"""Tables of the lore."""
