"""Queries of the memory. Each takes a connection, so that callers choose the transaction."""
