"""The owner's regex scripts. They meet chat text, so they run off the event loop, on a clock."""

import asyncio
import logging
import math
import re
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import filterfalse
from typing import TYPE_CHECKING

from qunyou.chat.types import UserError
from qunyou.features.tavern.markup import without_html
from qunyou.prompt.document import INPUT, LORE, OUTPUT, Script
from qunyou.prompt.macros import Macros
from qunyou.prompt.personas import Persona
from qunyou.prompt.scene import Scene
from qunyou.prompt.transcript import as_said

if TYPE_CHECKING:
    import regex

log = logging.getLogger(__name__)

SCRIPT_SECONDS = 0.25
MAX_PATTERN_CHARS = 10_000
MAX_REPEATS = 100_000
MAX_GROWTH_CHARS = 50_000
OWN_BRACKET = "\ufdd0"
"""Stands for a `<` that the owner wrote, while those that members wrote are disarmed."""
RAW, ESCAPED = 1, 2
GROUP = re.compile(r"\{\{match\}\}|\$&|\$(\d{1,2})|\$<(\w+)>", re.IGNORECASE)
MACRO = re.compile(r"\{\{[^{}]+\}\}|<(?:user|bot|char)>", re.IGNORECASE)
PIECE = re.compile(r"\[(?:\\.|[^]\\])*\]|\\k<|\\u\{\w+\}|\\.|\$", re.DOTALL)
OUTSIDE_SETS = {"[^]": r"[\s\S]", "[]": "(?!)", r"\k<": r"\g<"}
OUTSIDE_SETS |= {rf"\{letter}": rf"(?a:\{letter})" for letter in "wWdDbB"}
INSIDE_SETS = {r"\w": "0-9A-Za-z_", r"\d": "0-9", "[": r"\["}


def compile_script(script: Script, macros: Macros | None = None) -> "regex.Pattern[str]":
    """JavaScript's `/pattern/flags` in Python. Raises `UserError` if it cannot be run."""
    import regex

    source, flags = _parts(script, macros)
    repeats = math.prod(int(count) or 1 for count in re.findall(r"\{(\d{1,12})[\d,]*\}", source))
    if len(source) > MAX_PATTERN_CHARS or repeats > MAX_REPEATS:
        raise UserError("表达式太长，或者重复次数太多")
    meanings = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL}
    try:
        translated = PIECE.sub(lambda found: _translate(found[0], flags), source)
        return regex.compile(translated, sum(meanings.get(flag, 0) for flag in set(flags)))
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise UserError(f"表达式无效：{error}") from None


def _parts(script: Script, macros: Macros | None) -> tuple[str, str]:
    """The pattern and its flags. Members' names and words are never a pattern, even `RAW`."""
    source = script.find_regex
    if macros and script.substitute_regex == RAW:
        personal, passing = (
            {name: _escaped(value) for name, value in values.items()}
            for values in (macros.personal, macros.passing)
        )
        source = replace(macros, personal=personal, passing=passing).expand(source)
    elif macros and script.substitute_regex == ESCAPED:
        source = MACRO.sub(lambda found: _escaped(macros.expand(found[0])), source)
    found = re.fullmatch(r"/(.+)/([a-z]*)", source.strip(), re.DOTALL)
    return (found[1], found[2]) if found else (source, "")


def _escaped(text: str) -> str:
    return re.escape(text).replace("/", r"\/")


def _translate(piece: str, flags: str) -> str:
    if piece == "$":
        return "$" if "m" in flags else r"\Z"
    if piece in OUTSIDE_SETS:
        return OUTSIDE_SETS[piece]
    piece = re.sub(r"\\u\{(\w+)\}", lambda found: rf"\U{int(found[1], 16):08x}", piece)
    if piece[0] != "[":
        return piece
    return "[" + re.sub(r"\\.|\[", lambda found: INSIDE_SETS.get(found[0], found[0]), piece[1:])


