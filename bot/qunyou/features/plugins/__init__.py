"""What a plugin does besides offering functions: commands, events, schedules and settings."""

from functools import partial

from qunyou.agent.commands import Command
from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import Access, Chat
from qunyou.features.plugins.arguments import check_parameters
from qunyou.features.plugins.plugins import Plugins
from qunyou.features.plugins.schedules import check_phrases
from qunyou.features.plugins.settings import PluginRules, PluginSettings, check_form

CHECK_SECONDS = 1


def setup(bot: Host[PluginSettings]) -> Plugins:
    def scheduled(_: Chat) -> dict[str, str]:
        return {name: f"插件 {name}" for name in plugins.index.schedules}

    plugins = Plugins(bot)
    bot.tools.checks += check_parameters, check_phrases, check_form
    bot.run_plugins_with(plugins)
    bot.on_notice(plugins.notice)
    bot.every(CHECK_SECONDS, plugins.start_due)
    bot.choices("plugin_schedules", scheduled)
    summary = "现在就在这里运行一次它的定时任务"
    command = partial(Command, listed=lambda _: plugins.index.schedules)
    bot.command(command("schedule", summary, plugins.try_schedules, Access.OWNER, "插件名"))
    return plugins


FEATURE = Feature(
    "plugins",
    setup,
    settings=PluginSettings,
    rules=PluginRules,
    pages=(f"{__name__}.pages",),
    cli=f"{__name__}.cli",
)
