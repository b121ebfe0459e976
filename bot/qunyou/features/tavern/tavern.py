"""Making, checking, previewing and exporting cards, presets and Profiles."""

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from qunyou.agent.feature import Host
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

    def create(self, kind: str, name: str, document: Document) -> str:
        folder = self.personas.folders[kind]
        if folder.find(name := safe_name(name)):
            raise UserError(f"已经有叫“{name}”的{folder.title}了，请换个名称")
        return folder.put(name, document.edited({"id": name}) if kind == "profile" else document)

    def delete(self, kind: str, name: str) -> None:
        """A card's book stays, as the owner may have worked on it."""
        folder = self.personas.folders[kind]
        if not folder.is_shipped(name) and (users := self.personas.users(kind, name)):
            raise UserError(f"{'、'.join(users)} 还在用这个{folder.title}，请先换一个")
        folder.delete(name)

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

    def card_picture(self, name: str) -> bytes:
        cards = self.personas.cards
        return pack(cards.get(name).export(), read_bytes(cards.picture(name)), f"{name} 的图片")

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
