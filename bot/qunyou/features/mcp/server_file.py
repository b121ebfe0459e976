"""mcp.json. It names commands to run, so a running bot never writes it."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from qunyou.chat.types import UserError
from qunyou.config.files import parse_json, read_text
from qunyou.config.section import Section, validate

MAX_SERVERS = 50


def _variables(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    return {key: str(v).lower() if isinstance(v, bool) else v for key, v in values.items()}


class Server(Section):
    command: str = ""
    args: tuple[str, ...] = ()
    env: Annotated[dict[str, str], BeforeValidator(_variables)] = Field({}, repr=False)
    cwd: str = ""
    url: str = Field("", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    type: str = ""
    transport: str = ""
    description: str = "MCP 服务器"
    disabled: bool = False
    active: bool = True
    enabled: bool = True
    isactive: bool = True

    @property
    def is_on(self) -> bool:
        """Each program that writes such a file has its own word for it."""
        return self.active and self.enabled and self.isactive and not self.disabled

    @property
    def transports(self) -> tuple[str, ...]:
        """Those to try. A `url` that names none may be of either kind."""
        if self.command:
            return ("stdio",)
        named = (self.transport or self.type).strip().lower()
        return ("sse",) if named == "sse" else ("http",) if named else ("http", "sse")

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if bool(self.command.strip()) == bool(self.url.strip()):
            raise ValueError("要有 command 或者 url，而且只能有一个")
        if self.url and not self.url.strip().lower().startswith(("http://", "https://")):
            raise ValueError("不对，url 要以 http:// 或 https:// 开头")
        return self


def read_servers(path: Path) -> dict[str, Server | str]:
    """Each server, or what is wrong with its entry. Raises `UserError` if the whole file is bad."""
    if not path.exists() or not (text := read_text(path)).strip():
        return {}
    raw = parse_json(text, path.name)
    keys = {key.strip().lower(): key for key in raw} if isinstance(raw, dict) else {}
    entries = raw[keys["mcpservers"]] if "mcpservers" in keys else raw and None
    if not isinstance(entries, dict):
        raise UserError(f'{path.name} 应该写成 {{"mcpServers": {{"名字": {{…}}}}}}')
    if len(entries) > MAX_SERVERS:
        raise UserError(f"{path.name} 里的服务器太多，最多 {MAX_SERVERS} 个")
    servers: dict[str, Server | str] = {}
    for name, entry in entries.items():
        name = name.strip() or "mcp"
        try:
            if (server := validate(Server, entry, f"{path.name} 的 {name}")).is_on:
                servers[name] = server
        except UserError as error:
            servers[name] = str(error)
    return servers
