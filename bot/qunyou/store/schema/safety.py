"""Tables of the safety."""
