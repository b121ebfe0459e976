"""The card, preset and Profile that each chat uses."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.current import Config
from qunyou.config.settings import SHIPPED, PersonaRules
from qunyou.prompt.card import Card
from qunyou.prompt.document import Script
from qunyou.prompt.document_folder import D, DocumentFolder
from qunyou.prompt.macros import Macros
from qunyou.prompt.preset import AGENT, HISTORY, Preset
from qunyou.prompt.profile import Profile
from qunyou.prompt.scene import Block, Scene, Stage
from qunyou.prompt.transcript import as_data, as_name
from qunyou.store.store import Store
from qunyou.tools.availability import Narrowing

PLAYERS = "players"
MAX_LISTED = 20
NO_AGENT_POSITION = (
    "预设里的 Agent System Prompt 位置缺失或关闭了，Agent 无法运行。"
    "请在“人设”页打开这个预设把它补回来，或者关闭 Agent 模式"
)


@dataclass(frozen=True)
class Persona:
    card: Card
    preset: Preset
    profile: Profile
    card_name: str = SHIPPED
    agent_mode: bool = True
    roleplay: bool = False
    players: Mapping[str, str] = field(default_factory=dict)
    """Character names by user id, in role-play."""
    problem: str = ""
    """Why a chosen file cannot be used. Assembling then fails, rather than play someone else."""
    openings: dict[tuple[Stage, bool], tuple[object, list[Block]]] = field(default_factory=dict)
    """The assembler's blocks before the history, and what they were made for."""

    @property
    def name(self) -> str:
        return self.card.called

    @property
    def max_rounds(self) -> int | None:
        return self.profile.tools.max_rounds

    @property
    def narrowing(self) -> Narrowing:
        return self.profile.narrowing

    @property
    def reply_only(self) -> bool:
        """Whether the planner's own words must go through the replyer."""
        return self.profile.reply_only

    @property
    def reads_variables(self) -> bool:
        return (
            self.card.reads_variables or self.preset.reads_variables or self.profile.reads_variables
        )

    @property
    def has_templates(self) -> bool:
        return self.card.has_templates or self.preset.has_templates or self.profile.has_templates

    @property
    def scripts(self) -> list[Script]:
        both = (*self.preset.extensions.scripts, *self.card.extensions.scripts)
        return [script for script in both if script.live]

    def first_shown(self, history: Sequence[Line], asked: Collection[int]) -> int:
        """Where the prompt's history starts. However little is wanted, the `asked` lines stay."""
        limit = self.profile.context.initial_chat_history_messages if self.agent_mode else -1
        limit = limit if HISTORY in self.preset.active else 0
        if limit < 0:
            return 0
        waiting = (at for at, line in enumerate(history) if line.id in asked)
        return max(0, min([len(history) - max(limit, 1), *waiting]))

    def macros(self, scene: Scene, *, late: bool = False) -> Macros:
        """In a group `{{user}}` is a fixed word, unless it comes `late`, after the history."""
        card, char, history = self.card, self.name or scene.bot_name, scene.history
        heard = next((line for line in reversed(history) if not line.bot), None)
        said = next((line for line in reversed(history) if line.bot), None)
        asking = (line.user_id for line in reversed(history) if line.name == scene.asker)
        asker = as_name(self.players.get(next(asking, scene.chat.id), scene.asker))
        values = dict.fromkeys(("char", "group", "charifnotgroup"), char)
        values |= dict.fromkeys(("persona", "summary", "authorsnote"), "")
        values |= {"user": "玩家" if self.roleplay else "对方"}
        passing = {
            "lastmessage": as_data(history[-1].text) if history else "",
            "lastusermessage": as_data(heard.text) if heard else "",
            "lastcharmessage": as_data(said.text) if said else "",
            "lastmessageid": str(max(len(history) - 1, 0)),
            **dict.fromkeys(("idle_duration", "idleduration"), _idle(scene)),
        }
        for entry in scene.lore:
            if entry.position == "outlet":
                key = f"outlet::{entry.outlet.strip().lower()}"
                passing[key] = f"{passing.get(key, '')}\n{entry.text}".lstrip("\n")
        named = {"user": asker} if scene.asker else {}
        told = {"persona": scene.described} if scene.described else {}
        return Macros(
            scene.now,
            values,
            personal=told if scene.chat.is_group else named | told,
            passing=passing | named if late and scene.chat.is_group else passing,
            fields={
                **dict.fromkeys(("description", "chardescription"), card.description),
                **dict.fromkeys(("personality", "charpersonality"), card.personality),
                **dict.fromkeys(("scenario", "charscenario"), card.scenario),
                **dict.fromkeys(("mesexamples", "mesexamplesraw"), card.mes_example),
                "charprompt": card.system_prompt,
                "charinstruction": card.post_history_instructions,
                "chardepthprompt": card.extensions.depth_prompt.prompt,
            },
            variables=scene.variables,
            seed=scene.chat.key,
        )


