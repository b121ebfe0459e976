"""The lines of one digest, as the model reads them, and what its answer says of them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

from qunyou.chat.types import Line, UserError
from qunyou.features.memory import expression_learning
from qunyou.features.memory.glossary import Slang
from qunyou.features.memory.hits import flat, label
from qunyou.features.memory.notes import NOTE_CHARS, TOPIC_CHARS, Note
from qunyou.features.memory.query import People
from qunyou.text.tokens import fold, holds

LINE_CHARS, BOT_CHARS = 300, 40
MAX_FINDINGS = 30
PAUSE_SECONDS = 1800


class Batch:
    """Who said what is taken from the lines, never from the model."""

    def __init__(self, lines: Sequence[Line], people: People) -> None:
        self.lines, self.people = lines, people
        self.labels: dict[str, str] = {}
        for line in lines:
            if not line.bot and line.user_id not in self.labels:
                name = label(people.name(line.user_id))
                taken = name in (*self.labels.values(), "机器人")
                self.labels[line.user_id] = f"{name}({len(self.labels) + 1})" if taken else name

    def part(self, lines: Sequence[Line]) -> "Batch":
        return Batch(lines, self.people)

    def concerned(self) -> set[str]:
        """Those who speak or are named."""
        named = self.people.named_in("\n".join(line.text[:LINE_CHARS] for line in self.lines))
        return set(self.labels).union(*named.values())

    def transcript(self, zone: tzinfo) -> str:
        places = {line.id: place for place, line in enumerate(self.lines, 1)}
        rows, last = [], 0.0
        for place, line in enumerate(self.lines, 1):
            if line.time - last > PAUSE_SECONDS:
                rows.append(f"[{datetime.fromtimestamp(line.time, zone):%Y-%m-%d %H:%M}]")
            last = line.time
            speaker = "机器人" if line.bot else self.labels[line.user_id]
            quoted = f"（回复{places[line.quote_id]}）" if line.quote_id in places else ""
            text = flat(line.text, BOT_CHARS if line.bot else LINE_CHARS)
            rows.append(f"{place} {speaker}{'（转发）' if _forwarded(line) else quoted}: {text}")
        return "\n".join(rows)

    def notes(self, answer: dict[str, Any], new_id: Callable[[], int]) -> Iterator[Note]:
        chat = self.lines[0].chat.key
        for item in items_in(answer, "episodes"):
            places, text = self._places(item), text_in(item, "text", NOTE_CHARS)
            if places and text:
                told = self.lines[min(places) : max(places) + 1]
                title, ids = text_in(item, "title", TOPIC_CHARS), tuple(line.id for line in told)
                yield Note(new_id(), chat, "episode", told[0].time, title, text, lines=ids)
        for item in items_in(answer, "facts"):
            cited = [self.lines[place] for place in self._places(item)]
            subject, text = self._who(text_in(item, "who", 60)), text_in(item, "text", NOTE_CHARS)
            if not (cited and subject and text) or cited[0].bot or _forwarded(cited[0]):
                continue
            topic, ids = fold(text_in(item, "topic", TOPIC_CHARS)), tuple(line.id for line in cited)
            time, speaker = cited[0].time, cited[0].user_id
            yield Note(new_id(), chat, "fact", time, topic, text, subject, speaker, lines=ids)

    def slang(self, answer: dict[str, Any]) -> Iterator[Slang]:
        for item in items_in(answer, "jargon"):
            word, meaning = text_in(item, "word", TOPIC_CHARS), text_in(item, "meaning", NOTE_CHARS)
            uses = [line.id for line in self.lines if word and holds(fold(line.text), fold(word))]
            if uses and meaning:
                cited = (self.lines[place].id for place in self._places(item))
                yield Slang(word, meaning, (*uses, *cited))

    def _places(self, item: dict[str, Any]) -> list[int]:
        numbers = re.findall(r"\d{1,6}", str(item.get("lines", "")))
        return [int(number) - 1 for number in numbers if 0 < int(number) <= len(self.lines)]

    def _who(self, name: str) -> str:
        if found := [user for user, known in self.labels.items() if fold(known) == fold(name)]:
            return found[0]
        with suppress(UserError):
            return self.people.resolve(name)
        return ""


def expressions_in(answer: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """(situation, style). A style that is too long is a sentence, not a way of speaking."""
    most = expression_learning.MAX_CHARS
    for item in items_in(answer, "expressions")[: expression_learning.MAX_FOUND]:
        situation, style = text_in(item, "situation", most), text_in(item, "style", most + 1)
        if situation and 0 < len(style) <= most:
            yield situation, style


def _forwarded(line: Line) -> bool:
    return any(media.kind == "forward" for media in line.media)


def items_in(answer: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = answer.get(key)
    items = items if isinstance(items, list) else [items]
    return [item for item in items if isinstance(item, dict)][:MAX_FINDINGS]


def text_in(item: dict[str, Any], key: str, limit: int) -> str:
    value = item.get(key)
    text = " ".join(str(value).split()) if isinstance(value, str | int) else ""
    return text[:limit].encode(errors="replace").decode()
