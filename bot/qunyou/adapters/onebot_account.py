"""One OneBot account, as the way out."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from nonebot.adapters import Bot
from nonebot.exception import ActionFailed, ApiNotAvailable

from qunyou.adapters import segments
from qunyou.chat.outgoing import (
    Forward,
    Forwarded,
    Gesture,
    Part,
    SendFailedError,
    SendUnconfirmedError,
    Voice,
)
from qunyou.chat.types import Chat

MAX_FORWARDED = 200
MAX_NESTING = 3
RAW = ("set_essence_msg", "delete_essence_msg", "set_msg_emoji_like")
"""NapCat answers these with success, and QQ's own result as the data."""


class OneBotAccount:
    onebot = True

    def __init__(self, bot: Bot, name: Callable[[], str]) -> None:
        self.bot = bot
        self.account = bot.self_id
        self._name = name
        self._closed = asyncio.get_running_loop().create_future()

    def close(self) -> None:
        """Calls in flight end now, not after the adapter's half a minute."""
        if not self._closed.done():
            self._closed.set_result(None)

    async def send(self, chat: Chat, parts: Sequence[Part]) -> str:
        """A private send never names a group: NapCat would post there if the user is unknown."""
        target = {"group_id" if chat.is_group else "user_id": _number(chat.id)}
        if isinstance(parts[0], Gesture):
            await self._gesture(target, parts[0])
            return ""
        if isinstance(parts[0], Forward):
            nodes = segments.nodes(parts[0].pages, self.account, self._name())
            sent = await self.call(f"send_{chat.kind}_forward_msg", **target, messages=nodes)
        elif isinstance(parts[0], Voice) and parts[0].character:
            said = {"character": parts[0].character, "text": parts[0].text}
            sent = await self.call("send_group_ai_record", **target, **said)
            sent = sent if isinstance(sent, dict) and sent.get("message_id") else None  # NapCat: 0
        else:
            sent = await self.call(f"send_{chat.kind}_msg", **target, message=segments.write(parts))
        return str(sent.get("message_id", "")) if isinstance(sent, dict) else ""

    async def _gesture(self, target: dict[str, Any], gesture: Gesture) -> None:
        if not gesture.alias:
            action = "group_poke" if "group_id" in target else "friend_poke"
            await self.call(action, **target | {"user_id": _number(gesture.user_id)})
            return
        number, emoji = int(gesture.alias), str(gesture.emoji)
        try:
            await self.call("set_msg_emoji_like", message_id=number, emoji_id=emoji, set=True)
        except SendFailedError as error:
            lagrange = target | {"message_id": number, "code": emoji, "is_add": True}
            try:
                await self.call("set_group_reaction", **lagrange)
            except SendFailedError:
                raise error from None

    async def forwarded(self, ref: str) -> list[Forwarded]:
        found = await self.call("get_forward_msg", id=ref, message_id=ref)
        items = (found.get("messages") or found.get("message")) if isinstance(found, dict) else None
        return [*islice(_lines(items if isinstance(items, list) else []), MAX_FORWARDED)]

    async def title(self, chat: Chat) -> str:
        group = await self.call("get_group_info", group_id=_number(chat.id))
        return segments.first_name(group, "group_name")

    async def own_name(self, chat: Chat) -> str:
        who = {"group_id": _number(chat.id), "user_id": _number(self.account)}
        member = await self.call("get_group_member_info", **who)
        return segments.first_name(member, "card", "nickname")

    async def call(self, action: str, **params: Any) -> Any:
        calling = asyncio.ensure_future(self.bot.call_api(action, **params))
        try:
            await asyncio.wait([calling, self._closed], return_when=asyncio.FIRST_COMPLETED)
        finally:
            dropped = calling.cancel()
        if dropped:
            raise SendUnconfirmedError("连接在等待回应时断开了")
        if not (error := calling.exception()):
            return _unless_refused(calling.result()) if action in RAW else calling.result()
        if isinstance(error, ApiNotAvailable):
            raise SendFailedError("QQ 没有连接")
        if not isinstance(error, ActionFailed):
            raise SendUnconfirmedError("没有等到 QQ 的回应")
        info = getattr(error, "info", {})
        cause = segments.clean(info.get("message") or info.get("wording"))
        if "timeout" in cause.lower() or "超时" in cause or info.get("retcode") == 9000:
            raise SendUnconfirmedError("QQ 回应超时")
        if action.startswith("send_") and "res_id" in cause:
            # NapCat says this of any error in a forward's last step, a time-out included.
            raise SendUnconfirmedError("QQ 没有确认这条合并转发")
        code = f"错误码 {info.get('retcode')}"
        raise SendFailedError(f"QQ 拒绝了：{cause[:200] or code}")


def with_true_status(response: Any) -> Any:
    """Lagrange answers some refusals with `ok` and a code, and NoneBot reads only the status."""
    ok = isinstance(response, dict) and response.get("status") == "ok"
    return response | {"status": "failed"} if ok and response.get("retcode") else response


def _unless_refused(data: Any) -> Any:
    outer = data if isinstance(data, dict) else {}
    result = outer.get("result")
    inner = result if isinstance(result, dict) else {"errorCode": result}
    if code := inner.get("errorCode") or outer.get("errCode"):
        cause = segments.clean(inner.get("wording") or outer.get("errMsg"))
        raise SendFailedError(f"QQ 拒绝了：{cause[:200] or f'错误码 {code}'}")
    return data


def _number(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _lines(nodes: list[Any], depth: int = 0) -> Iterator[Forwarded]:
    """NapCat, LLOneBot and Lagrange each shape a forwarded message differently."""
    for node in (node for node in nodes if isinstance(node, dict)):
        body = node["data"] if isinstance(node.get("data"), dict) else node
        author = body["sender"] if isinstance(body.get("sender"), dict) else body
        message = body.get("message") or body.get("content") or []
        content = segments.read(message, lambda _: None)
        name = segments.first_name(author, "card", "nickname")
        yield Forwarded(name, "[内层转发]" * depth + content.text, content.media)
        if depth < MAX_NESTING:
            yield from _lines(segments.inner_forwards(message), depth + 1)
