"""The owner's stickers, and those that each group keeps sending."""

import asyncio
import hashlib
import random
import re
from collections import Counter

from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.config.blocked import blocked_word
from qunyou.config.current import Config
from qunyou.features.stickers.rows import Sticker, StickerRows
from qunyou.features.stickers.settings import StickerSettings
from qunyou.features.vision.describer import show
from qunyou.features.vision.pictures import Picture, read_picture
from qunyou.llm.models import Models
from qunyou.store.store import Store

MAX_BYTES = 5 * 2**20
MAX_PENDING = 50
MAX_TAGS = 6
MAX_TAG_CHARS = 12
MAX_OFFERED = 30


class Stickers:
    def __init__(self, config: Config[StickerSettings], store: Store, models: Models) -> None:
        self._config = config
        self._models = models
        self.rows = StickerRows(store.database)

    @property
    def can_see(self) -> bool:
        return self._models.has("image")

    def names(self, chat: Chat) -> list[str]:
        """The names to tell the model, the commonest first."""
        counts = Counter(name for s in self.rows.usable(chat) for name in s.tags.split()[:1])
        return [name for name, _ in counts.most_common(MAX_OFFERED)]

    def choose(self, chat: Chat, word: str, *, loosely: bool = False) -> Sticker | None:
        """One of those named `word`, or else, `loosely`, of those with a tag like it."""

        def fits(tags: list[str]) -> bool:
            if loosely:
                return any(word in tag or (len(tag) > 1 and tag in word) for tag in tags)
            return tags[:1] == [word]

        word = word.casefold()
        fitting = [s for s in self.rows.usable(chat) if word and fits(s.tags.casefold().split())]
        return random.choice(fitting) if fitting else None

    async def upload(self, data: bytes, file_name: str) -> None:
        """Add to the library, tagged by the image model or else by the file's name."""
        picture = await _read(data)
        number = await self._add(data, picture, chat="", ref="", state="approved")
        if not number:
            limit = self._config.settings.sticker_storage_mb
            raise UserError(f"表情包空间（{limit} MB）已满，请删掉一些，或者在设置里调大")
        if not self._get(number).tags:
            words = await self._suggest(picture) or tidy_tags(file_name.rsplit(".", 1)[0])
            await self.rows.change(number, tags=words)

    async def collect(self, chat: Chat, ref: str, data: bytes) -> None:
        """Queue a group's sticker for the owner. No model sees it until it is approved."""
        await self._add(data, await _read(data), chat=chat.key, ref=ref, state="pending")

    async def approve(self, number: int, tags: str) -> None:
        """Put a sticker to use under `tags`, or under the image model's if there are none."""
        self._get(number)
        words = tidy_tags(tags) or await self._suggest(await _read(await self.rows.data(number)))
        if not words:
            cause = "看图模型没有给出标签" if self._models.has("image") else "没有配置看图模型"
            raise UserError(f"{cause}，请自己填写标签，比如：开心 好耶")
        await self.rows.change(number, state="approved", tags=words)

    async def remove(self, number: int) -> None:
        """A group's sticker leaves a mark, so that it is not collected again."""
        if self._get(number).chat:
            await self.rows.change(number, state="rejected", tags="", size=0, data=b"")
        else:
            await self.rows.delete(number)

    def _get(self, number: int) -> Sticker:
        if not (sticker := self.rows.get(number)) or sticker.state == "rejected":
            raise UserError("这个表情包已经不在了")
        return sticker

    async def _add(self, data: bytes, picture: Picture, **fields: str) -> int | None:
        digest, room = hashlib.sha256(data).hexdigest(), self._config.settings.sticker_storage_mb
        row = {"digest": digest, "tags": "", "mime": picture.mime, "size": len(data), "data": data}
        return await self.rows.add(row | fields, room * 2**20, MAX_PENDING)

    async def _suggest(self, picture: Picture) -> str:
        if not self._models.has("image"):
            return ""
        prompt = self._config.prompt("tag_sticker")
        try:
            answer = await show(self._models, picture, prompt, "表情包标签", None)
        except UserError:
            return ""
        return "" if blocked_word(self._config.settings, answer.text) else tidy_tags(answer.text)


def tidy_tags(text: str) -> str:
    """Bare words only, because they go into the prompt."""
    words = dict.fromkeys(word[:MAX_TAG_CHARS] for word in re.findall(r"[^\W_]+", text[:500]))
    return " ".join(list(words)[:MAX_TAGS])


async def _read(data: bytes) -> Picture:
    if len(data) > MAX_BYTES:
        raise UserError(f"图片太大，表情包最大 {MAX_BYTES // 2**20} MB")
    return await asyncio.to_thread(read_picture, data)
