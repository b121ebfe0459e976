"""What the process environment and `.env` say."""

import io
import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from qunyou.chat.types import UserError
from qunyou.config.files import read_optional


def read_variables(file: Path = Path(".env")) -> dict[str, str]:
    """The file's variables under upper-case names, with the process's own over them."""
    text = read_optional(file).replace("\u200b", "")
    text = re.sub(r"(?m)^\s*\w+\s*[=＝]", lambda name: unicodedata.normalize("NFKC", name[0]), text)
    text = re.sub(r"(?m)^(\s*\w+ *= *)[“‘](.*)[”’] *$", r"\1\2", text)
    for entry in parse_stream(io.StringIO(text)):
        if entry.error or (entry.key and (entry.value is None or re.search("[:：]", entry.key))):
            blank = re.match(r"\s*", entry.original.string)
            line = entry.original.line + (blank[0].count("\n") if blank else 0)
            raise UserError(f"{file.name} 第 {line} 行看不懂，每行应该写成 名字=值，引号要成对")
    written = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {key.upper(): value for key, value in {**written, **os.environ}.items() if value}


def split_list(value: str) -> tuple[str, ...]:
    """The items of a JSON list, or of one typed with any quotes and commas."""
    items = re.split(r"[,，、;；]", value.strip().strip("[]【】［］{}"))
    return tuple(word for item in items if (word := item.strip().strip("\"'“”‘’").strip()))


@dataclass(frozen=True)
class Environment:
    owners: tuple[str, ...] = ()
    nicknames: tuple[str, ...] = ()
    base_url: str = ""
    model: str = ""
    api_key: str = field(default="", repr=False)
    onebot_token: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @classmethod
    def of(cls, variables: Mapping[str, str]) -> Self:
        def value(name: str) -> str:
            return variables.get(name, "").strip().removeprefix("“").removesuffix("”")

        owners = split_list(unicodedata.normalize("NFKC", value("SUPERUSERS")))
        return cls(
            owners=tuple(part for owner in owners for part in owner.split()),
            nicknames=split_list(value("NICKNAME")),
            base_url=value("QUNYOU_BASE_URL"),
            model=value("QUNYOU_MODEL"),
            api_key=value("QUNYOU_API_KEY"),
            onebot_token=value("ONEBOT_V11_ACCESS_TOKEN") or value("ONEBOT_ACCESS_TOKEN"),
            password=value("QUNYOU_PASSWORD"),
        )


def is_on(value: str) -> bool:
    return value.strip().lower() in ("1", "true", "yes", "on", "是")
