"""Presets, profiles, cards, and the assembly of requests."""
