"""The one assembler: the preset says where, the Profile what and how, the scene with what."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from qunyou.chat.types import UserError
from qunyou.prompt.layout import (
    Injection,
    as_messages,
    attach,
    inject,
    lead_with_system,
    take_prefill,
)
from qunyou.prompt.macros import Macros
from qunyou.prompt.personas import NO_AGENT_POSITION, Persona
from qunyou.prompt.preset import AGENT, HISTORY, KEYED_LORE, MARKERS, PLAYER, RESULTS, Slot
from qunyou.prompt.scene import Block, Insertion, Position, Prompt, Role, Scene, Stage
from qunyou.prompt.transcript import transcribe

IN_HISTORY, ATTACHED = 1, 2
NOTE_DEPTH = 4
MAX_OWNERS_CHARS = 500_000
ORIGINAL = re.compile(r"\{\{original\}\}", re.IGNORECASE)
IF_OFFERED = re.compile(r"\{if ([\w-]+)\}((?:(?!\{if ).)*?)\{end\}", re.DOTALL)
AGENT_SLOTS = (AGENT, RESULTS)


class Assembly:
    """Both steps raise `UserError` when the chat's card, preset or Profile cannot be used."""

    def __init__(self, persona: Persona, scene: Scene, stage: Stage) -> None:
        """Macros are expanded in the list's order, so that one prompt can set a later one's."""
        if persona.problem:
            raise UserError(persona.problem)
        if stage != "plain" and AGENT not in persona.preset.active:
            raise UserError(NO_AGENT_POSITION)
        self.persona, self.scene, self.stage = persona, scene, stage
        self.own: list[Block] = []
        """The owner's texts, which `scene.templates` may rewrite until `finish`."""
        self.card, self.preset = persona.card, persona.preset
        self.changed: dict[str, Any] = {}
        """What macros wrote."""
        self._steady = True
        """Whether the owner's text so far reads the same in any chat, at any time."""
        self._after_history = False
        self._injected: list[Injection] = []
        self._attached: list[tuple[Slot, Block]] = []
        wanted = stage == "plain" or persona.profile.context.include_activated_world_info
        self.lore = [entry for entry in scene.lore if wanted and entry.position != "outlet"]
        self.keyed: list[Insertion] = []
        if KEYED_LORE in self.preset.active:
            self.keyed = [entry for entry in self.lore if not entry.constant]
            self.lore = [entry for entry in self.lore if entry.constant]
        try:
            self._before = [*self._opening(), *self._unplaced_players(), *scene.recap]
            self._after = self._walk(self.preset.closing, late=True)
            self._after_history = True
            self._injected += self._injections()
            prefill = "" if stage == "planner" else self.preset.prefill
            self._after += self._own("预填充", "assistant", prefill)
        except UserError as error:
            raise self._blamed(error) from None

    def finish(self) -> Prompt:
        history = attach(self._history(), [pair for pair in self._attached if pair[1].text])
        blocks = [*self._before, *inject(history, self._injected), *self._after]
        blocks = [block for block in blocks if block.text]
        prefill = [] if self.stage == "planner" else take_prefill(blocks)
        blocks = lead_with_system(blocks, self.scene) + prefill
        if sum(len(block.text) for block in blocks if block.line is None) > MAX_OWNERS_CHARS:
            longest = max(blocks, key=lambda block: len(block.text)).label
            raise self._blamed(f"提示词超过了 {MAX_OWNERS_CHARS} 个字，最长的是「{longest}」")
        self.scene.changed_variables.update(self.changed)
        return Prompt(blocks, as_messages(blocks), self.preset.sampling(self.stage))

    def _blamed(self, cause: object) -> UserError:
        return UserError(f"角色卡“{self.persona.card_name}”或它用的预设：{cause}")

    def _opening(self) -> list[Block]:
        """What precedes the history. While nothing in it changes, it is made once."""
        scene, kept = self.scene, self.persona.openings
        key = (scene.bot_name, scene.instructions.get(self.stage), scene.abilities, scene.offered)
        varying = scene.lore or scene.results or scene.templates or scene.described
        bare = bool(scene.asker) and not varying
        made_for, blocks = kept.get((self.stage, scene.chat.is_group), (None, []))
        if bare and made_for == key:
            return blocks
        blocks = list(self._instructions("system")) if self.stage == "plain" else []
        blocks += self._walk(self.preset.opening, late=False)
        if HISTORY in self.preset.active:
            self._after_history = False
            blocks += self._own("对话开始", "system", self.preset.new_chat_prompt)
        if bare and self._steady and not (self.changed or self._injected or self._attached):
            kept[self.stage, scene.chat.is_group] = key, blocks
        return blocks

    def _unplaced_players(self) -> Iterator[Block]:
        if self.scene.described and all(slot.identifier != PLAYER for slot, _ in self.preset.rows):
            yield Block(MARKERS[PLAYER], "user", self.scene.described)

    def _walk(self, slots: Sequence[Slot], *, late: bool) -> list[Block]:
        """The blocks that stand in sequence. Those bound for the history are put aside."""
        blocks: list[Block] = []
        for slot in slots:
            self._after_history = late or slot.injection_position in (IN_HISTORY, ATTACHED)
            if slot.injection_position == IN_HISTORY:
                place = slot.injection_depth, slot.injection_order
                self._injected.extend(Injection(*place, block) for block in self._fill(slot))
            elif slot.injection_position == ATTACHED:
                self._attached.extend((slot, block) for block in self._fill(slot))
            else:
                blocks.extend(self._fill(slot))
        return blocks

    @property
    def macros(self) -> Macros:
        return self._late_macros if self._after_history else self._early_macros

    @cached_property
    def _early_macros(self) -> Macros:
        return replace(self.persona.macros(self.scene), changed=self.changed)

    @cached_property
    def _late_macros(self) -> Macros:
        passing = self.persona.macros(self.scene, late=True).passing
        return replace(self._early_macros, passing=passing)

    def _fill(self, slot: Slot) -> Iterator[Block]:
        card, preset, label, role = self.card, self.preset, slot.label, slot.role
        match slot.identifier:
            case key if key in AGENT_SLOTS and self.stage == "plain":
                return
            case "agentSystemPrompt":
                yield from self._instructions(role)
            case "agentResults" if self.scene.results:
                yield Block(label, role, self.scene.results, varies=False)
            case "personaDescription" if self.scene.described:
                yield Block(label, role, self.scene.described)
            case "charDescription":
                yield from self._own(label, role, card.description)
            case "charPersonality" if card.personality.strip():
                yield from self._own(label, role, preset.personality_format or card.personality)
            case "scenario" if card.scenario.strip():
                yield from self._own(label, role, preset.scenario_format or card.scenario)
            case "worldInfoBefore":
                yield from self._wrapped(label, role, self._at("before_char"))
            case "worldInfoAfter":
                yield from self._wrapped(label, role, self._at("after_char"))
            case "keyedLore":
                yield from self._wrapped(label, role, self.keyed)
            case "dialogueExamples":
                yield from self._entries(label, role, self._at("before_examples"))
                yield from self._own(label, role, self._examples())
                yield from self._entries(label, role, self._at("after_examples"))
            case key if not slot.is_marker:
                overrides = {
                    "main": card.system_prompt,
                    "jailbreak": card.post_history_instructions,
                }
                text = slot.content
                if not slot.forbid_overrides and overrides.get(key, "").strip():
                    text = ORIGINAL.sub(lambda _: slot.content, overrides[key])
                yield from self._own(label, role, text)

    def _instructions(self, role: Role) -> Iterator[Block]:
        default = self._as_offered(self.scene.instructions.get(self.stage, ""))
        own = self._as_offered(self.persona.profile.instructions.agent_system_prompt)
        label = "Agent System Prompt" if self.stage == "planner" else "回复说明"
        if self.stage == "planner" and own.strip():
            macros = replace(self.macros, values={**self.macros.values, "original": default})
            yield from self._own(label, role, own, macros)
        elif default:
            yield Block(label, role, default, fixed=True)
        if self.stage == "planner" and self.scene.abilities:
            yield Block("技能与功能", role, self.scene.abilities, fixed=True)

    def _as_offered(self, text: str) -> str:
        """What stands in `{if query_memory}…{end}` is said only where that function is offered."""
        return IF_OFFERED.sub(lambda part: part[2] * (part[1] in self.scene.offered), text)

    def _own(
        self, label: str, role: Role, source: str, macros: Macros | None = None
    ) -> Iterator[Block]:
        """The owner's text, unless it comes to nothing."""
        if source:
            macros, templates = macros or self.macros, self.scene.templates
            if templates:
                macros = replace(macros, guard=templates.guard)
            try:
                text, varies, personal = macros.render(source)
            except UserError as error:
                raise UserError(f"「{label}」里，{error}") from None
            self._steady &= not (varies or personal)
            if text := text.strip():
                block = Block(label, role, text, fixed=not (varies or personal), varies=varies)
                self.own.append(block)
                yield block

    def _examples(self) -> str:
        heading = self.preset.new_example_chat_prompt
        examples = (part.strip() for part in re.split(r"(?i)<START>", self.card.mes_example))
        return "\n".join(f"{heading}\n{example}" for example in examples if example)

    def _at(self, *positions: Position) -> list[Insertion]:
        return [
            entry for position in positions for entry in self.lore if entry.position == position
        ]

    def _entries(self, label: str, role: Role, entries: list[Insertion]) -> Iterator[Block]:
        if text := "\n".join(entry.text for entry in entries if entry.text.strip()):
            constant = all(entry.constant for entry in entries)
            personal = not self.scene.chat.is_group and self.scene.asker in text
            yield Block(label, role, text, fixed=constant and not personal, varies=not constant)

    def _wrapped(self, label: str, role: Role, entries: list[Insertion]) -> Iterator[Block]:
        for block in self._entries(label, role, entries):
            wrapper, varies, personal = self.macros.render(self.preset.wi_format)
            if "{0}" in wrapper:
                text, fixed = wrapper.replace("{0}", block.text), not (varies or personal)
                block = Block(
                    label, role, text, block.fixed and fixed, varies=block.varies or varies
                )
            yield block

    def _injections(self) -> Iterator[Injection]:
        """At one depth, these follow the preset's own prompts."""
        note = self.card.extensions.depth_prompt
        for block in self._own("角色备注", note.role, note.prompt):
            yield Injection(note.depth, 100, block)
        for block in self._entries("世界书", "system", self._at("before_note", "after_note")):
            yield Injection(NOTE_DEPTH, 100, block)
        for entry in self._at("depth"):
            for block in self._entries("世界书", entry.role, [entry]):
                yield Injection(entry.depth, 100, block)

    def _history(self) -> list[Block]:
        start = self.persona.first_shown(self.scene.history, self.scene.asked)
        as_turns = self.persona.roleplay and self.stage != "planner"
        blocks = transcribe(self.scene, start, as_turns=as_turns)
        unsettled = (
            len(blocks)
            if start
            else max((s.unsettled for s in self.persona.scripts if not s.display_only), default=0)
        )
        if blocks and unsettled:
            first = max(0, len(blocks) - unsettled)
            blocks[first] = replace(blocks[first], varies=True)
        return blocks
