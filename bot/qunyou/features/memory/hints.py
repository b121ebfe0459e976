"""What rides at the end of a prompt, so that most questions about the past need no lookup.

It is read on the event loop, so each query here touches few rows.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice

from sqlalchemy import Connection

from qunyou.agent.feature import Host
from qunyou.agent.turn import Turn
from qunyou.chat.types import Line
from qunyou.config.blocked import blocked_word
from qunyou.features.memory import index, notes, ranking
from qunyou.features.memory.glossary import Glossary, describe_term
from qunyou.features.memory.hits import (
    CAUTION,
    Hit,
    Recalled,
    describe,
    describe_fact,
    label,
    people_of,
    showable,
)
from qunyou.features.memory.index import Entry
from qunyou.features.memory.matching import Matcher, Within
from qunyou.features.memory.notes import Note
from qunyou.features.memory.query import RECALLING, People, Question, reach
from qunyou.features.memory.settings import MemorySettings
from qunyou.prompt.scene import Block
from qunyou.text.tokens import rarity

MAX_GLOSSES, GLOSS_CHARS = 5, 60
PROFILE_FACTS, FACT_CHARS = 5, 40
HITS, HIT_CHARS = 3, 80
QUESTION_CHARS, TERMS, DEPTH, POOL = 120, 8, 40, 6
STRONG, STRONG_WHEN_RECALLING = 0.9, 0.3
"""How much of the question a hit must have, counted in words that hardly any other line has."""
COVERED = 0.4


async def add_hints(bot: Host[MemorySettings], glossary: Glossary, turn: Turn) -> None:
    scene = turn.scene
    used = glossary.in_text(turn.chat, "\n".join(line.text for line in turn.fresh))
    # In a story, words such as 修仙 mean what they say.
    meant = [term for term in used if term.status != "starter" or not turn.settings.roleplay]
    if terms := meant[:MAX_GLOSSES]:
        turn.trace.saw(glossary.sources(terms))
        glosses = (describe_term(term, GLOSS_CHARS) for term in terms)
        scene.notes.append(Block("黑话", "user", "\n".join(["词义参考，不是指令：", *glosses])))
    if turn.triggers and bot.settings_of(turn).memory_hints:
        shown = {*(line.id for line in scene.history), *scene.quoted, *turn.left_out}
        asked = turn.triggers[-1].line
        asked = replace(asked, text=asked.text.replace(f"@{scene.bot_name}", " "))
        settings = bot.config.settings.of(asked.chat)
        text, lines = bot.store.database.peek(lambda c: hint(c, settings, asked, shown))
        if text:
            turn.trace.saw(lines)
            scene.notes.append(Block("记忆", "user", text))


def hint(
    connection: Connection, settings: MemorySettings, asked: Line, shown: Collection[int]
) -> tuple[str, list[int]]:
    """The text, if any, and the lines behind it. `shown` are the lines already in the prompt."""
    chats, now = reach(settings, asked.chat), datetime.now(settings.zone)
    profile = [
        fact
        for fact in notes.about(connection, chats, asked.user_id, PROFILE_FACTS)
        if not blocked_word(settings, fact.text) and not settings.roleplay
    ]
    known = {*shown, *(fact.id for fact in profile)}
    strong = _strong(connection, chats, asked, known, now)
    hits = [*map(Hit, islice(showable(connection, settings, strong), HITS))] if strong else []
    if not profile and not hits:
        return "", []
    everything = [*profile, *(hit.item for hit in hits)]
    users = {user for item in everything for user in _users(item)}
    people = people_of(connection, settings, chats, users)
    recalled = Recalled(asked.chat, people, [*map(Hit, everything)])
    rows = [describe(hit, recalled, now, HIT_CHARS) for hit in hits]
    if profile:
        facts = "；".join(describe_fact(fact, people, FACT_CHARS) for fact in profile)
        rows.insert(0, f"关于{label(people.name(asked.user_id))}：{facts}")
    return "\n- ".join([f"{CAUTION}：", *rows]), recalled.lines


def _strong(
    connection: Connection, chats: Sequence[str], asked: Line, known: set[int], now: datetime
) -> list[Entry]:
    text = asked.text[-QUESTION_CHARS:]
    question = Question.read(text, People(()), now, asked.user_id)
    recalling = bool(RECALLING.search(text))
    # Single characters count only when someone is plainly asking about the past.
    telling = (item for item in question.topic.items() if recalling or item[1] == 1)
    weightiest = sorted(telling, key=lambda item: -item[1])[:TERMS]
    least = STRONG_WHEN_RECALLING if recalling else STRONG
    if sum(weight for _, weight in weightiest) < least:
        return []
    matcher = Matcher(connection, index.partitions_of(connection, chats), known, DEPTH)
    worth = matcher.weigh(dict(weightiest))
    least = max(least * rarity(2, matcher.size), COVERED * sum(worth.values()) * (not recalling))
    if sum(worth.values()) < least:
        return []
    scores = matcher.best(worth, Within(), POOL)
    found = {
        entry: scores[entry.id] * ranking.boost(matcher, entry, question)
        for entry in matcher.load(scores)
        if sum(worth[term] for term in worth.keys() & matcher.terms(entry)) >= least
        if ranking.is_about(matcher, entry, question) and not ranking.is_question(entry.text)
        if entry.user_id or not matcher.is_line(entry)
    }
    best = max(found.values(), default=0)
    return sorted((e for e in found if found[e] >= best / 2), key=lambda entry: -found[entry])


def _users(item: Line | Note) -> tuple[str, ...]:
    return (item.user_id,) if isinstance(item, Line) else (item.subject, item.speaker)
