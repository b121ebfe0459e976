"""What rides at the end of a prompt, so that most questions about the past need no lookup.

It is read on the event loop, so each query here touches few rows.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import islice

from sqlalchemy import Connection

from qunyou.chat.line import Line
from qunyou.config.blocked import blocked_word
from qunyou.features.memory import ranking
from qunyou.features.memory.hits import people_of, showable
from qunyou.features.memory.matching import Matcher, Within
from qunyou.features.memory.people import People
from qunyou.features.memory.query import Hit, Recalled, reach
from qunyou.features.memory.question import RECALLING, Question
from qunyou.features.memory.rows import index, notes
from qunyou.features.memory.rows.index import Entry
from qunyou.features.memory.rows.notes import Note
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.wording import CAUTION, describe, describe_fact, label
from qunyou.text.ranking import rarity

PROFILE_FACTS, FACT_CHARS = 5, 40
HITS, HIT_CHARS = 3, 80
QUESTION_CHARS, TERMS, DEPTH, POOL = 120, 8, 40, 6
STRONG, STRONG_WHEN_RECALLING = 0.9, 0.3
"""How much of the question a hit must have, counted in words that hardly any other line has."""
COVERED = 0.4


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
    hits = [Hit(item) for item in islice(showable(connection, settings, strong), HITS)]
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
    shelves = index.shelves_of(connection, chats)
    matcher = Matcher(connection, shelves, known, DEPTH)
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
