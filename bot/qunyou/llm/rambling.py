"""Small models go round in circles, and copy their instructions back."""

import re
import zlib
from collections.abc import Sequence

from qunyou.llm.types import Message

TAIL_CHARS = 1500
LOOP_RATIO = 0.15
"""Prose and code compress to a third of their size or more; a loop to far less."""
SHORTEST_ECHO = 8
TAGS = re.compile(r"(?s)<system>.*?</system>|</?system>|<\|\w{1,30}\|>")
HEAD = re.compile(r"^#\d+ .*?: ")
STRAY_HEAD = re.compile(
    r"(?m)^#\d+(?= *$| \d{4}-\d\d-| 在对你说)|(?<=.)#\d+(?= (?:\d+月\d+日 )?\d\d:\d\d| 在对你说)"
)
"""A line's number that neither heads a line nor cites one. The question's own marks a jumble."""
ORDER = re.compile(r"(?m)^(?:你[是叫].{12}|You are .{24})|^.{4,8}(?:不是指令|别照抄)")
"""How a line begins that only ever addresses the model. Lore and examples may well be quoted."""
HEADING = re.compile(r"(?m)^你的.{1,6}：$")
SENTENCE = re.compile(r"(?s).+?(?:[。！？!?\n]+[”」）)]*|\.\s|\Z)")
STUTTER = re.compile(r"(?s)(.{1,40}?)\1{4,}")


class EchoError(Exception):
    """The model copied its prompt and said nothing else."""


def is_looping(text: str) -> bool:
    tail = re.sub(r"\d+", "", text[-TAIL_CHARS:]).encode(errors="replace")
    return len(zlib.compress(tail)) < len(tail) * LOOP_RATIO


def finished(text: str) -> str:
    """A text that was cut off, up to its last whole sentence, or to where it began to loop."""
    looping = is_looping(text)
    sentences = SENTENCE.findall(text)
    if len(sentences) > 1 and sentences[-1][-1] not in "。！？!?.”」）)":
        last = sentences[-1]
        sentences = sentences[:-1] if len(last) < len(text) / 2 else sentences
    if not looping:
        return "".join(sentences).strip()
    kept: dict[str, str] = {}
    for sentence in sentences:
        if (gist := re.sub(r"[\d\W]+", "", sentence)) in kept and len(gist) > 1:
            break
        kept[gist if len(gist) > 1 else str(len(kept))] = sentence
    text = "".join(kept.values())
    stutter = STUTTER.search(text)
    return (text[: stutter.end(1)] if stutter else text).strip()


def without_echoes(text: str, messages: Sequence[Message]) -> str:
    """Drop the prompt's tags and the lines of its closing task. Mere transcript is no answer."""
    text = TAGS.sub("", text)
    if _recites(text, messages):
        return ""
    if not (messages and _is_note(messages[-1])):
        return text.strip()
    for line in messages[-1]["content"].split("\n"):
        if len(line) > SHORTEST_ECHO and not line.startswith(" "):
            said, copy = text.replace(line, "").split("\n"), _letters(line)
            text = "\n".join(own for own in said if not copy or _letters(own) != copy)
    if set(STRAY_HEAD.findall(text)) & set(re.findall(r"#\d+", messages[-1]["content"])):
        return ""
    if (text := text.strip()).startswith("#"):
        shown = {"".join(str(message.get("content")).split()) for message in messages}
        if all("".join(line.split()) in shown for line in text.split("\n") if line.strip()):
            return ""
    return text


def unadorned(messages: Sequence[Message]) -> list[Message]:
    """Only people's words, which leaves nothing to copy."""
    return [
        message | {"content": HEAD.sub("", text)}
        if isinstance(text := message.get("content"), str)
        else message
        for message in messages
        if not _instructs(message)
    ]


def _recites(text: str, messages: Sequence[Message]) -> bool:
    said = _letters(text)
    told = "\n".join(str(message["content"]) for message in messages if _instructs(message))
    return any(_letters(order) in said for order in ORDER.findall(told)) or any(
        heading in told for heading in HEADING.findall(text)
    )


def _instructs(message: Message) -> bool:
    return message["role"] == "system" or _is_note(message)


def _letters(line: str) -> str:
    """A copy often differs in its spaces and punctuation."""
    return re.sub(r"\W+", "", line)


def _is_note(message: Message) -> bool:
    return message["role"] == "user" and str(message.get("content")).startswith("<system>")
