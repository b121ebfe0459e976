"""From what a plugin passes to `ctx.send`, or returns, to the parts of one message."""

from collections.abc import Awaitable, Callable, Iterator, Sequence

from qunyou.chat import outgoing
from qunyou.chat.outgoing import Mention, Part, Text
from qunyou.chat.types import Chat, UserError
from qunyou.tools.context import At, Image

MAX_PARTS = 200
MAX_CHARS = 15_000
MAX_IMAGE_MB = 10


def compose(chat: Chat, given: Sequence[object], name_of: Callable[[str], str]) -> list[Part]:
    """Text is never searched for anything, so only an `At` can become an @."""
    items = list(_flat(given))
    if len(items) > MAX_PARTS:
        raise UserError(f"一条消息最多 {MAX_PARTS} 段")
    parts: list[Part] = []
    for item in items:
        if isinstance(item, At):
            user_id = _member(chat, item)
            name = name_of(user_id)
            parts.append(Mention(user_id, name) if chat.is_group else Text(name))
        elif isinstance(item, Image):
            if not isinstance(item.data, bytes | bytearray) or not item.data:
                raise TypeError('Image 要的是图片文件的内容，如 Image(Path("a.png").read_bytes())')
            parts.append(outgoing.Image(bytes(item.data)))
        elif isinstance(item, Awaitable):
            raise TypeError("要发的内容还没有结果，是不是少写了 await")
        elif isinstance(item, bytes | bytearray):
            raise TypeError("字节不能直接发，图片要写成 Image(字节)")
        else:
            text = str(item).encode(errors="replace").decode()
            spaced = bool(parts) and isinstance(parts[-1], Mention)  # It brings its own space.
            parts += [Text(text)] if (text := text.removeprefix(" " * spaced)) else []
    if sum(len(p.data) for p in parts if isinstance(p, outgoing.Image)) > MAX_IMAGE_MB << 20:
        raise UserError(f"一条消息里的图片最多 {MAX_IMAGE_MB} MB")
    if len(outgoing.as_text(parts)) > MAX_CHARS:
        raise UserError(f"内容太长，一次最多 {MAX_CHARS} 字")
    return parts


def _flat(given: Sequence[object]) -> Iterator[object]:
    for item in given:
        if isinstance(item, list | tuple) and any(isinstance(one, At | Image) for one in item):
            yield from item
        elif item is not None:
            yield item


def _member(chat: Chat, at: At) -> str:
    """An id may come from a member's text, and `all` or 0 would call everyone."""
    user_id = str(at.id).strip()
    if chat.platform != "qq":
        return user_id
    if not (user_id.isascii() and user_id.isdecimal() and len(user_id) < 20 and int(user_id)):
        raise UserError("只能 @ 一个人的 QQ 号")
    return str(int(user_id))
