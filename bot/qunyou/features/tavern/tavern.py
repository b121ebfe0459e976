"""Making, checking, previewing and exporting cards, presets and Profiles."""

import base64
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from qunyou.agent.feature import Host
from qunyou.agent.updating import Originals
from qunyou.chat.types import Chat, UserError
from qunyou.config.files import read_bytes
from qunyou.config.names import safe_name
from qunyou.features.lore.lore import Lore
from qunyou.features.skills.skill_files import SkillFiles
from qunyou.features.tavern.checklist import Check, run_checklist
from qunyou.features.tavern.containers import pack
from qunyou.llm.ledger import estimate_tokens
from qunyou.prompt.document import Document
from qunyou.prompt.layout import cacheable
from qunyou.prompt.scene import Block, Stage


@dataclass(frozen=True)
class Preview:
    stage: Stage
    blocks: list[tuple[Block, int]]
    """Each with its estimated tokens. The tools, if any, come first, as providers cache them."""
    cached: int
    """How many of them the next request will begin with too."""
    request: str


class Tavern:
    def __init__(self, bot: Host, lore: Lore, skills: SkillFiles) -> None:
        self.config, self.personas, self.tools = bot.config, bot.personas, bot.tools
        self.lore, self.skills = lore, skills
        self._preview, self.import_upload = bot.preview, bot.import_upload
        self.trash = bot.trash
        self.chosen_greetings: dict[Chat, int] = {}
        """Which of the card's greetings a chat's next reset is to say, counted from 0."""
        self.originals = {
            kind: Originals(self.config.paths, folder.folder.name)
            for kind, folder in self.personas.folders.items()
        }

    def create(self, kind: str, name: str, document: Document) -> str:
        folder = self.personas.folders[kind]
        if folder.find(name := safe_name(name)):
            raise UserError(f"已经有叫“{name}”的{folder.title}了，请换个名称")
        folder.put(name, document.edited({"id": name}) if kind == "profile" else document)
        self.originals[kind].put(name, type(document)().export())
        return name

    def edit(self, kind: str, name: str, change: Callable[[Any], Document]) -> None:
        """Change the file as it is now, so that hand edits survive."""
        folder, originals = self.personas.folders[kind], self.originals[kind]
        old, name = folder.load(name), folder.find(name) or name
        if (new := change(old)).export() != old.export():
            if not originals.path(name).exists():
                originals.put(name, old.export())
            folder.put(name, new)

    def came_as(self, kind: str, name: str, document: Document) -> bool:
        """Whether the one of that name is this very document, or was when it was imported."""
        folder, given = self.personas.folders[kind], document.export()
        with suppress(UserError):
            stored = folder.load(name).export()
            return given in (stored, self.originals[kind].get(folder.find(name) or name))
        return False

    def describe(self, kind: str, name: str) -> str:
        """A few words by which the owner can tell two of one name apart."""
        try:
            document = self.personas.folders[kind].load(name)
        except UserError:
            return "这个文件读不出来"
        if kind == "preset":
            return f"{len(document.rows)} 条提示词"
        title = document.name if kind == "card" else document.display_name
        return "：".join(filter(None, (title, document.description[:100])))

    def checklist(self, preset: str, profile: str) -> list[Check]:
        personas, catalog = self.personas, self.tools.catalog
        rule = self.tools.availability()
        functions = {
            name: not rule.withheld(function) for name, function in catalog.functions.items()
        }
        return run_checklist(
            personas.presets.get(preset), personas.profiles.get(profile), functions, catalog.skills
        )

    async def preview(self, chat: Chat, *, replyer: bool = False) -> Preview:
        """The request that the chat's next run would make, were it to start now."""
        turn, stage, prompt = await self._preview(chat, "replyer" if replyer else "planner")
        body, blocks = {"messages": prompt.messages, **prompt.sampling}, list(prompt.blocks)
        if stage == "planner":
            body["tools"] = tools = self.tools.offer(turn.scope).tools
            blocks.insert(
                0, Block("工具定义", "system", json.dumps(tools, ensure_ascii=False), True)
            )
        counted = [(block, estimate_tokens(block.text)) for block in blocks]
        return Preview(
            stage, counted, cacheable(blocks), json.dumps(body, ensure_ascii=False, indent=1)
        )

    async def export(self, kind: str, name: str) -> dict[str, Any]:
        """A card carries its book as it is now."""
        document = self.personas.folders[kind].get(name)
        data: dict[str, Any] = document.export()
        if kind == "card" and document.book:
            name = self.personas.cards.find(name) or name
            if edited := await self.lore.as_edited(name, document.book):
                data["data"]["character_book"] = edited
        return data

    async def card_picture(self, name: str) -> bytes:
        card, picture = await self.export("card", name), self.personas.cards.picture(name)
        return pack(card, read_bytes(picture), f"{name} 的图片")

    def bundle(self, preset: str, profile: str, skill_names: Iterable[str]) -> dict[str, Any]:
        data = self.personas.presets.get(preset).export()
        profiles = [{"profile": self.personas.profiles.get(profile).export()}]
        items = [_inline(self.skills.files_of(name)) for name in skill_names]
        data["extensions"].setdefault("tauritavern", {}).update(
            agentProfiles={"version": 1, "items": profiles}, skills={"version": 1, "items": items}
        )
        return data


def _inline(files: dict[str, bytes]) -> dict[str, Any]:
    listed = [
        {"path": path, "encoding": "base64", "content": base64.b64encode(content).decode()}
        for path, content in sorted(files.items())
    ]
    return {"bundleFormat": "inline-files-v1", "files": listed}
