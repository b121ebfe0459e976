"""The owner's stickers, and those that each group keeps sending."""

import asyncio
import hashlib
import logging
import random
import re
from collections import Counter
from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import Connection

from qunyou.agent.belongings import StickerFile
from qunyou.agent.feature import Host
from qunyou.agent.importing import Report, Upload
from qunyou.agent.trash import Copy
from qunyou.agent.turn import Turn
from qunyou.chat.types import Chat, Line, Media, UserError
from qunyou.config.blocked import blocked_word
from qunyou.config.section import Section
from qunyou.config.settings import Settings
from qunyou.features.stickers.rows import Sticker, StickerRows, seen
from qunyou.features.vision.describer import show
from qunyou.features.vision.download import Downloader
from qunyou.features.vision.pictures import Picture, read_picture
from qunyou.prompt.scene import Block
from qunyou.store.sqlite import insert_new
from qunyou.tools.availability import Scope

log = logging.getLogger(__name__)

MAX_NOTICED = 1000
MAX_BYTES = 5 * 2**20
MAX_PENDING = 50
MAX_TAGS = 6
MAX_TAG_CHARS = 12
MAX_OFFERED = 30


class StickerRules(Section):
    """表情包"""

    sticker_repeats: int = Field(
        3,
        ge=0,
        title="收集表情包",
        description="同一个表情包在群里出现这么多次，就交给主人审核；0 表示不收集。",
    )


class StickerSettings(StickerRules, Settings):
    """表情包"""

    sticker_storage_mb: int = Field(
        100, ge=1, title="表情包空间（MB）", description="满了就丢掉最早的待审核表情包。"
    )


