"""Who besides the owner may use each MCP tool."""

from dataclasses import dataclass

from qunyou.chat.identity import Access
from qunyou.config.current import Config
from qunyou.config.section import Words
from qunyou.config.settings import Settings
from qunyou.config.tools import on_tabs
from qunyou.tools.availability import listed
from qunyou.tools.lists import amend


class McpSettings(Settings):
    mcp_admin_tools: Words = on_tabs("开放给群管理员的 MCP 功能")
    mcp_member_tools: Words = on_tabs("开放给所有人的 MCP 功能")


@dataclass(frozen=True)
class OpenedTools:
    config: Config[McpSettings]

    def of(self, name: str) -> Access:
        if listed(name, self.config.settings.mcp_member_tools):
            return Access.MEMBER
        return Access.ADMIN if listed(name, self.config.settings.mcp_admin_tools) else Access.OWNER

    def set(self, name: str, access: Access) -> None:
        add = {} if access is Access.OWNER else {f"mcp_{access.name.lower()}_tools": [name]}
        amend(self.config, add=add, remove={"mcp_admin_tools": [name], "mcp_member_tools": [name]})
