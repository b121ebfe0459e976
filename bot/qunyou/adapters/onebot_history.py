"""What QQ has kept of a chat, and catching up on what was said while an account was away."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any

from qunyou.agent.agent import OLDEST_SECONDS
from qunyou.agent.intake import Incoming
from qunyou.agent.runtime import Runtime
from qunyou.chat.outgoing import SendError, SendFailedError, Transport
from qunyou.chat.types import Chat
from qunyou.store.bookmarks import Bookmark
from qunyou.store.chats import KnownChat

log = logging.getLogger(__name__)
Event = dict[str, Any]

FIRST_PAGE, PAGE = 10, 30
MOST_PER_CHAT = 100
MOST_PER_CONNECTION = 3000
"""NapCat remembers about 5,000 ids, and each fetched row evicts that of a live message."""
PAUSE_SECONDS = 0.2
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


class History:
    def __init__(self, transport: Transport, read: Callable[[str, Event], Incoming | None]) -> None:
        self._transport, self._read = transport, read

    async def recent(self, chat: Chat, most: int) -> AsyncIterator[list[Incoming]]:
        seen, anchor = set[str](), None
        while len(seen) < most:
            page = await self.page(chat, anchor)
            if not (new := [event for key, event in page.items() if key not in seen]):
                return
            yield list(self.messages(chat, new[len(seen) - most :]))
            seen, anchor = seen | page.keys(), new[0]

    async def page(self, chat: Chat, anchor: Event | None) -> dict[str, Event]:
        """Each client reads its own of these parameters, and then goes back from the anchor."""
        params: dict[str, Any] = {"count": FIRST_PAGE, "disable_get_url": True}
        params["group_id" if chat.is_group else "user_id"] = int(chat.id)
        if anchor:
            params |= {"count": PAGE, "reverse_order": True, "reverseOrder": True}
            params["message_id"] = anchor["message_id"]
            params["message_seq"] = anchor.get("message_seq", anchor["message_id"])
        action = "get_group_msg_history" if chat.is_group else "get_friend_msg_history"
        await asyncio.sleep(PAUSE_SECONDS)
        try:
            answer = await self._transport.call(action, **params, parse_mult_msg=False)
        except SendFailedError:
            if not anchor:
                raise
            return {}  # Some clients report the end of history as an error.
        rows = answer.get("messages") if isinstance(answer, dict) else None
        events = [row for row in rows if _is_message(row)] if isinstance(rows, list) else []
        # LLOneBot turns the list over when asked for the reverse order.
        if anchor and events and events[0]["message_id"] == anchor["message_id"]:
            events.reverse()
        return {str(e["message_id"]): e for e in sorted(events, key=lambda e: e["time"])}

    def messages(self, chat: Chat, events: Iterable[Event]) -> Iterator[Incoming]:
        where = {"message_type": chat.kind, "group_id": chat.id, "target_id": chat.id}
        for event in events:
            try:
                message = self._read(self._transport.account, event | where)
            except MALFORMED as error:
                log.warning("跳过了一条看不懂的历史消息：%r", error)
                continue
            if message and message.chat == chat and event.get("status") != "deleted":
                yield message


class CatchUp:
    """Made as the account connects, before its first event moves a bookmark."""

    def __init__(self, runtime: Runtime, transport: Transport, history: History) -> None:
        self._runtime, self._transport, self._history = runtime, transport, history
        self._bookmarks = runtime.store.bookmarks
        self._rows_left = MOST_PER_CONNECTION
        self._chats = {
            known.chat
            for known in runtime.store.chats.all()
            if self._serves(known) and not runtime.silence.unheard(known.chat)
        }
        for chat in self._chats:
            self._bookmarks.open_gap(chat, transport.account)
        lines = runtime.store.lines
        self._spans = {chat: (lines.last_position(chat), time.time()) for chat in self._chats}

    async def run(self) -> None:
        """Private chats come first, then the groups that spoke last."""
        gaps, accounts, me = self._bookmarks.gaps, self._runtime.accounts, self._transport.account
        while waiting := [chat for chat in self._chats if (chat, me) in gaps]:
            chat = min(waiting, key=self._rank)
            self._chats.remove(chat)
            try:
                events = await self._missed(chat, gaps[chat, me])
            except SendError as error:
                with accounts.answering(chat, me):
                    if accounts.transport(chat) is not self._transport:
                        return  # The gaps stay open for the next connection.
                log.info("没能补取 %s 的消息：%s", chat, error)
                events = []
            if gaps.pop((chat, me), None):
                await self._take_in(chat, events)

    def _serves(self, known: KnownChat) -> bool:
        chat, me = known.chat, self._transport.account
        return known.account == me or bool(not chat.is_group and self._bookmarks.latest(chat, me))

    def _rank(self, chat: Chat) -> tuple[bool, float]:
        mark = self._bookmarks.latest(chat, self._transport.account)
        return chat.is_group, -mark.time if mark else 0

    async def _missed(self, chat: Chat, mark: Bookmark) -> list[Event]:
        """Oldest first. Where the marked message is gone, as after a recall, its time decides."""
        found: dict[str, Event] = {}
        oldest = time.time() - OLDEST_SECONDS
        while self._rows_left > 0 and len(found) < MOST_PER_CHAT and mark.alias not in found:
            anchor = next(iter(found.values()), None)
            if anchor and anchor["time"] < max(oldest, mark.time):
                break
            page = await self._history.page(chat, anchor)
            self._rows_left -= len(page)
            if not (new := {key: event for key, event in page.items() if key not in found}):
                break
            found = new | found
        if mark.alias in found:
            missed = [*found.values()][[*found].index(mark.alias) + 1 :]
        else:
            missed = [event for event in found.values() if event["time"] > mark.time]
        return [event for event in missed if event["time"] > oldest][-MOST_PER_CHAT:]

    async def _take_in(self, chat: Chat, events: list[Event]) -> None:
        """Missed lines go after those that were stored, and before those heard since."""
        after, connected = self._spans[chat]
        messages = list(self._history.messages(chat, events))
        for message in messages:
            message.position = max(after, min(message.time, connected))
        await self._runtime.agent.hear_missed(chat, self._transport.account, messages)


def _is_message(row: Any) -> bool:
    return isinstance(row, dict) and "message_id" in row and type(row.get("time")) in (int, float)
