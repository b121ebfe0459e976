"""Tables of the memory."""
