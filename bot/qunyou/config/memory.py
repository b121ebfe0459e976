"""Settings for memory and jargon."""

from qunyou.config.section import Section


class MemoryRules(Section):
    """记忆"""


class MemorySettings(Section):
    """记忆"""
