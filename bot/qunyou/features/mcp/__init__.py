"""MCP servers, each as a function plugin."""

from functools import partial

from qunyou.agent.belongings import ToolServer
from qunyou.agent.feature import Feature, Host
from qunyou.features.mcp.moving_in import take_server
from qunyou.features.mcp.servers import McpSettings, Servers


def setup(bot: Host[McpSettings]) -> None:
    bot.take_over(ToolServer, partial(take_server, bot))
    if not bot.one_off:
        servers = Servers(bot.config, bot.tools.catalog)
        bot.on_reload(servers.reload)
        bot.on_switch(servers.follow_switch)
        bot.on_close(servers.close)


FEATURE = Feature("mcp", setup, settings=McpSettings)
