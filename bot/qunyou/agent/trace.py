"""A run's events, as they happen."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Unpack

from qunyou.chat.types import Line
from qunyou.llm.types import Answer
from qunyou.prompt.scene import Block
from qunyou.store.runs import Details, Event, EventKind, Piece, Run

MAX_TEXT_CHARS = 8000

Watcher = Callable[[Run, Event], None]


class Trace:
    def __init__(self, run: Run, watchers: Sequence[Watcher] = ()) -> None:
        self.run = run
        self.shown: set[int] = set()
        self._watchers = watchers

    def add(self, kind: EventKind, label: str, **details: Unpack[Details]) -> None:
        """`label` outlives forgetting, so chat and model text belong in `text`."""
        event: Event = {"at": round(time.time() - self.run.time, 3), "kind": kind, "label": label}
        event.update(details)  # type: ignore[typeddict-item]
        if len(event.get("text", "")) > MAX_TEXT_CHARS:
            event["text"] = event["text"][:MAX_TEXT_CHARS] + "…"
        self.run.events.append(event)
        for watcher in self._watchers:
            watcher(self.run, event)

    def saw(self, line_ids: Iterable[int]) -> None:
        """Name lines from outside the history, so that forgetting one blanks this trace too."""
        self.run.sources.update(line_ids)

    def shows(self, history: Sequence[Line]) -> None:
        """Forgetting finds a run by its lines' times, which miss some if the clock stepped back."""
        run = self.run
        run.since = min([run.time, *(line.time for line in history)])
        self.saw(line.id for line in history if line.time > time.time())

    def request(self, label: str, blocks: Iterable[Block]) -> None:
        pieces: list[Piece] = []
        for block in blocks:
            piece: Piece = {"label": block.label, "role": block.role}
            if block.line is None:
                pieces.append({**piece, "text": block.text, "fixed": block.fixed})
            elif pieces and "lines" in pieces[-1]:
                pieces[-1]["lines"].append(block.line)
            else:
                pieces.append({**piece, "lines": [block.line]})
        self.shown.update(line for piece in pieces for line in piece.get("lines", ()))
        self.add("request", label, pieces=pieces)

    def answer(self, answer: Answer) -> None:
        """Record a model's answer, and count its cost as this run's."""
        usage = answer.usage
        tokens = usage.input + usage.output
        self.run.tokens += tokens
        self.run.yuan += usage.yuan
        self.add(
            "answer",
            answer.model,
            text=answer.text,
            tokens=tokens,
            cached=usage.cached,
            yuan=usage.yuan,
        )
