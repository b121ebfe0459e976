"""One picture from the model, in whichever of three shapes its provider answers."""

import asyncio
import base64

from qunyou.chat.types import Chat, UserError
from qunyou.config.providers import Model, is_local
from qunyou.features.vision.pictures import read_picture
from qunyou.llm.failures import TryError
from qunyou.llm.http import Http
from qunyou.llm.media import Post
from qunyou.llm.models import Models
from qunyou.llm.parsing import mappings
from qunyou.llm.types import Request
from qunyou.llm.wire import transfer

SECONDS = 240
DOWNLOAD_SECONDS = 60
MAX_PROMPT_CHARS = 2000
MAX_SENT_BYTES = 4 << 20
"""A larger picture is sent as a JPEG."""


class Painter:
    def __init__(self, models: Models, http: Http) -> None:
        self.models, self._http = models, http
        self._decoding = asyncio.Lock()

    async def paint(self, prompt: str, chat: Chat | None, name: str = "") -> tuple[bytes, str]:
        """The picture and its media type. `name` is a model in place of the role's."""
        model = self.models.model("draw", name)
        fields = {"model": model.entry.model} | model.entry.data | {"prompt": prompt}
        request = Request("draw", "画图", (), chat, deadline=SECONDS)
        # A try that broke off may have been billed all the same.
        post = Post("/images/generations", fields, retry=False)
        body = await self.models.post(model, request, post)
        made = next(iter(mappings(body.get("data")) or mappings(body.get("images"))), {})
        if not isinstance(given := made.get("b64_json") or made.get("url"), str):
            raise UserError("画图模型没有给出图片")
        try:
            linked = given.startswith(("http://", "https://"))
            data = await self._download(model, given) if linked else _decoded(given)
        except ValueError:
            raise UserError("画图模型给出的图片读不了") from None
        async with self._decoding:
            picture = await asyncio.to_thread(read_picture, data)
        return (data, picture.mime) if len(data) <= MAX_SENT_BYTES else (picture.view, "image/jpeg")

    async def _download(self, model: Model, link: str) -> bytes:
        """Without the key, since the link is another host's."""
        if is_local(link) and not is_local(model.url):
            raise UserError("画图模型给的图片地址指向内网")
        try:
            async with asyncio.timeout(DOWNLOAD_SECONDS):
                status, data, _ = await transfer(self._http, link, None, {})
        except TimeoutError:
            raise UserError(f"画好的图片过了 {DOWNLOAD_SECONDS} 秒还没下载完") from None
        except TryError as error:
            raise UserError(f"画好的图片下载不了：{error.cause}") from None
        if status != 200:
            raise UserError(f"画好的图片下载不了（HTTP {status}）")
        return data


def checked(prompt: str) -> str:
    if not 0 < len(prompt := prompt.strip()) <= MAX_PROMPT_CHARS:
        raise UserError(f"请写明要画什么，最多 {MAX_PROMPT_CHARS} 字")
    return prompt


def _decoded(text: str) -> bytes:
    """Some relays give a data URL."""
    return base64.b64decode(text.rpartition("base64,")[2])
