"""Another bot's MCP servers. They arrive switched off, and only through the command line."""

from qunyou.agent.belongings import ToolServer
from qunyou.agent.feature import Host
from qunyou.chat.types import UserError
from qunyou.config.files import parse_json, read_optional, write_json
from qunyou.config.paths import command
from qunyou.config.section import validate
from qunyou.features.mcp.server_file import MAX_SERVERS, Server, read_servers

SWITCHES = ("active", "enabled", "isactive", "disabled")


async def take_server(bot: Host, old: ToolServer, dry: bool) -> bool:
    path = bot.config.paths.servers
    entry = {key: value for key, value in old.entry.items() if key.lower() not in SWITCHES}
    validate(Server, entry, "它的设置")
    read_servers(path)
    raw = parse_json(read_optional(path).strip() or "{}", path.name) or {}
    key = next((key for key in raw if key.strip().lower() == "mcpservers"), "mcpServers")
    servers = raw.setdefault(key, {})
    if old.name in servers:
        return False
    if not bot.one_off:
        how = command("import 文件夹", bot.config.paths)
        raise UserError(f"它们会在这台机器上运行程序，所以网页不能添加。请运行 {how}")
    if len(servers) >= MAX_SERVERS:
        raise UserError(f"最多 {MAX_SERVERS} 个")
    if not dry:
        servers[old.name] = entry | {"disabled": True}
        write_json(path, raw)
    return True