class Stickers:
    def __init__(self, bot: Host[StickerSettings]) -> None:
        self._bot, self._config, self._models = bot, bot.config, bot.models
        self._downloader = Downloader(bot.http)
        self._noticed: dict[tuple[Chat, str], Media] = {}
        self.rows = StickerRows(bot.store.database)
        self._in_use = bool(self.rows.count("approved"))
        """Until one has been approved, a reply need not look for any."""

    @property
    def can_see(self) -> bool:
        return self._models.has("image")

    def names(self, chat: Chat) -> list[str]:
        """The names to tell the model, the commonest first."""
        counts = Counter(name for s in self.rows.usable(chat) for name in s.tags.split()[:1])
        return [name for name, _ in counts.most_common(MAX_OFFERED)]

    async def offer(self, turn: Turn) -> None:
        names = self.names(turn.chat) if self._in_use and turn.persona.agent_mode else []
        if names and self._bot.tools.offers(turn.scope, "send_face"):
            text = f"send_face 可以发的表情包：{'、'.join(names)}"
            turn.scene.standing.append(Block("表情包", "system", text, fixed=True))

    def choose(self, chat: Chat, word: str, *, loosely: bool = False) -> Sticker | None:
        """One of those named `word`, or else, `loosely`, of those with a tag like it."""

        def fits(tags: list[str]) -> bool:
            if loosely:
                return any(word in tag or (len(tag) > 1 and tag in word) for tag in tags)
            return tags[:1] == [word]

        word = word.casefold()
        fitting = [s for s in self.rows.usable(chat) if word and fits(s.tags.casefold().split())]
        return random.choice(fitting) if fitting else None

    async def upload(self, upload: Upload) -> Report:
        """Put to use in every chat, tagged by the image model or else by the file's name."""
        picture = await _read(upload.data)
        sticker = await self._add_or_refuse(upload.data, picture, chat="", ref="", state="approved")
        if not sticker.tags:
            words = await self._suggest(picture) or tidy_tags(upload.name.rsplit(".", 1)[0])
            if await self.rows.tag_if_bare(sticker.id, words):
                tagged = f"标签是 {words}" if words else "还缺少标签"
                return Report([f"{upload.name}：已添加，{tagged}"])
        return Report([f"{upload.name}：已经有这张了，标签是 {self._get(sticker.id).tags}"])

    async def take_over(self, old: StickerFile, dry: bool) -> bool:
        """For every chat, under the tags that it had. No model is asked."""
        picture, tags = await _read(old.data), tidy_tags(old.tags)
        if not tags or blocked_word(self._config.settings, tags):
            raise UserError("没有标签，或者标签含有屏蔽词")
        if dry:
            return True
        sticker = await self._add_or_refuse(old.data, picture, chat="", ref="", state="approved")
        if not sticker.tags:
            await self.rows.change(sticker.id, tags=tags)
        return not sticker.tags

    def note_sightings(self, connection: Connection, added: Sequence[Line]) -> None:
        rows = [
            {"line_id": line.id, "ref": media.ref, "chat": line.chat.key}
            for line in added
            for media in line.media
            if media.kind == "sticker" and media.ref and line.chat.is_group and not line.bot
        ]
        if rows:
            insert_new(connection, seen, rows)

    def notice(self, line: Line) -> None:
        for media in line.media:
            if media.kind == "sticker" and line.chat.is_group and len(self._noticed) < MAX_NOTICED:
                self._noticed[line.chat, media.ref] = media

    async def collect(self) -> None:
        """Queue for the owner those sent often enough. No model sees one until it is approved."""
        if not self._noticed:
            return
        batch, self._noticed = self._noticed, {}
        await self._bot.store.database.flush()
        for (chat, ref), media in batch.items():
            repeats = self._config.settings.of(chat).sticker_repeats
            if not 0 < repeats <= self.rows.sightings(chat, ref):
                continue
            transport = self._bot.accounts.transport(chat)
            if transport and self._bot.tools.offers(Scope(chat), "send_face"):
                try:
                    data = await self._downloader.get(transport, media, MAX_BYTES)
                    picture = await _read(data)
                    await self._add(data, picture, chat=chat.key, ref=ref, state="pending")
                except UserError as error:
                    log.debug("没能收集 %s 的表情包：%s", chat, error)

    async def approve(self, number: int, tags: str) -> None:
        """Put a sticker to use under `tags`, or under the image model's if there are none."""
        self._get(number)
        words = tidy_tags(tags) or await self._suggest(await _read(await self.rows.data(number)))
        if not words:
            cause = "看图模型没有给出标签" if self.can_see else "没有配置看图模型"
            raise UserError(f"{cause}，请自己填写标签，比如：开心 好耶")
        self._in_use = True
        await self.rows.change(number, state="approved", tags=words)

    async def remove(self, number: int) -> None:
        """A group's sticker leaves a mark, so that it is not collected again."""
        sticker, lines = self._get(number), await self.rows.lines_of_pending(number)
        copy = Copy(
            "sticker",
            sticker.tags or "没有标签的表情包",
            "审核时没有要" if sticker.state == "pending" else "删除",
            data=sticker._asdict(),
            files={"picture": await self.rows.data(number)},
            chat=Chat.parse(sticker.chat) if sticker.chat else None,
            lines=lines,
        )
        async with self._bot.trash.keeping(copy):
            if sticker.chat:
                await self.rows.change(number, state="rejected", tags="", size=0, data=b"")
            else:
                await self.rows.delete(number)

    async def bring_back(self, copy: Copy) -> str:
        old, data = Sticker(**copy.data), copy.files["picture"]
        if not old.chat:
            sticker = await self._add_or_refuse(
                data, await _read(data), chat="", ref="", state=old.state
            )
            if sticker.tags:
                return f"已经有这张表情包了，标签是 {sticker.tags}"
            await self.rows.change(sticker.id, tags=old.tags)
        elif not self.rows.get(old.id):
            raise UserError("这个会话的表情包已经清空了，无法放回")
        elif await self.rows.used_bytes() + len(data) > self._room:
            raise self._full()
        else:
            self._in_use = True
            await self.rows.change(
                old.id, state=old.state, tags=old.tags, size=len(data), data=data
            )
        return f"已把表情包放回{'“待审核”' if old.state == 'pending' else '表情库'}"

    @property
    def _room(self) -> int:
        return self._config.settings.sticker_storage_mb << 20

    def _full(self) -> UserError:
        return UserError(f"表情包空间（{self._room >> 20} MB）已满，请删掉一些，或者在设置里调大")

    async def _add_or_refuse(self, data: bytes, picture: Picture, **fields: str) -> Sticker:
        if not (number := await self._add(data, picture, **fields)):
            raise self._full()
        self._in_use = True
        return self._get(number)

    def _get(self, number: int) -> Sticker:
        if not (sticker := self.rows.get(number)) or sticker.state == "rejected":
            raise UserError("这个表情包已经不在了")
        return sticker

    async def _add(self, data: bytes, picture: Picture, **fields: str) -> int | None:
        digest = hashlib.sha256(data).hexdigest()
        row = {"digest": digest, "tags": "", "mime": picture.mime, "size": len(data), "data": data}
        return await self.rows.add(row | fields, self._room, MAX_PENDING)

    async def _suggest(self, picture: Picture) -> str:
        if not self.can_see:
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
