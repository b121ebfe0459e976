"""A skill as a file: its name, its front matter and its body."""

import json
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from qunyou.chat.types import UserError
from qunyou.config.files import decode, encode, parse_yaml
from qunyou.tools.plugin import Kind, Skill, first_line

MAX_BYTES = 2**20
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
ENTRY = re.compile(r"(?m)^([A-Za-z_][\w-]*): +(\S.*(?:\n+[ \t]+\S.*)*)")
PROSE = ("description", "when_to_use")
AS_BODY = "；整个文件都当成了正文"
YES = ("true", "1", "yes", "on", "是")


class Document(NamedTuple):
    meta: dict[Any, Any]
    body: str
    warning: str = ""

    def field(self, key: str) -> str:
        """A front-matter value as one line of text; "" if it is absent or not a plain value."""
        value = self.meta.get(key)
        plain = value is not None and not isinstance(value, list | dict | set)
        return " ".join(str(value).split()) if plain else ""


def parse(data: bytes, filename: str) -> Document:
    """With no closing `---`, or bad YAML, the whole file is the body."""
    if len(data) > MAX_BYTES:
        raise UserError(f"{filename} 太大，技能正文最多 1 MiB")
    text = decode(data, filename)
    if not (found := FRONT_MATTER.match(text)):
        meant = re.match(r"\s*[-—－]{3,}\s*\n[A-Za-z_]+ *[:：]", text)
        warning = f"{filename} 开头的设置要夹在两行半角的 --- 之间{AS_BODY}"
        return Document({}, text.strip(), warning if meant else "")
    header = re.sub(r"(?m)^([A-Za-z_]+) *[:：][ \t\u3000\xa0]*", r"\1: ", found[1])
    try:
        meta = _settings(header, filename) or {}
    except UserError as error:
        return Document({}, text.strip(), f"{error}{AS_BODY}")
    if not isinstance(meta, dict):
        return Document({}, text.strip())
    lowered = {key.lower() if isinstance(key, str) else key: value for key, value in meta.items()}
    return Document(lowered, text[found.end() :].strip())


def _settings(header: str, filename: str) -> Any:
    """Authors write prose after a key, with colons, quotes and brackets that YAML takes amiss."""

    def as_prose(entry: re.Match[str]) -> str:
        with suppress(UserError):
            (value,) = parse_yaml(entry[0], filename).values()
            if entry[1].lower() not in PROSE or not isinstance(value, list | dict):
                return entry[0]
        if entry[1].lower() not in PROSE and ": " not in entry[2]:
            return entry[0]
        text = json.dumps(" ".join(entry[2].split()), ensure_ascii=False)
        return f"{entry[1]}: {text}" + "\n" * entry[0].count("\n")

    return parse_yaml(f"\n{ENTRY.sub(as_prose, header)}", filename)


def render(meta: dict[Any, Any], description: str, body: str) -> bytes:
    """Other keys of `meta` are kept."""
    body = body.replace("\r\n", "\n").strip()
    if not body:
        raise UserError("正文不能为空")
    meta = meta | {"description": " ".join(description.split())}
    header = yaml.safe_dump(meta, allow_unicode=True, sort_keys=False, width=10_000)
    data = encode(f"---\n{header}---\n\n{body}\n", "replace")
    parse(data, "正文")
    return data


def to_skill(name: str, document: Document, kind: Kind, file: Path, *, packaged: bool) -> Skill:
    description = document.field("description")
    unread = FRONT_MATTER.match(document.body) if document.warning else None
    return Skill(
        name,
        document.body,
        description or first_line(document.body[unread.end() if unread else 0 :]),
        kind,
        file=file,
        packaged=packaged,
        described=bool(description),
        warning=document.warning,
        when_to_use=document.field("when_to_use"),
        priority=_integer(document.field("priority")),
        max_read_chars=max(_integer(document.field("max_read_chars")), 0) or None,
        wants_embedding=unicodedata.normalize("NFKC", document.field("embed")).lower() in YES,
    )


def _integer(text: str) -> int:
    return int(text) if re.fullmatch(r"-?\d{1,9}", text) else 0
