"""What is remembered about the skills that are files."""

from qunyou.config.section import Words
from qunyou.config.settings import Settings
from qunyou.config.tools import on_tabs


class SkillSettings(Settings):
    skills_embed_seen: Words = on_tabs("已经按文件里的 embed 内嵌过一次的技能")
