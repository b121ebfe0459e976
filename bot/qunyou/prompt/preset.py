"""Chat Completion presets: where everything goes."""

import re
from functools import cached_property
from itertools import takewhile
from typing import Any, Self

from pydantic import Field

from qunyou.config.section import validate
from qunyou.prompt.document import AnyRole, Document, Extensions
from qunyou.prompt.scene import Stage

LIVE_ORDER = "100001"
MAX_PROMPTS = 2000
MAX_REPLY_TOKENS = 8192
AGENT, RESULTS, HISTORY, KEYED_LORE = (
    "agentSystemPrompt",
    "agentResults",
    "chatHistory",
    "keyedLore",
)
PLAYER = "personaDescription"
MARKERS = {
    AGENT: "Agent System Prompt",
    "worldInfoBefore": "世界书（角色前）",
    "charDescription": "角色描述",
    "charPersonality": "角色性格",
    "scenario": "场景",
    "worldInfoAfter": "世界书（角色后）",
    "dialogueExamples": "对话示例",
    RESULTS: "Agent Results",
    HISTORY: "聊天记录",
    KEYED_LORE: "世界书（本轮触发的条目）",
    PLAYER: "玩家设定",
    "agentTask": "Agent Task",
}
NEUTRAL = {
    "temperature": None,
    "top_p": 1,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "top_k": 0,
    "top_a": 0,
    "min_p": 0,
    "repetition_penalty": 1,
    "seed": -1,
}
CONNECTION = re.compile(
    r"^(custom|azure|vertexai|openrouter|additional_parameters|workers_ai)_"
    r"|(^|_)(source|model|url|endpoint|proxy|password|secret|key|apikey|token|headers)(_|$)",
    re.IGNORECASE,
)


class Slot(Document):
    """One prompt of the pool."""

    identifier: str = ""
    name: str = ""
    content: str = ""
    role: AnyRole = "system"
    marker: bool = False
    system_prompt: bool = False
    injection_position: int = 0
    injection_depth: int = 4
    injection_order: int = 100
    injection_trigger: tuple[str, ...] = ()
    forbid_overrides: bool = False
    attach_role: AnyRole | None = None
    attach_index: int | None = None
    attach_side: str | None = None

    @property
    def is_marker(self) -> bool:
        return self.marker or self.identifier in MARKERS

    @property
    def label(self) -> str:
        return MARKERS.get(self.identifier) or self.name or self.identifier


class Switch(Document):
    identifier: str = ""
    enabled: bool = True


class Order(Document):
    character_id: int | str = int(LIVE_ORDER)
    order: tuple[Switch, ...] = Field(default=(), max_length=MAX_PROMPTS)


class Preset(Document):
    prompts: tuple[Slot, ...] = Field(default=(), max_length=MAX_PROMPTS)
    prompt_order: tuple[Order, ...] = ()
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    top_k: int | None = None
    top_a: float | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    seed: int | None = None
    openai_max_tokens: int | None = None
    wi_format: str = ""
    scenario_format: str = ""
    personality_format: str = ""
    new_chat_prompt: str = ""
    new_example_chat_prompt: str = ""
    extensions: Extensions = Field(default_factory=Extensions)

    @classmethod
    def read(cls, raw: dict[str, Any], name: str) -> Self:
        return validate(cls, raw, name)

    @classmethod
    def upgrade(cls, data: dict[str, Any]) -> dict[str, Any]:
        """The author's connection is never kept, so nothing can adopt, show or export it."""
        return {key: value for key, value in data.items() if not CONNECTION.search(key)}

    @cached_property
    def rows(self) -> list[tuple[Slot, bool]]:
        """The live list: each prompt once, and whether it is on. Only the list's switches count."""
        live = [order for order in self.prompt_order if str(order.character_id) == LIVE_ORDER]
        pool = {slot.identifier: slot for slot in self.prompts}
        if not (orders := live or self.prompt_order):
            return [(slot, slot.unknown.get("enabled") is not False) for slot in pool.values()]
        switches = {switch.identifier: switch.enabled for switch in orders[-1].order}
        return [
            (pool.get(key) or marker(key), on)
            for key, on in switches.items()
            if key in pool or key in MARKERS
        ]

    @cached_property
    def active(self) -> dict[str, Slot]:
        """The prompts that take part in an ordinary reply, in order."""
        return {
            slot.identifier: slot
            for slot, on in self.rows
            if on and "normal" in (slot.injection_trigger or ("normal",))
        }

    @cached_property
    def opening(self) -> list[Slot]:
        """The active prompts that are listed before the history."""
        return [*takewhile(lambda slot: slot.identifier != HISTORY, self.active.values())]

    @cached_property
    def closing(self) -> list[Slot]:
        return [*self.active.values()][len(self.opening) + 1 :]

    @property
    def prefill(self) -> str:
        text = self.unknown.get("assistant_prefill")
        return text.encode(errors="ignore").decode() if isinstance(text, str) else ""

    def sampling(self, stage: Stage) -> dict[str, Any]:
        """The reply limit spares the planner, whose calls it would cut in half."""
        values = {key: getattr(self, key) for key in NEUTRAL}
        chosen = {key: value for key, value in values.items() if value not in (None, NEUTRAL[key])}
        if stage != "planner" and (limit := self.openai_max_tokens or 0) > 0:
            chosen["max_tokens"] = min(limit, MAX_REPLY_TOKENS)
        return chosen


def marker(identifier: str) -> Slot:
    return Slot(identifier=identifier, name=MARKERS[identifier], marker=True, system_prompt=True)
