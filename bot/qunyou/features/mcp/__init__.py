"""MCP servers, each as a function plugin."""

from qunyou.agent.feature import Feature, Host
from qunyou.features.mcp.servers import McpSettings, Servers


def setup(bot: Host[McpSettings]) -> None:
    if not bot.one_off:
        servers = Servers(bot.config, bot.tools.catalog)
        bot.on_reload(servers.reload)
        bot.on_switch(servers.follow_switch)
        bot.on_close(servers.close)


FEATURE = Feature("mcp", setup, settings=McpSettings)
