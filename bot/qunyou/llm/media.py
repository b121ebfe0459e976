"""Requests for the media roles, in OpenAI's shapes whatever protocol the provider chats in."""

from collections.abc import Mapping
from typing import NamedTuple

from qunyou.config.providers import Model
from qunyou.llm.http import Http
from qunyou.llm.ledger import estimate_tokens
from qunyou.llm.meter import priced
from qunyou.llm.parsing import count, dumps, encoded, mapping
from qunyou.llm.types import Usage
from qunyou.llm.wire import Json, read_response, transfer

RAW = "raw"
"""The key under which an answer that is not JSON gives its bytes."""


class Post(NamedTuple):
    path: str
    fields: Json
    file: tuple[str, bytes] | None = None
    """A name and its content. With one, the fields go as a form."""
    raw: bool = False
    """A good answer is a file."""
    retry: bool = True

    async def send(self, http: Http, base: str, headers: Mapping[str, str]) -> Json:
        """Raises `TryError`."""
        if not self.file:
            headers = {"Content-Type": "application/json", **headers}
        status, data, wait = await transfer(http, base + self.path, self._body(), headers)
        if self.raw and status < 300 and data.lstrip()[:1] not in b"{<":
            return {RAW: data}
        return read_response(status, data, wait, None)

    def usage(self, model: Model, body: Json) -> Usage:
        """Where the provider counts no tokens, those of the text that went in and came out."""
        usage = mapping(body.get("usage"))
        taken = count(usage.get("input_tokens")) or estimate_tokens(dumps(self.fields))
        output = count(usage.get("output_tokens")) or estimate_tokens(str(body.get("text") or ""))
        return priced(model, taken, 0, output)

    def _body(self) -> object:
        import aiohttp

        if not self.file:
            return encoded(self.fields)
        form = aiohttp.FormData()
        for name, value in self.fields.items():
            form.add_field(name, value if isinstance(value, str) else dumps(value))
        form.add_field("file", self.file[1], filename=self.file[0])
        return form