def blank_macros() -> Macros:
    """Those of no card in no chat, for checking a file."""
    nowhere = Scene(Chat("group", ""), datetime.now(), "", "", [])
    return Persona(Card(), Preset(), Profile()).macros(nowhere)


def unknown_macros(texts: Iterable[str]) -> list[str]:
    """The line for an import's report, if there are any."""
    macros = blank_macros()
    names = sorted({name for text in texts if "{{" in text for name in macros.unknown(text)})
    more = f" 等 {len(names)} 个" if len(names) > MAX_LISTED else ""
    return [f"不认识、会原样发给模型的宏：{'、'.join(names[:MAX_LISTED])}{more}"] if names else []


def _idle(scene: Scene) -> str:
    """The time since the members' line before the latest."""
    times = [line.time for line in scene.history if not line.bot]
    seconds = scene.now.timestamp() - times[-2] if len(times) > 1 else 0
    for size, unit in ((86400, "天"), (3600, "小时"), (60, "分钟")):
        if seconds >= size:
            return f"{int(seconds // size)} {unit}"
    return "片刻"


class Personas:
    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self._made: dict[tuple[str | bool, ...], Persona] = {}
        folder, changed = config.paths.agent, self._made.clear
        self.cards = DocumentFolder("角色卡", folder / "cards", Card.read, changed)
        self.presets = DocumentFolder("预设", folder / "presets", Preset.read, changed)
        self.profiles = DocumentFolder("Profile", folder / "profiles", Profile.read, changed)
        self.folders: dict[str, DocumentFolder[Any]] = {
            "card": self.cards,
            "preset": self.presets,
            "profile": self.profiles,
        }
        """By the key of the setting that chooses from each."""

    def of(self, chat: Chat, settings: PersonaRules) -> Persona:
        """`settings` are the chat's own. This is asked for every line that is heard."""
        chosen = (settings.card, settings.preset, settings.profile)
        key = (*chosen, settings.agent_mode, settings.roleplay)
        if not (persona := self._made.get(key)):
            persona = self._make(settings)
            if not persona.problem:
                self._made[key] = persona
        if settings.roleplay:
            return replace(persona, players=self._store.values(chat, PLAYERS).peek())
        return persona

    def _make(self, settings: PersonaRules) -> Persona:
        problems: list[str] = []

        def take(folder: DocumentFolder[D], name: str, blank: type[D]) -> D:
            try:
                return folder.get(name.strip() or SHIPPED)
            except UserError as error:
                problems.append(str(error))
                return blank()

        return Persona(
            take(self.cards, settings.card, Card),
            take(self.presets, settings.preset, Preset),
            take(self.profiles, settings.profile, Profile),
            self.cards.find(settings.card or SHIPPED) or SHIPPED,
            settings.agent_mode,
            settings.roleplay,
            problem="；".join(problems),
        )

    def users(self, kind: str, name: str) -> list[str]:
        """Who has chosen this card, preset or Profile: 全局, and chats by their keys."""
        settings, folder = self._config.settings, self.folders[kind]
        own = {
            key: rules for key, rules in settings.chats.items() if kind in rules.model_fields_set
        }
        choosers: dict[str, PersonaRules] = {"全局": settings, **own}
        return [who for who, rules in choosers.items() if folder.find(getattr(rules, kind)) == name]

    async def reload(self) -> list[str]:
        report = [line for folder in self.folders.values() for line in folder.reload()]
        settings = self._config.settings
        for rules in (settings, *(settings.of(Chat.parse(key)) for key in settings.chats)):
            persona = self._make(rules)
            if persona.problem:
                report.append(f"人设没有载入：{persona.problem}")
            elif persona.agent_mode and AGENT not in persona.preset.active:
                report.append(f"{rules.preset}：{NO_AGENT_POSITION}")
        return list(dict.fromkeys(report))
