"""World books."""
