"""The owner's switches."""

from qunyou.config.section import Section, Words


class CapabilityRules(Section):
    """功能"""


class CapabilitySettings(Section):
    """功能"""

    function_plugin_disable: Words = ()
    function_calling_disable: Words = ()
    skills_disable: Words = ()
    skills_embed: Words = ()
