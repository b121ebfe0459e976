"""AstrBot's configurations, and which of them, which persona and which documents each chat had."""

import re
from fnmatch import fnmatchcase
from pathlib import PureWindowsPath
from typing import Any

from qunyou.chat.types import Chat
from qunyou.features.moving.sources.astrbot_folder import Layout, json_in
from qunyou.features.moving.sources.source import Row, Source, at
from qunyou.features.moving.sources.tables import parsed, rows_in

UMO = re.compile(r"(.*):(Group|Friend)Message:(\d+_)?(\d+)")
ONEBOT = "aiocqhttp"


class Sessions:
    def __init__(self, source: Source, layout: Layout) -> None:
        self.main: Row = {}
        with source.reading("设置", "cmd_config.json"):
            self.main = json_in(layout.configs / "cmd_config.json")
        if not layout.database.is_file():
            source.report.leave("人设和消息", "找不到 AstrBot 4 的数据库", layout.database.name)
        platforms = [p for p in at(self.main, "platform", []) if isinstance(p, dict)]
        links = [p for p in platforms if p.get("type") == ONEBOT]
        self.link = next((p for p in links if p.get("enable", True)), None)
        self._platforms = {ONEBOT, *(str(p.get("id")) for p in links)}
        for other in platforms:
            if other not in links:
                source.report.leave("其他平台", "只能搬 QQ（OneBot）", str(other.get("id")))
        self._preferences = dict(
            source.each(
                "会话的设置",
                rows_in(layout.database, "preferences"),
                lambda row: [((row["scope_id"], row["key"]), parsed(row["value"])["val"])],
            )
        )
        self._conversations = dict(
            source.each(
                "对话的人设",
                rows_in(layout.database, "conversations"),
                lambda row: [(row["conversation_id"], row.get("persona_id"))],
            )
        )
        self._routes: dict[str, Row] = {}
        with source.reading("设置"):
            profiles = self.preference("global", "abconf_mapping") or {}
            for pattern, key in (self.preference("global", "umop_config_routing") or {}).items():
                self._routes[pattern] = self.main
                if path := at(profiles.get(key), "path", ""):
                    with source.reading("设置", name := PureWindowsPath(path).name):
                        self._routes[pattern] = json_in(layout.folders / "config" / name)
        self.usual = self._config(f"{(self.link or {}).get('id')}:GroupMessage:0")
        """That of a QQ group for which nothing else was chosen."""

    def chat(self, umo: str) -> Chat | None:
        """With no configuration to say what each platform is, numbers are taken for QQ's."""
        if not (found := UMO.fullmatch(umo)) or (self.main and found[1] not in self._platforms):
            return None
        return Chat("group" if found[2] == "Group" else "private", found[4])

    def whole_chats(self) -> list[tuple[str, Chat]]:
        """Those with rules or a conversation. A member's own session in a group is not one."""
        umos = dict.fromkeys([*(str(umo) for umo, _ in self._preferences), *self._routes])
        chats = ((umo, self.chat(umo)) for umo in umos)
        return [(umo, chat) for umo, chat in chats if chat and umo.endswith(f":{chat.id}")]

    def preference(self, scope: str, key: str) -> Any:
        return self._preferences.get((scope, key))

    def persona(self, umo: str) -> str:
        config = self._config(umo) if umo else self.usual
        return str(
            at(self.preference(umo, "session_service_config"), "persona_id")
            or self._conversations.get(self.preference(umo, "sel_conv_id"))
            or at(config, "agent_runner.config.persona.persona_id")
            or at(config, "provider_settings.default_personality", "")
        )

    def readers_of(self, base: Row) -> tuple[Chat, ...] | None:
        """The chats that used a knowledge base; None if all did."""

        def uses(umo: str) -> bool:
            if (own := at(self.preference(umo, "kb_config"), "kb_ids")) is not None:
                return base["kb_id"] in own
            return base["kb_name"] in at(self._config(umo), "kb_names", [])

        used = {chat: uses(umo) for umo, chat in self.whole_chats()}
        if base["kb_name"] in at(self.usual, "kb_names", []) and all(used.values()):
            return None
        return tuple(sorted(chat for chat in used if used[chat]))

    def _config(self, umo: str) -> Row:
        for pattern, config in self._routes.items():
            pairs = zip(umo.split(":", 2), pattern.split(":", 2), strict=False)
            if all(fnmatchcase(part, wanted or "*") for part, wanted in pairs):
                return config
        return self.main
