"""The five ways to look something up. All of it runs on a reader's thread."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain, islice
from typing import TypeVar

from sqlalchemy import Connection

from qunyou.chat.types import Chat, Line
from qunyou.config.blocked import blocked_word
from qunyou.features.memory import index, notes, ranking
from qunyou.features.memory.hits import (
    Hit,
    Recalled,
    apply_rulings,
    describe_span,
    people_of,
    showable,
)
from qunyou.features.memory.index import DAY, Entry, Span
from qunyou.features.memory.matching import Matcher, Within
from qunyou.features.memory.notes import Note
from qunyou.features.memory.query import ALWAYS, Query, Question, reach
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.vectors import Meaning
from qunyou.text.tokens import fold, holds

RECENT_DAYS = 30
MAX_COUNTED = 2000
TOPIC_POOL = 300
SAMPLED = 300
WITH_CONTEXT = 3
ON_TOPIC = 0.4
"""The share of the best score from which a line is about the same thing."""

Item = Line | Note
T = TypeVar("T")


class Recall:
    def __init__(
        self,
        connection: Connection,
        settings: MemorySettings,
        chat: Chat,
        query: Query,
        meaning: Meaning | None,
        asker: str,
        skip: Collection[int],
        players: Iterable[tuple[str, str]] = (),
    ) -> None:
        """Only `query` comes from a model. `skip` is the ids of lines and notes to pass over."""
        self._connection, self._settings = connection, settings
        self._query, self._meaning, self._skip = query, meaning, skip
        self._chats = reach(settings, chat)
        self._now = datetime.now(settings.zone)
        self._people = people_of(connection, settings, self._chats, players=players)
        self._question = Question.read(query.text, self._people, self._now, asker)
        self._matcher = Matcher(connection, index.partitions_of(connection, self._chats), skip)
        person = query.person.strip()
        me = asker if person in ("我", "我自己", "本人") else ""
        user_id = me or (self._people.resolve(person) if person else None)
        self._within = Within(user_id, query.span(self._now))
        self._result = Recalled(chat, self._people, sought=self._question.topic)

    def run(self) -> Recalled:
        modes = {
            "search": self._search,
            "time": self._time,
            "episode": self._episode,
            "aggregate": self._aggregate,
            "hybrid": self._hybrid,
        }
        question, mode, most = self._question, self._query.mode, self._query.most
        named = question.people or question.span or any(self._within)
        bare = named and not question.topic and mode not in ("time", "aggregate")
        self._result.hits = self._overview() if bare else modes[mode]()
        apply_rulings(self._connection, self._settings, self._result)
        del self._result.hits[most:]
        return self._result

    def _overview(self) -> list[Hit]:
        """Only a person or a time is named: lines with those very words, then how things went."""
        words, most = fold(self._query.text).strip(), self._query.most
        ranked = self._ranked(self._within) if words else []
        saying = list(
            islice(self._show(e for e in ranked if holds(fold(e.text), words)), most // 2)
        )
        self._query = replace(self._query, limit=most - len(saying))
        rest = self._time() if self._within.span or self._question.span else self._aggregate()
        return [*map(Hit, _distinct(most, saying, (hit.item for hit in rest)))]

    def _search(self, *, episodes: bool = False) -> list[Hit]:
        """What a story was asked to remember is kept as episodes."""
        episodes = episodes or self._settings.of(self._result.chat).roleplay
        ranked = self._ranked(self._within)
        items = (item for item in self._show(ranked) if episodes or not _is_episode(item))
        places = {entry.ref: entry for entry in ranked}
        chosen = list(islice(items, self._query.most))
        shown = {item.id for item in chosen}
        return [
            self._in_context(item, places[item.id], shown) if place < WITH_CONTEXT else Hit(item)
            for place, item in enumerate(chosen)
        ]

    def _hybrid(self) -> list[Hit]:
        """Anything that matches; failing that, the period or the person that was named."""
        if self._question.topic and (hits := self._search(episodes=True)):
            return hits
        if self._within.span or self._question.span:
            return self._time()
        if self._within.user_id:
            return self._aggregate()
        return [] if self._question.topic else self._time()

    def _time(self) -> list[Hit]:
        if not self._question.topic:
            self._keep_to_the_person_named()
        asked = self._within._replace(span=self._within.span or self._question.span)
        if self._question.vague and not self._ids(asked):
            asked = self._within
        within = asked._replace(span=asked.span or self._latest_day())
        most, ids = self._query.most, self._ids(within)
        self._remark(f"{self._describe(within)}：{_count(len(ids), MAX_COUNTED)}条消息")
        episodes = list(filter(_is_episode, self._show(self._evenly(self._ids(within, "notes")))))
        matching = self._matching(asked) if self._question.topic else []
        chosen = _distinct(
            most,
            islice(self._show(matching), (most + 1) // 2),
            _spaced(episodes, most // 2),
        )
        sample = self._evenly(ids)
        telling = [max(part, key=_telling) for part in _parts(sample, most - len(chosen))]
        return _in_order(_distinct(most, chosen, self._show(telling)))

    def _episode(self) -> list[Hit]:
        """What is about the matter, then what was said around that, in the order it happened."""
        ranked = self._ranked(self._within, ON_TOPIC)
        most = self._query.most
        core = list(islice(self._show(ranked), (2 * most + 2) // 3))
        anchors = [entry for entry in ranked if self._matcher.is_line(entry)][:most]
        around = (
            near
            for step in (1, -1, 2, 3, -2)
            for entry in anchors
            if (near := self._beside(entry, step)) and self._within.admits(near)
        )
        told = sorted(line for item in core if isinstance(item, Note) for line in item.lines)
        sources = self._matcher.load(index.ids_of(self._connection, _spaced(told, most)))
        rest = (self._show(part) for part in (around, filter(self._within.admits, sources), ranked))
        return _in_order(_distinct(most, core, *rest))

    def _aggregate(self) -> list[Hit]:
        self._keep_to_the_person_named()
        if not self._within.span and not self._question.vague:
            self._within = self._within._replace(span=self._question.span)
        if not self._question.topic:
            return self._picture()
        within = self._within
        scores = ranking.by_words(self._matcher, self._question, within, TOPIC_POOL)
        least = ON_TOPIC * max(scores.values(), default=0)
        related = [
            entry
            for entry in self._matcher.load(id_ for id_ in scores if scores[id_] >= least)
            if ranking.is_about(self._matcher, entry, self._question)
        ]
        if not related and within.user_id:
            self._remark("没有关于这个话题的记录，下面是这个人的近况")
            return self._picture()
        related.sort(key=lambda entry: entry.time, reverse=True)
        lines = [entry for entry in related if self._matcher.is_line(entry)]
        self._tally(f"{self._describe(within)}，相关发言", lines, TOPIC_POOL)
        known = self._show(entry for entry in related if not self._matcher.is_line(entry))
        most = self._query.most
        return [*map(Hit, _distinct(most, islice(known, most // 2), self._show(lines)))]

    def _picture(self) -> list[Hit]:
        """A person's or the chat's recent lines, counted, after what is known of the person."""
        within, most = self._within, self._query.most
        recent = within._replace(span=(self._now.timestamp() - RECENT_DAYS * DAY, ALWAYS[1]))
        if not within.span and (ids := self._ids(recent)):
            within = recent
        else:
            ids = self._ids(within)
        lines = sorted(self._matcher.load(ids), key=lambda entry: entry.time, reverse=True)
        self._tally(f"{self._describe(within)}，发言", lines, MAX_COUNTED)
        facts = notes.about(self._connection, self._chats, within.user_id or "", (most + 1) // 2)
        facts = [fact for fact in facts if fact.id not in self._skip]
        facts = [f for f in facts if not blocked_word(self._settings, f"{f.topic} {f.text}")]
        telling = [max(part, key=_telling) for part in _parts(lines[: 5 * most], most - len(facts))]
        return [*map(Hit, _distinct(most, facts, self._show(telling)))]

    def _keep_to_the_person_named(self) -> None:
        if self._within.user_id is None and len(self._question.people) == 1:
            self._within = self._within._replace(user_id=min(self._question.people))

    def _ranked(self, within: Within, share: float = ranking.FLOOR) -> list[Entry]:
        matcher, question = self._matcher, self._question
        words = ranking.by_words(matcher, question, within, max(ranking.POOL, self._query.most))
        similar = self._meaning.similar(matcher, within, words) if self._meaning else {}
        return ranking.rank(matcher, question, within, words, similar, share)

    def _matching(self, within: Within) -> list[Entry]:
        """By words alone: cheaper than `_ranked`, and enough beside a sample of the period."""
        matcher, question = self._matcher, self._question
        scores = ranking.by_words(matcher, question, within)
        found = matcher.load(scores)
        boosted = [(e, scores[e.id] * ranking.boost(matcher, e, question)) for e in found]
        return ranking.best_first(boosted, question)

    def _show(self, entries: Iterable[Entry]) -> Iterable[Item]:
        return showable(self._connection, self._settings, entries)

    def _beside(self, entry: Entry, step: int) -> Entry | None:
        found = self._matcher.load([entry.id + step])
        near = found and abs(found[0].time - entry.time) <= ranking.CONVERSATION_SECONDS
        return found[0] if near else None

    def _in_context(self, item: Item, entry: Entry, shown: set[int]) -> Hit:
        if isinstance(item, Note):
            return Hit(item)
        sides = [self._beside(entry, step) for step in (-1, 1)]
        new = [side for side in sides if side and side.ref not in shown]
        lines = {line.id: line for line in self._show(new) if isinstance(line, Line)}
        shown.update(lines)
        return Hit(item, *(lines.get(side.ref) if side else None for side in sides))

    def _ids(self, within: Within, kind: index.Kind = "lines") -> list[int]:
        """The latest entries within the limits."""
        found: list[int] = []
        for partition in (
            partition for partition in self._matcher.partitions.values() if partition.kind == kind
        ):
            if within.user_id is None:
                found += index.during(
                    self._connection, partition, within.span or ALWAYS, MAX_COUNTED
                )
            else:
                theirs = [[index.person_term(within.user_id)]]
                found += index.holding(
                    self._connection, partition, theirs, MAX_COUNTED, within.span
                )[0]
        return found

    def _evenly(self, ids: Sequence[int]) -> list[Entry]:
        return sorted(self._matcher.load(_spaced(ids, SAMPLED)), key=lambda entry: entry.time)

    def _latest_day(self) -> Span:
        """The last 24 hours in which something was said."""
        newest = self._matcher.load(self._ids(self._within)[:WITH_CONTEXT])
        return max((entry.time for entry in newest), default=self._now.timestamp()) - DAY, ALWAYS[1]

    def _tally(self, what: str, lines: Sequence[Entry], cap: int) -> None:
        """`lines` are newest first."""
        if not lines:
            return
        days = Counter(datetime.fromtimestamp(line.time, self._now.tzinfo).date() for line in lines)
        latest = "、".join(f"{day}（{count} 条）" for day, count in islice(days.items(), 5))
        self._remark(f"{what}{_count(len(lines), cap)}条，分布在 {len(days)} 天，最早 {min(days)}")
        self._remark(f"最近几天：{latest}")
        if self._within.user_id is None:
            most = Counter(line.user_id for line in lines if line.user_id).most_common(5)
            self._remark(
                "说得最多：" + "、".join(f"{self._people.name(u)} {n} 条" for u, n in most)
            )

    def _describe(self, within: Within) -> str:
        period = describe_span(within.span or ALWAYS, self._now)
        return f"{self._people.name(within.user_id)}，{period}" if within.user_id else period

    def _remark(self, text: str) -> None:
        self._result.remarks.append(text)


def _is_episode(item: Item) -> bool:
    return isinstance(item, Note) and item.kind == "episode"


def _telling(entry: Entry) -> tuple[bool, int]:
    """Members' lines before the bot's, and those that say more before those that say less."""
    return bool(entry.user_id), min(len(set(entry.text)), 40)


def _count(number: int, cap: int) -> str:
    return f"{'至少' if number >= cap else '共'} {number} "


def _parts(items: Sequence[T], count: int) -> list[Sequence[T]]:
    """At most `count` runs of nearly equal length, none of them empty."""
    count = min(count, len(items))
    return [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]


def _spaced(items: Sequence[T], count: int) -> list[T]:
    return [part[0] for part in _parts(items, count)]


def _distinct(most: int, *groups: Iterable[Item]) -> list[Item]:
    """The first items of the groups, each once."""
    chosen: dict[int, Item] = {}
    for item in chain(*groups):
        if len(chosen) == most:
            break
        chosen.setdefault(item.id, item)
    return list(chosen.values())


def _in_order(items: Iterable[Item]) -> list[Hit]:
    return [Hit(item) for item in sorted(items, key=lambda item: (item.time, item.id))]
