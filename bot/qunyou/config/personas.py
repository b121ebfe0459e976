"""Which card, preset and Profile a chat uses."""

from qunyou.config.section import Section


class PersonaRules(Section):
    """人设"""


class PersonaSettings(Section):
    """人设"""
