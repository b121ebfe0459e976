"""Readers of other bots' files. They block, change nothing, and know nothing of this bot."""
