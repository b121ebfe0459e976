"""Templates and variables in a card's and a preset's own texts."""

import re
from dataclasses import replace
from typing import Any

from qunyou.chat.types import Line, UserError
from qunyou.features.lore.book import Book
from qunyou.features.lore.lore import Lore
from qunyou.features.lore.rendering import Renderer
from qunyou.features.lore.scripting.shield import shield, unshield
from qunyou.features.lore.scripting.variables import (
    STATS,
    apply_block,
    oversize,
    read_object,
    split_blocks,
)
from qunyou.features.lore.situation import Situation
from qunyou.features.lore.story import VARIABLES
from qunyou.prompt.personas import Persona
from qunyou.prompt.preset import KEYED_LORE
from qunyou.prompt.scene import Block, Scene, Templates

SEED = re.compile(r"<initvar>(.*?)</initvar>", re.IGNORECASE | re.DOTALL)
CODE = re.compile(r"<%(?:(?!<%).)*?%>", re.DOTALL)


def situate(
    lore: Lore, persona: Persona, scene: Scene, fresh: list[Line], books: list[Book]
) -> Situation:
    chat = scene.chat
    macros = replace(persona.macros(scene), variables=lore.variables(chat, books))
    late = persona.macros(scene, late=True)
    late_macros = replace(macros, passing=late.passing)
    settings, history = lore.config.settings.of(chat), list(scene.history)
    situation = Situation(chat, settings, books, history, fresh, macros, late_macros)
    last = KEYED_LORE in persona.preset.active
    return replace(situation, card=persona.card_name, timers=lore.timers(chat), keyed_last=last)


def templates_for(lore: Lore, persona: Persona, scene: Scene) -> Templates:
    async def run(blocks: list[Block], changed: dict[str, Any]) -> None:
        first = situate(lore, persona, scene, [], lore.books_of(scene.chat, persona))
        early, late = (
            replace(macros, variables=scene.variables, changed=changed)
            for macros in (first.macros, first.late_macros)
        )
        situation = replace(first, macros=early, late_macros=late)
        renderer, problems = Renderer(situation, lore.javascript, lore.tables), list[str]()
        for block in blocks:
            if "<%" in block.text:
                block.fixed, block.varies = False, True
            block.text = (await _run(renderer, block.label, block.text, problems)).strip()
        _report(lore, persona, scene, "templates", problems)

    return Templates(shield, run)


async def open_story(lore: Lore, persona: Persona, scene: Scene, greeting: str) -> str:
    """The greeting's words. What it sets is saved, and is in `scene.variables`."""
    situation = situate(lore, persona, scene, [], lore.books_of(scene.chat, persona))
    macros, problems = situation.macros, list[str]()
    source = replace(macros, guard=shield).expand(greeting)
    text = await _run(Renderer(situation, lore.javascript, lore.tables), "开场白", source, problems)
    now = {**macros.variables, **macros.changed}
    if seeds := SEED.findall(text):
        try:
            seed = {k: v for one in seeds for k, v in read_object(one, "<initvar>").items()}
            now |= seed if STATS in seed else {STATS: seed}
        except UserError as error:
            problems.append(f"开场白里，{error}")
    text, blocks = split_blocks(SEED.sub("", text))
    for block in blocks:
        now, refused = apply_block(now, block)
        problems += (f"开场白里，{why}" for why in refused)
    changed = {name: now[name] for name in now if macros.variables.get(name, ...) != now[name]}
    for name in oversize(macros.variables, changed):
        problems.append(f"变量 {name[:20]} 太大，没有保存")
        del changed[name]
    if changed:
        await lore.values(scene.chat, VARIABLES).update(changed)
    scene.variables.update({**macros.variables, **changed})
    _report(lore, persona, scene, "greeting", problems)
    return text


async def _run(renderer: Renderer, label: str, source: str, problems: list[str]) -> str:
    """A template that fails gives its text without its code, since a card cannot be left out."""
    try:
        return await renderer.run(source)
    except UserError as error:
        problems.append(f"「{label}」的模板出错，只用了其中的文字：{unshield(str(error))}")
        return unshield(CODE.sub("", source))


def _report(lore: Lore, persona: Persona, scene: Scene, part: str, problems: list[str]) -> None:
    """The alert lasts until the text works, or the chat's card or preset is another."""
    key, chat = f"lore:{scene.chat.key}:{part}", scene.chat

    def lasts() -> bool:
        now = lore.personas.of(chat, lore.config.settings.of(chat))
        return now.card is persona.card and now.preset is persona.preset

    if problems:
        text = f"角色卡“{persona.card_name}”或它用的预设：{problems[0]}（在 {chat}）"
        lore.alerts.report(key, text, lasts=lasts)
    else:
        lore.alerts.clear(key)
