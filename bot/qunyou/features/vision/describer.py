"""What the pictures in a chat show. A model gets their bytes, and history never their links."""

import asyncio
import base64
import hashlib
import re
from collections.abc import Callable, Sequence
from weakref import WeakValueDictionary

from qunyou.chat.errors import UserError
from qunyou.chat.identity import Chat
from qunyou.chat.line import Line, Media
from qunyou.chat.outgoing import Transport
from qunyou.config.current import Config
from qunyou.features.vision.descriptions import Descriptions
from qunyou.features.vision.download import Downloader
from qunyou.features.vision.pictures import Picture, read_picture
from qunyou.llm.models import Models
from qunyou.llm.types import Answer, ModelError, Request

MODEL_SECONDS = 40
MAX_CHARS = 1200
NEARBY_LINES = 5
NEARBY_SECONDS = 180
POINTING = re.compile(
    r"图|照片|表情|[这那][是个张啥什谁只]|看[看下一]|上面|楼上|刚发|什么意思|啥意思|转发|记录|怎么样|评价"
    r"|翻译|\b(?:this|that|pic|picture|image|photo)\b",
    re.IGNORECASE,
)


class PictureDescriber:
    def __init__(
        self, config: Config, models: Models, known: Descriptions, downloader: Downloader
    ) -> None:
        self._config = config
        self._models = models
        self._known = known
        self._downloader = downloader
        self._looking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._decoding = asyncio.Lock()
        """One at a time: a small file can unpack to 200 MB."""

    async def describe(
        self, transport: Transport, line: Line, media: Media, answered: Callable[[Answer], None]
    ) -> str:
        """Raises `UserError` with a cause that the model may read."""
        if known := self._known.of_line(line, media.ref):
            return known
        data = await self._downloader.get(transport, media)
        digest = hashlib.sha256(data).hexdigest()
        async with self._looking.setdefault(digest, asyncio.Lock()):
            if not (text := self._known.of_content(digest)):
                async with self._decoding:
                    picture = await asyncio.to_thread(read_picture, data)
                prompt = self._config.prompt("see_picture")
                answer = await show(self._models, picture, prompt, "看图", line.chat)
                answered(answer)
                if not (text := answer.text.strip()[:MAX_CHARS]):
                    raise UserError("看图模型没有给出描述")
            await self._known.put(line, media.ref, digest, text)
        return text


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


def asked_about(question: Line, history: Sequence[Line], quoted: dict[int, Line]) -> list[Line]:
    """The lines whose attachments a question concerns.

    Those are its own and the quoted ones; failing that, what the asker sent around it; failing
    that, and if its words point at something, the latest of anyone's.
    """
    named = [question, *(line for line in history if line.id == question.quote_id)]
    if old := quoted.get(question.quote_id or 0):
        named.append(old)
    if found := [line for line in named if line.media]:
        return found
    place = next((at for at, line in enumerate(history) if line.id == question.id), len(history))
    nearby = [
        line
        for line in history[max(0, place - NEARBY_LINES) : place + NEARBY_LINES]
        if line.media and not line.bot and abs(line.time - question.time) <= NEARBY_SECONDS
    ]
    own = [line for line in nearby if line.user_id == question.user_id]
    if POINTING.search(question.text):
        return own or nearby[-1:]
    # A sticker beside a question is mostly a mood, and not worth a model call.
    return [line for line in own if any(media.kind != "sticker" for media in line.media)]
