"""Collecting the stickers that a group keeps sending, for the owner to approve."""

import logging

from qunyou.abilities.download import Downloader
from qunyou.abilities.stickers import MAX_BYTES, Stickers
from qunyou.agent.core import Core
from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.chat.line import Line, Media
from qunyou.tools.scope import Scope

log = logging.getLogger(__name__)

COLLECT_SECONDS = 2
MAX_NOTICED = 1000


def declare(core: Core) -> None:
    stickers = Stickers(core.config, core.store, core.models)
    downloader = Downloader(core.http)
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
        await core.store.database.flush()
        for (chat, ref), media in batch:
            repeats = core.config.settings.of(chat).sticker_repeats
            if not 0 < repeats <= stickers.rows.sightings(chat, ref):
                continue
            transport = core.accounts.transport(chat)
            if transport and core.tools.offers(Scope(chat), "send_face"):
                try:
                    data = await downloader.get(transport, media, MAX_BYTES)
                    await stickers.collect(chat, ref, data)
                except UserError as error:
                    log.debug("没能收集 %s 的表情包：%s", chat, error)

    core.store.lines.on_insert.append(stickers.rows.added)
    core.store.lines.on_remove.append(stickers.rows.forgetting)
    core.hooks.line.append(notice)
    core.jobs.every(COLLECT_SECONDS, collect)