class _Runner:
    """A script that fails, or spends its time, is left out from then on."""

    def __init__(self, macros: Macros) -> None:
        self._macros = macros
        self._spent: dict[int, float] = {}

    def apply(self, scripts: Iterable[Script], text: str, bracket: str = "<") -> str:
        for script in scripts:
            left = SCRIPT_SECONDS - self._spent.get(id(script), 0)
            if left <= 0:
                continue
            try:
                pattern = compile_script(script, self._macros)
                start = time.thread_time()
                text = self._substitute(script, pattern, text, bracket, left)
                left -= time.thread_time() - start
            except (UserError, TimeoutError, MemoryError) as error:
                cause = error if isinstance(error, UserError) else "运行太久"
                log.warning("正则脚本“%s”已跳过：%s", script.script_name, cause)
                left = 0
            self._spent[id(script)] = SCRIPT_SECONDS - left
        return text

    def _substitute(
        self, script: Script, pattern: "regex.Pattern[str]", text: str, bracket: str, limit: float
    ) -> str:
        room = MAX_GROWTH_CHARS - len(text)
        pieces = GROUP.split(script.replace_string)

        def replacement(found: "regex.Match[str]") -> str:
            nonlocal room
            groups = {
                str(number): group for number, group in enumerate((found[0], *found.groups()))
            }
            groups |= found.groupdict()
            parts = [self._macros.expand(own).replace("<", bracket) for own in pieces[::3]]
            for at, (number, name) in enumerate(zip(pieces[1::3], pieces[2::3], strict=True)):
                group = groups.get(name or str(int(number or 0))) or ""
                for unwanted in map(self._macros.expand, script.trim_strings):
                    group = group.replace(unwanted, "")
                parts[at] += group
            growth = sum(map(len, parts)) - len(found[0])
            if growth > 0 and (room := room - growth) < 0:
                raise UserError("替换结果太长")
            return "".join(parts)

        count = 0 if "g" in _parts(script, self._macros)[1] else 1
        return pattern.sub(replacement, text, count=count, concurrent=True, timeout=limit)


async def rewrite(persona: Persona, scene: Scene) -> None:
    """Run the scripts that shape the prompt. Stored lines stay as they were said."""
    scripts = [script for script in persona.scripts if not script.display_only]
    heard = [script for script in scripts if INPUT in script.placement]
    said = [script for script in scripts if OUTPUT in script.placement and script.prompt_only]
    lore = [script for script in scripts if LORE in script.placement and not scene.lore_rewritten]
    if not (heard or said or lore):
        return
    runner, history = _Runner(persona.macros(scene)), list(scene.history)

    def run() -> None:
        rewritten = {}
        for depth, line in enumerate(reversed(history)):
            reaching = (script for script in (said if line.bot else heard) if script.reaches(depth))
            text = runner.apply(reaching, line.text.replace(OWN_BRACKET, ""), OWN_BRACKET)
            if text != line.text:
                rewritten[line.id] = as_said(line, text).replace(OWN_BRACKET, "<")
        scene.lore = [replace(entry, text=runner.apply(lore, entry.text)) for entry in scene.lore]
        scene.rewritten, scene.lore_rewritten = rewritten, True

    await asyncio.to_thread(run)


async def rewrite_output(persona: Persona, scene: Scene, text: str) -> str:
    """Run the scripts that change an answer for good."""
    lasting = (s for s in persona.scripts if not (s.prompt_only or s.markdown_only))
    return await _on_output(lasting, persona, scene, text)


async def rewrite_display(persona: Persona, scene: Scene, text: str) -> str:
    """Run those that change only what the chat sees, where the answer is the newest line."""
    showing = (s for s in persona.scripts if s.markdown_only and s.reaches(0))
    return await _on_output(showing, persona, scene, text)


def needs_browser(script: Script) -> bool:
    """Its page is drawn by a program, so that nothing of what it matched would be readable."""
    page = script.replace_string
    return "<script" in page.lower() and not GROUP.search(without_html(GROUP.sub("$0", page)))


async def _on_output(scripts: Iterable[Script], persona: Persona, scene: Scene, text: str) -> str:
    if not (placed := [script for script in scripts if OUTPUT in script.placement]):
        return text
    runner = _Runner(persona.macros(scene, late=True))
    return await asyncio.to_thread(runner.apply, filterfalse(needs_browser, placed), text)
