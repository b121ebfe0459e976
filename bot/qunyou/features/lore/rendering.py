"""From active entries to text for the prompt: macros, then EJS, then table placeholders."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any

from qunyou.chat.types import UserError
from qunyou.features.lore.entry import ROLES, Entry
from qunyou.features.lore.owner_tables import OwnerTables
from qunyou.features.lore.scan import OVER_BUDGET, Outcome
from qunyou.features.lore.scripting import ejs, placeholders
from qunyou.features.lore.scripting.javascript import JavaScript
from qunyou.features.lore.scripting.shield import mask, shield, unshield, unshielded
from qunyou.features.lore.scripting.variables import checked
from qunyou.features.lore.situation import Situation
from qunyou.features.lore.table_queries import Queries
from qunyou.llm.ledger import estimate_tokens
from qunyou.prompt.macros import Macros
from qunyou.prompt.scene import Insertion, Position

POSITIONS: tuple[Position, ...] = (
    "before_char",
    "after_char",
    "before_note",
    "after_note",
    "depth",
    "before_examples",
    "after_examples",
    "outlet",
)
MAX_INCLUDES = 30
MAX_MESSAGES = 30


class Renderer:
    """Renders one turn's entries. Writes to variables gather in the situation's macros."""

    def __init__(self, situation: Situation, javascript: JavaScript, tables: OwnerTables) -> None:
        self._situation, self._javascript, self._tables = situation, javascript, tables
        self._queue: list[Entry] = []
        self._reached = self._includes = 0
        self._varies = False
        self._templates: ejs.Templates | None = None

    async def render(self, outcome: Outcome, budget: int) -> list[Insertion]:
        """In the order of placement. An entry that fails leaves `outcome.active`."""
        changed, made = self._situation.macros.changed, {}
        self._queue = list(reversed(outcome.active))
        self._queue.sort(key=lambda entry: entry.order)
        for entry in self._queue:
            self._reached += 1
            before, self._includes, self._varies = dict(changed), 0, False
            reason = outcome.active.setdefault(entry, "由模板激活")
            templates = self._templates
            exhausted = self._situation.macros.work.spent or (templates and templates.spent)
            try:
                text = unshield(await self._text(entry, late=self._is_late(entry))).strip()
            except UserError as error:
                changed.clear()
                changed.update(before)
                refusal = f"模板出错：{unshield(str(error))}"
                if not exhausted:
                    outcome.problems[entry] = refusal
            else:
                tokens = 0 if entry.ignore_budget else estimate_tokens(text)
                refusal = "渲染后没有内容" if not text else OVER_BUDGET if tokens > budget else ""
            if refusal:
                outcome.refused[entry] = f"{reason}，但{refusal}"
                del outcome.active[entry]
            else:
                budget -= tokens
                outcome.refused.pop(entry, None)
                made[entry] = _place(entry, text, constant=_steady(entry) and not self._varies)
        return [made[entry] for entry in sorted(made, key=lambda entry: entry.order)]

    async def run(self, text: str) -> str:
        """A text from outside the books, whose macros were expanded with `shield` as the guard."""
        self._includes = 0
        return unshield(await self._run(text, late=False) if "<%" in text else text)

    def _is_late(self, entry: Entry) -> bool:
        return not _steady(entry) and (self._situation.keyed_last or 2 <= entry.position <= 4)

    @cached_property
    def _macros(self) -> dict[bool, Macros]:
        """By whether the text follows the history."""
        both = self._situation.macros, self._situation.late_macros
        return {bool(late): replace(one, guard=shield) for late, one in enumerate(both)}

    def _expected(self) -> Iterator[str]:
        """The later entries' templates, as they would read now."""
        for entry in self._queue[self._reached :]:
            if "<%" in (source := _source(entry)):
                yield self._situation.expand(source, self._macros[self._is_late(entry)])

    async def _text(self, entry: Entry, *, late: bool) -> str:
        text, varies, _ = self._macros[late].render(_source(entry))
        self._varies |= varies
        if "<%" in text:
            self._varies = True
            text = await self._run(text, late=late)
        if placeholders.PRESENT.search(text):
            self._varies = True
            text = await asyncio.to_thread(self._fill, text)
        return text

    async def _run(self, source: str, *, late: bool) -> str:
        macros = self._situation.late_macros
        variables = {**macros.variables, **macros.changed}
        self._templates = self._templates or ejs.Templates(self._javascript, self._state())
        rendered = await self._templates.render(source, variables, self._expected())
        if rendered.written:
            macros.changed.update(unshielded(checked(rendered.written)))
        for named in rendered.activated:
            if (entry := self._find(named)) and entry not in self._queue:
                self._queue.append(entry)
        pieces = []
        for piece in rendered.pieces:
            if isinstance(piece, str):
                pieces.append(piece)
            elif entry := self._find(piece):
                self._includes += 1
                if self._includes > MAX_INCLUDES:
                    raise UserError(f"getwi 引用了超过 {MAX_INCLUDES} 次，可能在互相引用")
                pieces.append(mask(await self._text(entry, late=late)))
        return "".join(pieces)

    def _state(self) -> dict[str, Any]:
        """Chat text reaches a template only as values, with its tags disarmed."""
        situation = self._situation
        names = {"userName": "user", "charName": "char"}
        names |= {name: name for name in ("lastUserMessage", "lastCharMessage", "lastMessage")}
        state: dict[str, Any] = {
            name: situation.late_macros.expand(f"{{{{{macro}}}}}") for name, macro in names.items()
        }
        messages = [
            {"role": "assistant" if line.bot else "user", "text": text.replace("<", "＜")}
            for line in situation.history[-MAX_MESSAGES:]
            if (text := situation.words(line))
        ]
        last = max(len(situation.history) - 1, 0)
        return state | {"messages": messages, "lastMessageId": last}

    def _find(self, named: ejs.Reference) -> Entry | None:
        books = (book for book in self._situation.books if named.book in ("", book.name))
        entries = (entry for book in books for entry in book.entries)
        return next((e for e in entries if named.entry in (e.comment.strip(), str(e.uid))), None)

    def _fill(self, text: str) -> str:
        situation = self._situation
        reply = next((lines for lines in situation.passages if lines and lines[0].bot), [])
        with closing(Queries(self._tables, situation.chat)) as queries:
            said = "\n".join(line.text for line in reply)
            return placeholders.Placeholders(queries, said).expand(text)


def _source(entry: Entry) -> str:
    if "if" in entry.decorators:
        return f"<% if ({entry.decorators['if']}) {{ %>{entry.body}<% }} %>"
    return entry.body


def _steady(entry: Entry) -> bool:
    """Whether it is active on every turn."""
    timed = entry.delay or entry.cooldown or entry.delay_until_recursion
    return entry.constant and entry.chance >= 100 and not (timed or entry.groups)


def _place(entry: Entry, text: str, *, constant: bool) -> Insertion:
    where = {"generate_before": (0, 0), "generate_after": (4, 0)}
    position, depth = where.get(entry.control, (entry.position, entry.depth))
    role = ROLES[entry.role]
    return Insertion(
        entry.label, text, POSITIONS[position], depth, role, entry.outlet_name, constant
    )
