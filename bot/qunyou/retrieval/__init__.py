"""Tokenising, ranking and vectors."""
