"""Names that a file can have on every system."""

import re
import unicodedata

from qunyou.chat.types import UserError

MAX_NAME = 64
FORBIDDEN = '\\/:*?"<>|'
RESERVED = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.I)
MAX_STEM = 60
DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.I)
"""Narrower than `RESERVED`, and it stays so: stored files were named by it."""


def check_name(name: str, what: str = "名称", limit: int = MAX_NAME) -> None:
    """Refuse what cannot be a file's name on every system."""
    unprintable = any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in name)
    rules = (
        (not name.strip(), "不能为空"),
        (name != name.strip(), "首尾不能有空格"),
        (any(c in FORBIDDEN for c in name), f"不能含 {' '.join(FORBIDDEN)}"),
        (unprintable, "不能含换行等控制字符"),
        (name.startswith("."), "不能以 . 开头"),
        (name.endswith("."), "不能以 . 结尾"),
        (len(name) > limit, f"最多 {limit} 个字符"),
        (RESERVED.fullmatch(name), "是 Windows 的保留名，请换一个"),
    )
    for broken, rule in rules:
        if broken:
            raise UserError(f"{what}{rule}")


def stem(name: str, limit: int, also: str) -> str:
    """With `_` for what a file's name cannot hold, and for the character class `also`."""
    return re.sub(rf"[{re.escape(FORBIDDEN)}\x00-\x1f{also}]", "_", name)[:limit].strip(" .")


def safe_name(name: str) -> str:
    """A name that is a file's stem on every system."""
    if not (plain := stem(name, MAX_STEM, r"\ud800-\udfff")):
        raise UserError("名称不能为空")
    return DEVICE.sub(r"\1_", plain)
