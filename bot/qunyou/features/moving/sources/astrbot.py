"""AstrBot 4. A chat is a UMO there: `platform:GroupMessage:N` or `platform:FriendMessage:N`."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePath
from zoneinfo import ZoneInfo

from qunyou.agent.belongings import (
    Character,
    DocumentText,
    ScheduledTask,
    SkillArchive,
    ToolServer,
)
from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.names import safe_name
from qunyou.config.settings import SHIPPED
from qunyou.features.moving.report import Report
from qunyou.features.moving.sources import cron
from qunyou.features.moving.sources.astrbot_folder import (
    Layout,
    folders_in,
    json_in,
    texts_in,
    zipped,
)
from qunyou.features.moving.sources.astrbot_lines import line_of, turns_of
from qunyou.features.moving.sources.astrbot_models import model_of
from qunyou.features.moving.sources.astrbot_sessions import Sessions
from qunyou.features.moving.sources.source import OTHER_PLATFORM, Row, Setting, Source, at, numbers
from qunyou.features.moving.sources.tables import parsed, rows_in

STOCK_PERSONA = "You are a helpful and friendly assistant."
ROLES = {
    "model_think": "agent_runner.config.model.provider_id provider_settings.default_provider_id",
    "model_fallbacks": "agent_runner.config.model.fallback_provider_ids "
    "provider_settings.fallback_chat_models",
    "model_image": "provider_settings.default_image_caption_provider_id",
    "model_transcribe": "provider_stt_settings.provider_id",
    "model_speech": "provider_tts_settings.provider_id",
}
"""Where each is chosen, newest version first."""


class AstrBot(Source):
    program = "AstrBot"

    def __init__(self, layout: Layout, report: Report, variables: bool) -> None:
        super().__init__(report)
        self._layout, self._variables = layout, variables
        self._sessions = sessions = Sessions(self, layout)
        self._config, self._zone = sessions.usual, ZoneInfo("Asia/Shanghai")
        with self.reading("设置", "时区"):
            self._zone = ZoneInfo(self._config.get("timezone") or self._zone.key)
        if link := sessions.link:
            self.token = str(link.get("ws_reverse_token") or "")
        self.link = "停用原来连 AstrBot 的那个连接（地址以 /ws 结尾），不然两个机器人都会回答"
        entries = at(self._config, "platform_settings.id_whitelist", [])
        listed = [text for entry in entries if (text := str(entry).strip())]
        if listed and at(self._config, "platform_settings.enable_id_white_list", True):
            chats = [
                Chat("group", one) if one.isdecimal() else sessions.chat(one) for one in listed
            ]
            chats += [Chat("private", one) for one in numbers(at(self._config, "admins_id", []))]
            self.admission.only = {
                kind: {chat.id for chat in chats if chat and chat.kind == kind}
                for kind in ("group", "private")
            }

    def setup(self) -> Iterator[object]:
        main, config, sessions = self._sessions.main, self._config, self._sessions
        sources, cards = at(main, "provider_sources", []), {}
        yield from self.each(
            "模型",
            at(main, "provider", []),
            lambda r: [model_of(r, sources, self._variables)],
            "id",
        )
        if any(at(s, "proxy") or at(s, "custom_headers") for s in sources) or main.get(
            "http_proxy"
        ):
            self.report.note("代理和自定义请求头没有搬：这里用系统的代理")
        for key, paths in ROLES.items():
            chosen = next(filter(None, (at(config, path) for path in paths.split())), "")
            yield Setting(key, [*map(str, chosen)] if key == "model_fallbacks" else str(chosen))
        for persona in self.each("人设", self._rows("personas"), _persona, "persona_id"):
            cards[persona.name] = persona.name
            yield persona
        usual = cards.get(_file_name(sessions.persona("")), SHIPPED)
        yield Setting("card", usual if usual != SHIPPED else "")
        yield from self.as_far_as_readable("设置", self._settings())
        for umo, chat in sessions.whole_chats():
            if (card := cards.get(_file_name(sessions.persona(umo)), SHIPPED)) != usual:
                yield Setting("card", card, chat)
            rules = sessions.preference(umo, "session_service_config")
            if not (at(rules, "llm_enabled", True) and at(rules, "session_enabled", True)):
                yield Setting("enabled", False, chat)
            if sessions.preference(umo, "provider_perf_chat_completion"):
                self.report.leave("会话单独用的模型", "这里所有会话用同一套模型", chat.key)

    def lines(self) -> Iterator[Line]:
        """A group's history also has the turns of its conversations, and says more about them."""
        spans: dict[Chat, tuple[float, float]] = {}

        def heard(row: Row) -> Iterator[Line]:
            if chat := self._chat(row, "消息"):
                yield (line := line_of(row, chat))
                first, last = spans.get(chat, (line.time, line.time))
                spans[chat] = min(first, line.time), max(last, line.time)

        def turns(row: Row) -> Iterator[Line]:
            if chat := self._chat(row, "对话"):
                member = row["user_id"].rpartition(":")[2].rpartition("_")[0]
                first, last = spans.get(chat, (0, 0))
                for line in turns_of(row, chat, member if chat.is_group else chat.id, self._zone):
                    if not first - 60 <= line.time <= last + 60:
                        yield line

        yield from self.each("消息", self._rows("platform_message_history"), heard)
        yield from self.each("对话", self._rows("conversations"), turns)

    def rest(self) -> Iterator[object]:
        layout, switches = self._layout, Row()
        with self.reading("技能的开关"):
            file = layout.folders / "skills.json"
            switches = at(json_in(file), "skills", {}) if file.is_file() else {}
        with self.reading("技能"):
            for folder in folders_in(layout.folders / "skills"):
                with self.reading("技能", folder.name):
                    on = at(switches.get(folder.name), "active", True)
                    yield SkillArchive(folder.name, zipped(folder), on)
        bases = rows_in(layout.bases, "knowledge_bases")
        yield from self.each("资料", bases, self._documents, "kb_name")
        with self.reading("MCP 服务器"):
            if (file := layout.configs / "mcp_server.json").is_file():
                for name, entry in at(json_in(file), "mcpServers", {}).items():
                    yield ToolServer(name, {**entry})
        yield from self.each("定时任务", self._rows("cron_jobs"), self._tasks, "name")
        with self.reading("插件"):
            for folder in folders_in(layout.folders / "plugins"):
                self.report.leave("插件", "AstrBot 的插件和它们存的数据在这里用不了", folder.name)

    def _settings(self) -> Iterator[Setting]:
        config = self._config
        prefixes = (str(prefix).strip() for prefix in at(config, "wake_prefix", []))
        yield Setting("nicknames", [prefix for prefix in prefixes if prefix[:1].isalnum()])
        yield Setting("owners", numbers(at(config, "admins_id", [])))
        yield Setting("timezone", config.get("timezone"))
        if at(config, "content_safety.internal_keywords.enable", True):
            words = map(str, at(config, "content_safety.internal_keywords.extra_keywords", []))
            yield self.blocked(f"/{w}/" if re.search(r"[][\\^$*+?|(){}]", w) else w for w in words)
        if at(config, "provider_settings.web_search"):
            service = at(config, "provider_settings.websearch_provider", "")
            keys = at(config, f"provider_settings.websearch_{service}_key") or [""]
            key = keys[0] if isinstance(keys, list) else keys
            if key and service in ("tavily", "bocha"):
                yield Setting("search", {"enable": True, "provider": service, "api_key": key})
            else:
                self.report.leave("联网搜索", "只能搬填了密钥的 Tavily 和博查")
        if (runner := at(config, "agent_runner.runner_type", "local")) != "local":
            self.report.leave("智能体平台", "它的模型和人设不在 AstrBot 里", runner)
        if at(config, "provider_ltm_settings.active_reply.enable"):
            self.report.note("想让它照旧主动接话，请在“设置”里打开“主动插话”")

    def _documents(self, base: Row) -> Iterator[DocumentText]:
        texts = texts_in(self._layout.chunks(base["kb_id"]))
        chats = self._sessions.readers_of(base)
        if chats == ():
            self.report.note(f"知识库 {base['kb_name']} 原来没有会话在用，要用请到“资料”页指定")
        for row in rows_in(self._layout.bases, "kb_documents"):
            if row["kb_id"] == base["kb_id"]:
                name = safe_name(f"{base['kb_name']}-{PurePath(row['doc_name']).stem}")
                if text := texts.get(row["doc_id"]):
                    yield DocumentText(name, text, chats)
                else:
                    self.report.leave("资料", "找不到它的内容", name)

    def _tasks(self, row: Row) -> Iterator[ScheduledTask]:
        payload = parsed(row["payload"]) or {}
        if not payload.get("note"):
            raise UserError("是插件的任务")
        if not (chat := self._sessions.chat(payload.get("session") or "")):
            raise UserError(OTHER_PLATFORM)
        if row["run_once"]:
            due = datetime.fromisoformat(payload["run_at"])
            times = [f"{due.astimezone(self._zone) if due.tzinfo else due:%Y-%m-%d %H:%M}"]
        else:
            times = cron.in_words(row["cron_expression"])
        for when in times:
            yield ScheduledTask(chat, when, payload["note"], str(payload.get("sender_id") or ""))

    def _rows(self, table: str) -> Iterator[Row]:
        return rows_in(self._layout.database, table)

    def _chat(self, row: Row, what: str) -> Chat | None:
        if not (chat := self._sessions.chat(row["user_id"])):
            self.report.leave(what, OTHER_PLATFORM)
        return chat


def _file_name(persona: str) -> str:
    return safe_name(persona) if persona.strip(" .") else ""


def _persona(row: Row) -> Iterator[Character]:
    """Its id is a label, which need not be what it is called."""
    if (prompt := row["system_prompt"].strip()) != STOCK_PERSONA:
        turns = enumerate(parsed(row.get("begin_dialogs")) or ())
        example = "".join(f"\n{'{{char}}' if n % 2 else '{{user}}'}: {text}" for n, text in turns)
        card = {"description": prompt, "mes_example": example and f"<START>{example}"}
        yield Character(safe_name(row["persona_id"]), card)
