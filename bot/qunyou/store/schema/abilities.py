"""Tables of the abilities."""
