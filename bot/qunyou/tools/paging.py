"""Long text, a part at a time."""

from qunyou.chat.types import UserError

PAGE_CHARS = 10_000


def page(text: str, start: int = 0, size: int = PAGE_CHARS) -> str:
    if start < 0 or (start and start >= len(text)):
        raise UserError(f"start 超出了范围：全文共 {len(text)} 字")
    if (end := start + size) >= len(text):
        return text[start:] or "（没有内容）"
    return f"{text[start:end]}\n（未完，全文共 {len(text)} 字，用 start={end} 接着读）"
