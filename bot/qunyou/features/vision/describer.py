"""What the pictures in a chat show. A model gets their bytes, and history never their links."""

import asyncio
import base64
import hashlib
from collections.abc import Callable, Sequence
from weakref import WeakValueDictionary

from sqlalchemy import Connection, bindparam, delete, select
from sqlalchemy.schema import Column, Index, MetaData, Table
from sqlalchemy.types import BigInteger, Text

from qunyou.agent.feature import Host
from qunyou.chat.outgoing import Transport
from qunyou.chat.types import Chat, Line, Media, UserError
from qunyou.features.vision.download import Downloader
from qunyou.features.vision.pictures import Picture, read_picture
from qunyou.llm.models import Models
from qunyou.llm.types import Answer, ModelError, Request
from qunyou.store.lines import Reason, is_visible
from qunyou.store.sqlite import upsert

metadata = MetaData()

# A row for each line in which the picture was seen, so that it lasts as long as one of them.
pictures = Table(
    "pictures",
    metadata,
    Column("line_id", BigInteger, primary_key=True),
    Column("ref", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("description", Text, nullable=False),
    Index("pictures_by_digest", "digest"),
)


BY_DIGEST = select(pictures.c.description).where(pictures.c.digest == bindparam("digest")).limit(1)
BY_LINE = select(pictures.c.description).where(
    pictures.c.line_id == bindparam("line"), pictures.c.ref == bindparam("ref")
)


MODEL_SECONDS = 40
MAX_CHARS = 1200


class PictureDescriber:
    def __init__(self, bot: Host) -> None:
        self._bot, self._database = bot, bot.store.database
        self._downloader = Downloader(bot.http)
        self._looking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._decoding = asyncio.Lock()
        """One at a time: a small file can unpack to 200 MB."""

    def known(self, line: Line, ref: str) -> str:
        key = {"line": line.id, "ref": ref}
        return self._database.peek(lambda c: c.scalar(BY_LINE, key)) or ""

    async def describe(
        self, transport: Transport, line: Line, media: Media, answered: Callable[[Answer], None]
    ) -> str:
        """Raises `UserError` with a cause that the model may read."""
        if known := self.known(line, media.ref):
            return known
        data = await self._downloader.get(transport, media)
        digest = hashlib.sha256(data).hexdigest()
        async with self._looking.setdefault(digest, asyncio.Lock()):
            text: str = self._database.peek(lambda c: c.scalar(BY_DIGEST, {"digest": digest})) or ""
            if not text:
                async with self._decoding:
                    picture = await asyncio.to_thread(read_picture, data)
                prompt = self._bot.config.prompt("see_picture")
                answer = await show(self._bot.models, picture, prompt, "看图", line.chat)
                answered(answer)
                if not (text := answer.text.strip()[:MAX_CHARS]):
                    raise UserError("看图模型没有给出描述")
            row = {"line_id": line.id, "ref": media.ref, "digest": digest, "description": text}
            await self._database.write(
                lambda c: upsert(c, pictures, [row] * is_visible(c, line.id))
            )
        return text

    def forgetting(self, connection: Connection, going: Sequence[Line], reason: Reason) -> None:
        if ids := [line.id for line in going if line.media]:
            connection.execute(delete(pictures).where(pictures.c.line_id.in_(ids)))


async def show(
    models: Models, picture: Picture, prompt: str, purpose: str, chat: Chat | None
) -> Answer:
    url = f"data:image/jpeg;base64,{base64.b64encode(picture.view).decode()}"
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": prompt}]
    messages = [{"role": "user", "content": content}]
    try:
        return await models.ask(Request("image", purpose, messages, chat, deadline=MODEL_SECONDS))
    except ModelError as error:
        # The provider's own words are for the owner, and could be repeated in the chat.
        raise UserError("看图模型暂时用不了") from error
