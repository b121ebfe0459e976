"""What each OneBot event means to us. Events are read raw, so an odd one still counts."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Any

from qunyou.adapters import segments
from qunyou.adapters.segments import clean, first_name
from qunyou.agent.hooks import Notice
from qunyou.agent.intake import Incoming
from qunyou.agent.runtime import Runtime
from qunyou.agent.silence import Kind
from qunyou.chat.outgoing import SendError, Transport
from qunyou.chat.types import Access, Chat
from qunyou.store.chats import KnownChat

Event = dict[str, Any]

OPEN_ENDED_MUTE_SECONDS = 30 * 86400
EARLIEST_DATE = 1e9
STALE_SECONDS = 180
MOVES = {"group_increase": "joined", "group_decrease": "left"}
REQUESTS = {"invite": "invite", "add": "apply"}
RANKS = {"owner": "群主", "admin": "管理员"}


class Events:
    def __init__(self, runtime: Runtime, is_foreign: Callable[[str], bool]) -> None:
        self._runtime = runtime
        self._is_foreign = is_foreign

    def handle(self, account: str, event: Event) -> None:
        """A malformed event raises what reading it raises, such as `KeyError`."""
        runtime = self._runtime
        match event["post_type"]:
            case "message":
                runtime.accounts.heard(account)
                if message := self.read(account, event):
                    self._check_clock(message)
                    runtime.agent.hear(message)
            case "notice":
                self._notice(account, event)
            case "request" if event["request_type"] == "friend" or event["sub_type"] in REQUESTS:
                kind = (
                    "friend" if event["request_type"] == "friend" else REQUESTS[event["sub_type"]]
                )
                user_id, group_id = clean(event.get("user_id")), clean(event.get("group_id"))
                chat = Chat("private", user_id) if kind == "friend" else Chat("group", group_id)
                text, flag = clean(event.get("comment")), clean(event.get("flag"))
                runtime.agent.notice(Notice(kind, account, chat, user_id, text, flag))
            case "meta_event" if event.get("meta_event_type") == "heartbeat":
                online = (event.get("status") or {}).get("online") is not False
                runtime.accounts.heartbeat(
                    account, (event.get("interval") or 30_000) / 1000, online
                )

    async def refresh_mutes(self, transport: Transport, chats: Sequence[KnownChat]) -> None:
        """Mutes may have begun or ended while we were away."""
        runtime, me = self._runtime, transport.account
        for known in chats:
            chat = known.chat
            if not (chat.is_group and known.account == me and known.standing == "served"):
                continue
            if runtime.accounts.transport(chat) is not transport:
                return
            with contextlib.suppress(SendError, TypeError, ValueError, AttributeError):
                await self._refresh_mute(transport, chat)
            await asyncio.sleep(0.2)

    async def _refresh_mute(self, transport: Transport, chat: Chat) -> None:
        """What a client does not report stays as it is, and so does what a notice just changed."""
        mutes, where = self._runtime.silence.mutes, {"group_id": int(chat.id), "no_cache": True}
        banned, all_banned = mutes.holds(chat, "ban"), mutes.holds(chat, "ban_all")
        me = await transport.call("get_group_member_info", **where, user_id=int(transport.account))
        self._runtime.places.note_own_name(chat, first_name(me, "card", "nickname"))
        if "shut_up_timestamp" in me and banned == mutes.holds(chat, "ban"):
            until = float(me["shut_up_timestamp"])
            mutes.set(chat, "ban", until * (until > time.time()))
        end = _whole_mute(await transport.call("get_group_info", **where))
        exempt = end and me.get("role") in RANKS
        if end is not None and not exempt and all_banned == mutes.holds(chat, "ban_all"):
            mutes.set(chat, "ban_all", end)

    def read(self, account: str, event: Event) -> Incoming | None:
        """None for a message with nothing in it."""
        runtime, user_id = self._runtime, _id(event["user_id"])
        in_group = event["message_type"] == "group"
        other = _id(event.get("target_id") or user_id) if user_id == account else user_id
        chat = Chat("group", _id(event["group_id"])) if in_group else Chat("private", other)
        selves = runtime.accounts.connected

        def name_of(whom: str) -> str | None:
            if whom in selves:
                return runtime.names(chat)[0]
            return runtime.agent.intake.name_of(chat, whom)

        content = segments.read(event.get("message"), name_of)
        if not content.text and content.quote is None:
            return None
        sender = event.get("sender") or {}
        name = first_name(sender, "card", "nickname") or user_id
        others = tuple(whom for whom in content.mentions if whom not in selves)
        rank = RANKS.get(str(sender.get("role")), "") if in_group else ""
        return Incoming(
            chat,
            account,
            user_id,
            name,
            content.text,
            content.words,
            alias=str(event.get("message_id", "")),
            time=float(event.get("time") or 0),
            late=_is_stale(event),
            role=Access.ADMIN if rank else Access.MEMBER,
            rank=rank,
            nickname=first_name(sender, "nickname"),
            title=first_name(event, "group_name") if in_group else name,
            to_me=len(others) < len(content.mentions),
            mentions=others,
            quote=content.quote,
            media=tuple(content.media),
            bare=not (content.words or content.attached or others),
            invites=content.invites and not content.words,
            foreign=self._is_foreign(content.words),
        )

    def _check_clock(self, message: Incoming) -> None:
        """To a machine whose clock is ahead, every message looks like backlog."""
        if message.chat.is_group and not message.to_me:
            return
        if not message.late:
            self._runtime.alerts.clear("clock")
            return
        minutes = (time.time() - message.time) / 60
        text = f"一条消息晚到了 {minutes:.0f} 分钟。如果每条都这样，请校准这台机器的时间。"
        self._runtime.alerts.report("clock", text, tell=False)

    def _notice(self, account: str, event: Event) -> None:
        runtime, kind = self._runtime, event.get("notice_type")
        if kind == "bot_offline":
            runtime.accounts.logged_out(account)
            return
        user_id, group_id = str(event.get("user_id")), event.get("group_id")
        chat = Chat("group", _id(group_id)) if group_id else Chat("private", user_id)
        known = runtime.store.chats.get(chat)
        if kind in MOVES:
            move = "removed" if event.get("sub_type") == "kick_me" else MOVES[kind]
            operator = clean(event.get("operator_id") or "")
            runtime.agent.notice(Notice(move, account, chat, user_id, "", operator))
        if known and chat.is_group and known.account not in ("", account):
            return
        if kind in ("group_recall", "friend_recall"):
            alias, operator = str(event["message_id"]), clean(event.get("operator_id") or "")
            runtime.jobs.start(runtime.agent.recalled(chat, account, alias, user_id, operator))
        elif kind == "group_ban" and user_id in (account, "0"):
            self._ban(chat, "ban" if user_id == account else "ban_all", event)
        elif kind == "group_ban":
            move = "unmuted" if event.get("sub_type") == "lift_ban" else "muted"
            operator = clean(event.get("operator_id") or "")
            runtime.agent.notice(Notice(move, account, chat, user_id, "", operator))
        elif kind == "group_decrease" and user_id == account and known:
            runtime.agent.interrupt(chat)
            runtime.store.chats.put(chat, account="")
        elif kind == "group_card" and user_id == account:
            runtime.places.note_own_name(chat, first_name(event, "card_new"))
            if not event.get("card_new"):
                runtime.places.refresh(chat, now=True)
        elif event.get("sub_type") == "input_status" and not chat.is_group:
            # Type 2 with a text means "still typing", and may arrive after its message has.
            if (began := event.get("event_type") == 1) or not event.get("status_text"):
                runtime.agent.typing(chat, began)
        elif event.get("sub_type") == "poke" and str(event.get("target_id")) == account:
            poker = _id(event.get("sender_id") or user_id)
            name = runtime.store.chats.name_of(chat, poker) or poker
            poke = Incoming(chat, account, poker, name, "[戳了戳你]", "", to_me=True, pokes=True)
            poke.time, poke.late = float(event.get("time") or 0), _is_stale(event)
            runtime.agent.hear(poke)

    def _ban(self, chat: Chat, kind: Kind, event: Event) -> None:
        seconds = float(event.get("duration") or 0)
        until = time.time() + (seconds if seconds > 0 else OPEN_ENDED_MUTE_SECONDS)
        lifted = event.get("sub_type") == "lift_ban"
        self._runtime.silence.mutes.set(chat, kind, 0 if lifted else until)
        if not lifted:
            self._runtime.agent.interrupt(chat)


def _whole_mute(group: Event) -> float | None:
    """When it ends, 0 for no mute, or None if the client does not say.

    NapCat gives a flag and LLOneBot a time, which for a mute with no end is not a date.
    """
    if (given := group.get("group_all_shut", group.get("shut_up_all_timestamp"))) is None:
        return None
    end, now = float(given), time.time()
    if not end or EARLIEST_DATE < end <= now:
        return 0
    return end if now < end < now + OPEN_ENDED_MUTE_SECONDS else now + OPEN_ENDED_MUTE_SECONDS


def _is_stale(event: Event) -> bool:
    return 0 < float(event.get("time") or 0) < time.time() - STALE_SECONDS


def _id(value: Any) -> str:
    return str(int(value))
