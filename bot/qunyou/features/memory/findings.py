"""A batch of lines as the digest's model reads it, and what may be believed of its answer."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from qunyou.chat.errors import UserError
from qunyou.chat.line import Line
from qunyou.features.memory.people import People
from qunyou.features.memory.rows.notes import Note
from qunyou.features.memory.wording import flat, label
from qunyou.text.tokens import fold, holds

LINE_CHARS, BOT_CHARS = 300, 40
NOTE_CHARS, TOPIC_CHARS = 300, 30
MAX_FINDINGS = 30
PAUSE_SECONDS = 1800


class Slang(NamedTuple):
    word: str
    meaning: str
    lines: tuple[int, ...]


class Batch:
    """Who said what is taken from the lines, never from the model."""

    def __init__(self, lines: Sequence[Line], people: People) -> None:
        self.lines, self._people = lines, people
        self.labels: dict[str, str] = {}
        for line in lines:
            if not line.bot and line.user_id not in self.labels:
                name = label(people.name(line.user_id))
                taken = name in (*self.labels.values(), "机器人")
                self.labels[line.user_id] = f"{name}({len(self.labels) + 1})" if taken else name

    def part(self, lines: Sequence[Line]) -> "Batch":
        return Batch(lines, self._people)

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
        for item in _items(answer, "episodes"):
            places, text = self._places(item), _text(item, "text", NOTE_CHARS)
            if places and text:
                told = self.lines[min(places) : max(places) + 1]
                title, ids = _text(item, "title", TOPIC_CHARS), tuple(line.id for line in told)
                yield Note(new_id(), chat, "episode", told[0].time, title, text, lines=ids)
        for item in _items(answer, "facts"):
            cited = [self.lines[place] for place in self._places(item)]
            subject, text = self._who(_text(item, "who", 60)), _text(item, "text", NOTE_CHARS)
            if not (cited and subject and text) or cited[0].bot or _forwarded(cited[0]):
                continue
            topic, ids = fold(_text(item, "topic", TOPIC_CHARS)), tuple(line.id for line in cited)
            time, speaker = cited[0].time, cited[0].user_id
            yield Note(new_id(), chat, "fact", time, topic, text, subject, speaker, lines=ids)

    def slang(self, answer: dict[str, Any]) -> Iterator[Slang]:
        for item in _items(answer, "jargon"):
            word, meaning = _text(item, "word", TOPIC_CHARS), _text(item, "meaning", NOTE_CHARS)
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
            return self._people.resolve(name)
        return ""


def _forwarded(line: Line) -> bool:
    return any(media.kind == "forward" for media in line.media)


def _items(answer: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = answer.get(key)
    items = items if isinstance(items, list) else [items]
    return [item for item in items if isinstance(item, dict)][:MAX_FINDINGS]


def _text(item: dict[str, Any], key: str, limit: int) -> str:
    value = item.get(key)
    text = " ".join(str(value).split()) if isinstance(value, str | int) else ""
    return text[:limit].encode(errors="replace").decode()
