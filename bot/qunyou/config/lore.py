"""Settings for world books."""

from qunyou.config.section import Section


class LoreRules(Section):
    """世界书"""


class LoreSettings(Section):
    """世界书"""
