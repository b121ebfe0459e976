"""Faces and stickers. Those that a group keeps sending are collected for the owner to approve."""

import logging

from qunyou.agent.feature import Feature, Host
from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.chat.line import Line, Media
from qunyou.features import vision
from qunyou.features.stickers.settings import StickerRules, StickerSettings
from qunyou.features.stickers.stickers import MAX_BYTES, Stickers
from qunyou.features.stickers.tables import metadata
from qunyou.features.stickers.tools import offer_faces
from qunyou.features.vision.download import Downloader
from qunyou.tools.scope import Scope

log = logging.getLogger(__name__)

COLLECT_SECONDS = 2
MAX_NOTICED = 1000


def setup(bot: Host[StickerSettings]) -> Stickers:
    stickers = Stickers(bot.config, bot.store, bot.models)
    downloader = Downloader(bot.http)
    noticed: dict[tuple[Chat, str], Media] = {}

    def notice(line: Line) -> None:
        for media in line.media:
            if media.kind == "sticker" and line.chat.is_group and len(noticed) < MAX_NOTICED:
                noticed[line.chat, media.ref] = media

    async def collect() -> None:
        if not noticed:
            return
        batch = list(noticed.items())
        noticed.clear()
        await bot.store.database.flush()
        for (chat, ref), media in batch:
            repeats = bot.config.settings.of(chat).sticker_repeats
            if not 0 < repeats <= stickers.rows.sightings(chat, ref):
                continue
            transport = bot.accounts.transport(chat)
            if transport and bot.tools.offers(Scope(chat), "send_face"):
                try:
                    data = await downloader.get(transport, media, MAX_BYTES)
                    await stickers.collect(chat, ref, data)
                except UserError as error:
                    log.debug("没能收集 %s 的表情包：%s", chat, error)

    bot.on_stored(stickers.rows.added)
    bot.on_forget(stickers.rows.forgetting)
    bot.on_line(notice)
    bot.every(COLLECT_SECONDS, collect)
    offer_faces(bot, stickers)
    return stickers


FEATURE = Feature(
    "stickers",
    setup,
    settings=StickerSettings,
    rules=StickerRules,
    tables=metadata,
    pages=(f"{__name__}.pages",),
    needs=(vision.FEATURE,),
)
