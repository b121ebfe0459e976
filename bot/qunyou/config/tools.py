"""The owner's switches for functions, plugins and skills."""

from typing import Any

from pydantic import Field

from qunyou.config.section import Section, Words


def on_tabs(title: str) -> Any:
    return Field((), title=title, json_schema_extra={"own_page": True})


class ToolRules(Section):
    """功能"""

    chat_functions_disable: Words = Field(
        (),
        title="额外关闭的功能",
        description="在智能体页的开关之外，再在这里关掉一些功能或功能插件。",
        json_schema_extra={"own_page": True},
    )


class ToolSettings(Section):
    """功能"""

    function_plugin_disable: Words = on_tabs("禁用的功能插件")
    function_calling_disable: Words = on_tabs("禁用的功能")
    skills_disable: Words = on_tabs("禁用的技能")
    skills_embed: Words = on_tabs("内嵌的技能")
    function_timeout: float = Field(
        30, gt=0, le=600, title="功能调用时限", description="秒。到时还没有结果就告诉模型超时了。"
    )
