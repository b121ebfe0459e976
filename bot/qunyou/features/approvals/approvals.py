"""Who the bot serves: unknown chats, friend requests and invitations wait for the owner."""

import contextlib
import time
import unicodedata
from collections import deque
from typing import Any

from qunyou.agent.feature import Host
from qunyou.agent.hooks import Notice, Pending
from qunyou.chat.outgoing import SendError, Transport
from qunyou.chat.types import Chat, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.approvals.requests import JoinRequest, JoinRequests
from qunyou.store.chats import KnownChat, Standing

MAX_COMMENT_CHARS = 100
MAX_NOTICES_PER_HOUR = 10


class HalfDoneError(UserError):
    """Our side of it is done, but QQ did not do its own."""


class Approvals:
    """Each answer returns what to tell the owner, or raises `UserError`."""

    def __init__(self, bot: Host) -> None:
        self._bot = bot
        self._chats = bot.store.chats
        self._requests = JoinRequests(bot.store.database)
        self._told: deque[float] = deque(maxlen=MAX_NOTICES_PER_HOUR)

    def waiting(self, chat: Chat) -> None:
        """An unknown chat has begun to wait."""
        self._bot.jobs.start(self._tell(self._unknown(chat)))

    async def noticed(self, notice: Notice) -> None:
        if notice.kind in ("friend", "invite"):
            await self._requested(notice)
        elif notice.kind == "joined" and notice.user_id == notice.account:
            await self._added(notice)
        elif notice.kind == "removed":
            await self._say(f"机器人 {notice.account} 被移出了{_name(notice.chat)}。")

    async def _added(self, notice: Notice) -> None:
        """QQ adds an account to a small group without asking it."""
        chat, settings = notice.chat, self._bot.config.settings
        if not (known := self._chats.get(chat)):
            asks = settings.new_chats == "ask" and chat.id not in settings.agent_chat_whitelist
            known = self._chats.put(chat, standing="waiting" if asks else "served")
        self._chats.put(chat, account=known.account or notice.account)
        for request in self._requests_of(chat):
            if request.account == notice.account:
                await self._requests.remove(request)
        by = f"被 {notice.ref} " if notice.ref.strip("0") else "被"
        now = f"现在就会在那里回答。\n不回答：/agent.refuse {chat.id}"
        if reason := self._bot.silence.unserved(chat):
            now = f"现在不会在那里回答（{reason}）。\n同意：/agent.approve {chat.id}"
        elif reason := self._bot.silence.unheard(chat):
            now = f"现在不会在那里回答（{reason}）。"
        added = f"机器人 {notice.account} {by}加进了{_name(chat)}"
        await self._say(f"{added}，{now}\n退群：/agent.leave {chat.id}")

    async def _requested(self, notice: Notice) -> None:
        chat, comment = notice.chat, " ".join(notice.text.split())[:MAX_COMMENT_CHARS]
        request = JoinRequest(
            chat, notice.account, notice.ref, notice.user_id, comment, time.time()
        )
        if await self._requests.add(request) and self._standing(chat) != "refused":
            await self._tell(_asked(request))

    def pending(self) -> list[Pending]:
        """One entry for each chat, newest first."""
        waiting = (known.chat for known in self._chats.all() if known.standing == "waiting")
        entries = {chat: self._unknown(chat) for chat in waiting}
        entries |= {request.chat: _asked(request) for request in self._requests.all()}
        return sorted(entries.values(), key=lambda entry: -entry.time)

    def known(self) -> list[KnownChat]:
        return [known for known in self._chats.all() if not known.chat.is_simulated]

    def find(self, typed: str) -> Chat:
        """The chat that the owner means by a number or a key; with neither, the one that waits."""
        typed = unicodedata.normalize("NFKC", typed).strip()
        pending = [entry.chat for entry in self.pending()]
        known = dict.fromkeys([*pending, *(known.chat for known in self._chats.all())])
        if not typed:
            if len(pending) != 1:
                raise UserError("请写上群号或 QQ 号；/agent.pending 可以看到谁在等。")
            return pending[0]
        wanted = Chat.parse(typed) if ":" in typed else None
        found = [chat for chat in known if chat == wanted or chat.id == typed]
        if not found:
            raise UserError(f"没有见过 {typed}；/agent.pending 可以看到谁在等。")
        if len(found) > 1:
            raise UserError(f"{typed} 不止一个，请写成 {' 或 '.join(map(str, found))}。")
        return found[0]

    async def accept(self, chat: Chat) -> str:
        requests = self._requests_of(chat)
        for request in requests:
            if cause := await self._answer(request, approve=True):
                raise UserError(f"没能同意（{cause}）。请求如果已经过期，拒绝它即可。")
            await self._requests.remove(request)
        listed = self._bot.config.settings.agent_chat_whitelist
        if chat.is_group and listed and chat.id not in listed:
            self._bot.config.update({"agent_chat_whitelist": [*listed, chat.id]})
        await self._set_standing(chat, "served")
        if reason := self._bot.silence.unheard(chat):
            return f"已同意，但{_name(chat)} {reason}，打开之后才会回答。"
        if not (requests or self._chats.put(chat).account):
            return f"已同意，收到{_name(chat)} 的消息就会回答。拒绝过的好友请求或邀请要对方重发。"
        return f"已同意，现在起为{_name(chat)} 服务。"

    async def refuse(self, chat: Chat) -> str:
        if not chat.is_group and chat.id in self._bot.config.owners:
            raise UserError("不能拒绝主人自己。")
        requests, cause = self._requests_of(chat), ""
        for request in requests:
            # An expired request cannot be answered either way; refusing is how it is cleared.
            cause = await self._answer(request, approve=False) or cause
            await self._requests.remove(request)
        here = f"{_name(chat)} 原来就在服务，保持不变。"
        if not (requests and self._standing(chat) == "served"):
            await self._set_standing(chat, "refused")
            here = f"不回答{_name(chat)}，也不保存它的消息。"
        if cause:
            rest = "请求已从名单里去掉，如果还没过期，请到手机上处理。"
            raise HalfDoneError(f"没能在 QQ 上拒绝（{cause}）。{rest}{here}")
        return f"已拒绝：{here}"

    async def leave(self, chat: Chat) -> str:
        """The group is refused too, in case someone drags the bot back in."""
        known = self._chats.get(chat)
        if not known or not chat.is_group or chat.platform != "qq":
            raise UserError(f"{_name(chat)} 不是机器人所在的 QQ 群。")
        transport = self._bot.accounts.transport(chat)
        if not transport:
            raise UserError("QQ 没有连上，现在不能退群。")
        number = int(chat.id) if chat.id.isdecimal() else chat.id
        try:
            await transport.call("set_group_leave", group_id=number, is_dismiss=False)
        except SendError as error:
            raise UserError(f"没能退出{_name(chat)}：{error}") from error
        await self._set_standing(chat, "refused")
        if await _is_listed(transport, chat):
            raise HalfDoneError(
                f"QQ 说已退出{_name(chat)}，但群列表里还有它，请到手机上确认。那里不会再回答。"
            )
        self._chats.put(chat, account="")
        return f"已退出{_name(chat)}。它的聊天记录和记忆还在。"

    async def _answer(self, request: JoinRequest, *, approve: bool) -> str:
        """Why QQ did not take the answer, or ""."""
        link = self._bot.accounts.connected.get(request.account)
        if not link:
            raise UserError(f"账号 {request.account} 没有连上，连上之后再试。")
        action, params = "set_friend_add_request", dict[str, Any]()
        if request.chat.is_group:
            action, params = "set_group_add_request", {"sub_type": "invite"}
        try:
            await link.transport.call(action, flag=request.flag, approve=approve, **params)
        except SendError as error:
            return str(error)
        return ""

    async def _set_standing(self, chat: Chat, standing: Standing) -> None:
        self._chats.put(chat, standing=standing)
        await self._bot.store.database.flush()

    async def _tell(self, entry: Pending) -> None:
        number = entry.chat.id
        how = f"同意：/agent.approve {number}\n拒绝：/agent.refuse {number}"
        await self._say(f"{self.describe(entry)}\n{how}")

    async def _say(self, text: str) -> None:
        """Strangers cannot make the account send more than a few messages an hour."""
        now = time.monotonic()
        if len(self._told) == MAX_NOTICES_PER_HOUR and now - self._told[0] < 3600:
            return
        self._told.append(now)
        await self._bot.outbox.tell_owners(text)

    def describe(self, entry: Pending) -> str:
        """For a chat message, which a blocked word in the stranger's note must not hold back."""
        note = entry.note
        if blocked_word(self._bot.config.settings, note):
            note = "含有屏蔽词，请到网页上看"
        return f"{entry.kind}：{entry.chat.id}" + (f"（{note}）" if note else "")

    def _unknown(self, chat: Chat) -> Pending:
        known = self._chats.get(chat)
        kind = "陌生的群" if chat.is_group else "陌生人私聊"
        title, since = (known.title, known.created) if known else ("", time.time())
        return Pending(chat, kind, " ".join(title.split())[:MAX_COMMENT_CHARS], since)

    def _requests_of(self, chat: Chat) -> list[JoinRequest]:
        return [request for request in self._requests.all() if request.chat == chat]

    def _standing(self, chat: Chat) -> Standing | None:
        known = self._chats.get(chat)
        return known.standing if known else None


def _asked(request: JoinRequest) -> Pending:
    if not request.chat.is_group:
        return Pending(request.chat, "好友请求", request.comment, request.time)
    note = f"{request.user_id} 邀请 {request.comment}".strip()
    return Pending(request.chat, "入群邀请", note, request.time)


async def _is_listed(transport: Transport, group: Chat) -> bool:
    """NapCat and Lagrange answer `set_group_leave` with success whatever QQ said."""
    with contextlib.suppress(SendError, LookupError, TypeError):
        groups = await transport.call("get_group_list", no_cache=True)
        return any(str(listed["group_id"]) == group.id for listed in groups)
    return False


def _name(chat: Chat) -> str:
    return f"群 {chat.id}" if chat.is_group else f"用户 {chat.id}"
