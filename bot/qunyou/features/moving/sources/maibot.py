"""MaiBot from 0.10 to 1.x: its configuration, and that of its NapCat adapter."""

import tomllib
from collections.abc import Iterator
from pathlib import Path

from qunyou.agent.belongings import Character, ToolServer
from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.files import decode
from qunyou.config.names import safe_name
from qunyou.features.moving.report import Report
from qunyou.features.moving.sources.maibot_database import Database
from qunyou.features.moving.sources.source import (
    OldModel,
    Row,
    Setting,
    Source,
    at,
    content,
    gemini_url,
    numbers,
)

SIGNS = ("config/bot_config.toml", "config/model_config.toml", "data/MaiBot.db")
ROLES = {
    "model_think": ("planner", "replyer"),
    "model_chat": ("replyer",),
    "model_judge": ("utils_small", "utils"),
    "model_memory": ("memory", "utils"),
    "model_image": ("vlm",),
    "model_embedding": ("embedding",),
    "model_transcribe": ("voice",),
}
"""The tasks whose first model fills each."""
TYPES = {"embedding": "embedding", "voice": "transcribe", "vlm": "chat,image"}


class MaiBot(Source):
    program = "MaiBot"

    def __init__(self, root: Path, report: Report) -> None:
        super().__init__(report)
        self._config, self._models = (self._toml(root / sign) for sign in SIGNS[:2])
        self._database = Database(self, root / "data", str(at(self._config, "bot.qq_account")))
        self._adapter = adapter = self._find_adapter(root)
        self.token = str(at(adapter, "napcat_server.token") or "")
        self.link = "停掉 MaiBot，或者停用 NapCat 里给它用的那个连接，不然两个机器人都会回答"
        self.admission.unknown = not adapter
        for kind in ("group", "private") if adapter else ():
            listed = numbers(at(adapter, f"chat.{kind}_list", []))
            if at(adapter, f"chat.{kind}_list_type", "whitelist") == "whitelist":
                self.admission.only[kind] = {*listed}
            else:
                self.admission.barred |= {Chat.parse(f"{kind}:{one}") for one in listed}

    def setup(self) -> Iterator[object]:
        config, usable = self._config, []
        for model in self.each("模型", at(self._models, "models", []), self._model, "name"):
            usable.append(model.name)
            yield model
        for key, tasks in ROLES.items():
            chosen = (name for task in tasks for name in self._listed(task) if name in usable)
            yield Setting(key, next(chosen, ""))
        yield Setting("model_fallbacks", [n for n in self._listed("planner") if n in usable][1:])
        name = at(config, "bot.nickname", "").strip()
        with self.reading("人设"):
            if who := at(config, "personality.personality", "").strip():
                style = at(config, "personality.reply_style", "")
                card = {"description": f"你叫{{{{char}}}}，{who}", "personality": style}
                yield Character(safe_name(name or "麦麦"), card)
                yield Setting("card", safe_name(name or "麦麦"))
        yield Setting("nicknames", [*filter(None, (name, *at(config, "bot.alias_names", [])))])
        allowed = map(str, at(config, "plugin.permission", []))
        yield Setting("owners", numbers(one.removeprefix("qq:") for one in allowed))
        yield Setting("ignored_users", numbers(at(self._adapter, "chat.ban_user_id", [])))
        patterns = (f"/{one}/" for one in at(config, "message_receive.ban_msgs_regex", []))
        yield self.blocked([*map(str, at(config, "message_receive.ban_words", [])), *patterns])
        yield from self.each("叮嘱", at(config, "chat.reply_style.chat_prompts", []), _chat_note)
        if config:
            self.report.leave("何时发言的规则和频率", "想让它主动接话，请在“设置”里打开“主动插话”")

    def lines(self) -> Iterator[Line]:
        return self._database.lines()

    def rest(self) -> Iterator[object]:
        yield from self._database.learned()
        yield from self.each("MCP 服务器", at(self._config, "mcp.servers", []), _server, "name")

    def _toml(self, file: Path) -> Row:
        with self.reading("设置", file.name):
            return tomllib.loads(decode(content(file), file.name))
        return {}

    def _find_adapter(self, root: Path) -> Row:
        """From 1.0 it is a plugin. Before, it was a program of its own, usually next door."""
        name = "*[aA]dapter*/config.toml"
        with self.reading("设置", "NapCat 适配器"):
            for file in (*root.glob(f"plugins/{name}"), *root.glob(name), *root.parent.glob(name)):
                if "napcat_server" in (found := self._toml(file)):
                    return found
        self.report.leave(
            "白名单和 Token",
            "没找到 NapCat 适配器的 config.toml；把适配器的文件夹放在 MaiBot 旁边，可以再搬一次",
        )
        return {}

    def _listed(self, task: str) -> list[str]:
        return [*map(str, at(self._models, f"model_task_config.{task}.model_list", []))]

    def _model(self, row: Row) -> Iterator[OldModel]:
        providers = {one.get("name"): one for one in at(self._models, "api_providers", [])}
        provider, name = providers[row["api_provider"]], str(row["name"])
        url, key = at(provider, "base_url", ""), at(provider, "api_key", "")
        if key.startswith("your-"):
            raise UserError("它的服务商还没填密钥")
        url = gemini_url(url) if provider.get("client_type") == "gemini" else url
        prices = {"input": "price_in", "output": "price_out", "cache_hit": "cache_price_in"}
        usual = "chat,image" if row.get("visual") else "chat"
        entry = {
            "model": row["model_identifier"],
            "type": next((TYPES[task] for task in TYPES if name in self._listed(task)), usual),
            "temperature": row.get("temperature"),
            "stream": row.get("force_stream_mode") or None,
            "data": row.get("extra_params") or None,
            "pricing": {ours: row[its] for ours, its in prices.items() if row.get(its)} or None,
        }
        if provider.get("default_headers") or provider.get("auth_type", "bearer") != "bearer":
            self.report.note(f"{provider['name']} 的请求头和认证方式没有搬，请在“模型”页测试一下")
        yield OldModel(name, str(provider["name"]), "openai", url, [key] * bool(key), entry)


def _chat_note(row: Row) -> Iterator[Setting]:
    if row["platform"] == "qq" and row["item_id"]:
        chat = Chat.parse(f"{row['rule_type']}:{row['item_id']}")
        yield Setting("planner_note", row["prompt"], chat)


def _server(row: Row) -> Iterator[ToolServer]:
    local = row.get("transport", "stdio") == "stdio"
    keys = ("command", "args", "env") if local else ("url", "headers", "transport")
    entry = {key: row[key] for key in keys if row.get(key)}
    if not local and (token := at(row, "authorization.bearer_token")):
        entry["headers"] = entry.get("headers", {}) | {"Authorization": f"Bearer {token}"}
    yield ToolServer(row["name"], entry)
