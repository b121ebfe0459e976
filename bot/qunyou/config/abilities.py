"""Settings for pictures, stickers and reminders."""

from qunyou.config.section import Section


class AbilityRules(Section):
    """能力"""


class AbilitySettings(Section):
    """能力"""
