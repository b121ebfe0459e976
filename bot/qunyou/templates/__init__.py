"""Macros, EJS and placeholders."""
