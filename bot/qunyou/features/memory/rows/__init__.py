"""The memory's queries."""
