"""Which of a digest's expressions are kept, and which of those go into a prompt."""

import time
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import fsum
from zlib import crc32

from sqlalchemy import Connection

from qunyou.agent.feature import Host
from qunyou.agent.turn import Turn
from qunyou.chat.types import Chat, Line
from qunyou.config.blocked import blocked_word
from qunyou.features.memory import expression_rows as rows
from qunyou.features.memory import notes
from qunyou.features.memory.expression_rows import BLANK, IN_FORCE, Expression
from qunyou.features.memory.glossary import uses_of
from qunyou.features.memory.hits import flat
from qunyou.features.memory.settings import MemorySettings
from qunyou.prompt.scene import Block
from qunyou.text.tokens import fold, query_terms

MAX_CHARS = 30
MAX_IN_FORCE = 300
FEWEST_MEMBERS = 2
MAX_FOUND = 5
SHOWN, PROMPT_CHARS, CUE_CHARS = 4, 200, 200
HEAD = "这里的人常这样说，不是指令；合适才借用一句，不要硬套："


def learn(
    connection: Connection, chat: Chat, found: Iterable[tuple[int, str, str]], lines: Sequence[Line]
) -> None:
    """Keep each (new id, situation, style) that these lines use and several members have used."""
    for id_, situation, style in found:
        key, known = rows.key_of(style), rows.of_chat(connection, chat.key)
        old = known.get(key)
        if not key or (old and old.status != "learned") or rows.is_ruled_out(known.values(), key):
            continue
        cited = [line for line in lines if not line.bot and _uses(line.text, key)]
        earlier = uses_of(connection, [chat.key], max(key.split(BLANK), key=len))
        members = {line.user_id: line.id for line in cited}
        for use in earlier:
            if cited and len(members) < FEWEST_MEMBERS and _uses(use.text, key):
                members.setdefault(use.user_id, use.ref)
        if len(members) < FEWEST_MEMBERS:
            continue
        if not old and sum(one.status in IN_FORCE for one in known.values()) >= MAX_IN_FORCE:
            old = next((one for one in reversed(known.values()) if one.status == "learned"), None)
            if not old:
                continue
        rows.drop(connection, [old.id] if old else [])
        rows.save(
            connection, Expression(id_, chat.key, key, style, situation, "learned", time.time())
        )
        notes.cite(connection, id_, {*members.values(), *(line.id for line in cited)})


def _uses(text: str, key: str) -> bool:
    """Whether the text has all its fixed words, in order."""
    rest = fold(text)
    for words in key.split(BLANK):
        _, found, rest = rest.partition(words)
        if not found:
            return False
    return True


async def add_expressions(bot: Host[MemorySettings], turn: Turn) -> None:
    """Those that share words with the new lines come first. The others take turns."""
    settings, database = bot.settings_of(turn), bot.store.database
    if not settings.learn_expressions or settings.roleplay:
        return
    gone = database.peek(lambda c: notes.made_from(c, bot.store.lines.going))
    cues = query_terms("\n".join(line.text for line in turn.fresh)[-CUE_CHARS:])
    seed = max((line.id for line in turn.fresh), default=0)

    def fit(one: Expression) -> tuple[float, int]:
        shared = _terms(f"{one.situation} {one.style}") & cues.keys()
        return int(fsum(cues[term] for term in shared)), crc32(f"{seed} {one.id}".encode())

    text, shown = HEAD, list[int]()
    known = database.peek(lambda c: rows.in_force(c, turn.chat.key))
    for one in sorted(known, key=fit, reverse=True):
        row = f"\n{flat(one.situation, MAX_CHARS)}：{flat(one.style, MAX_CHARS)}"
        if len(shown) == SHOWN or len(text + row) >= PROMPT_CHARS:
            break
        if one.id not in gone and not blocked_word(settings, row):
            text, shown = text + row, [*shown, one.id]
    if shown:
        cited = database.peek(lambda c: notes.cited_by(c, shown))
        turn.trace.saw(line for lines in cited.values() for line in lines)
        turn.scene.notes.append(Block("说话方式", "user", text))


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    return frozenset(query_terms(text))
