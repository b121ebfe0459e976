"""Every action on a group: the roles as QQ has them now, the call, its real result, the log."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from qunyou.agent.feature import Host
from qunyou.agent.hooks import Notice
from qunyou.agent.silence import NO_CONNECTION
from qunyou.chat.outgoing import SendError, SendFailedError, SendUnconfirmedError, Transport
from qunyou.chat.types import Chat, UserError
from qunyou.features.group.records import LABELS, Action, Log
from qunyou.features.group.settings import GroupSettings

RANKS = {"admin": 1, "owner": 2}
AGAINST = ("mute", "unmute", "recall", "kick")
"""Nobody does these to an equal or a superior."""
NOTICES = {"mute": "muted", "unmute": "unmuted", "kick": "left", "admit": "joined"}
NOTICE_SECONDS = 2
CLOCK_SECONDS = 120
NOT_SEEN = "QQ 说成功了，但没有看到它生效"


class NotDoneError(UserError):
    """It was tried, and QQ refused it or did not confirm it."""


class Group:
    """One group, as one account sees it. Each method may raise `SendError`."""

    def __init__(self, way: Transport, chat: Chat) -> None:
        self.account, self.call = way.account, way.call
        self.ask = partial(way.call, group_id=int(chat.id))

    async def member(self, user_id: str) -> dict[str, Any]:
        found = await self.ask("get_group_member_info", user_id=int(user_id), no_cache=True)
        return found if isinstance(found, dict) else {}

    async def members(self) -> dict[str, dict[str, Any]]:
        found = await self.ask("get_group_member_list", no_cache=True)
        listed = found if isinstance(found, list) else []
        return {str(one.get("user_id")): one for one in listed if isinstance(one, dict)}

    async def message(self, alias: str) -> dict[str, Any]:
        found = await self.call("get_msg", message_id=int(alias))
        return found if isinstance(found, dict) else {}

    async def rank(self, user_id: str) -> int:
        try:
            return RANKS.get(str((await self.member(user_id)).get("role")), 0)
        except SendError as error:
            raise UserError(f"查不到 {user_id} 的身份，可能不在群里（{error}）") from error


class Actions:
    def __init__(self, bot: Host[GroupSettings]) -> None:
        self._bot = bot
        self.log = Log(bot.store.database)
        self._awaited: dict[asyncio.Event, tuple[str, Chat, str]] = {}

    def group(self, chat: Chat) -> Group:
        if chat.is_simulated:
            raise UserError("这是试聊，不会真的执行")
        if not (way := self._bot.accounts.transport(chat)):
            raise UserError(NO_CONNECTION)
        return Group(way, chat)

    async def noticed(self, notice: Notice) -> None:
        for seen, awaited in self._awaited.items():
            if awaited == (notice.kind, notice.chat, notice.user_id):
                seen.set()

    async def do(self, action: Action, group: Group | None = None, **request: Any) -> None:
        """Raises `UserError` unless it is known to be done. `request` answers a join request."""
        group, label = group or self.group(action.chat), LABELS[action.kind]
        number = await self.log.begin(action)
        try:
            await self._check_roles(group, action)
            await self._carry_out(group, action, request)
        except UserError as error:
            self.log.end(number, "failed", str(error))
            raise UserError(f"没有{label}：{error}") from error
        except SendFailedError as error:
            self.log.end(number, "failed", str(error))
            raise NotDoneError(f"没能{label}：{error}") from error
        except SendUnconfirmedError as error:
            self.log.end(number, "unconfirmed", str(error))
            raise NotDoneError(f"不确定{label}成功没有：{error}。请到 QQ 里确认") from error
        self.log.end(number, "done")

    async def _check_roles(self, group: Group, action: Action) -> None:
        """The bot's owner, a rule and the owner's page have the rank of the bot's account."""
        owners, asker = self._bot.config.owners, action.asker
        own = rank = await group.rank(group.account)
        if asker and asker not in owners and not (rank := await group.rank(asker)):
            raise UserError(f"{asker} 现在不是这个群的管理员")
        if action.kind == "recall" and action.user_id == group.account:
            return
        if not own:
            raise UserError("机器人不是这个群的管理员")
        if action.kind not in AGAINST:
            return
        if action.user_id in self._bot.accounts.connected:
            raise UserError("不能对机器人自己这么做；要它安静，可以发 /agent.mute")
        if action.user_id in owners and action.kind != "unmute":
            raise UserError("对方是机器人的主人")
        if (theirs := await group.rank(action.user_id)) >= min(rank, own):
            who = "群主" if theirs == RANKS["owner"] else "管理员"
            raise UserError(f"对方是{who}，{'你' if theirs >= rank else '机器人'}的身份不比他高")

    async def _carry_out(self, group: Group, action: Action, request: dict[str, Any]) -> None:
        whom, seconds = int(action.user_id), action.minutes * 60
        match action.kind:
            case "mute" | "unmute":
                call = partial(group.ask, "set_group_ban", user_id=whom, duration=seconds)
            case "kick":
                call = partial(group.ask, "set_group_kick", user_id=whom, reject_add_request=False)
            case "admit" | "reject":
                answer = request | {"sub_type": "add", "approve": action.kind == "admit"}
                call = partial(group.call, "set_group_add_request", **answer)
            case "mark" | "unmark":
                name = "set_essence_msg" if action.kind == "mark" else "delete_essence_msg"
                call = partial(group.call, name, message_id=int(action.messages[0]))
            case _:
                return await self._recall(group, action)
        await (self._confirmed(group, action, call) if action.kind in NOTICES else call())
        return None

    async def _confirmed(
        self, group: Group, action: Action, call: Callable[[], Awaitable[object]]
    ) -> None:
        """A client's answer proves nothing: only QQ's notice does, or the member's new state."""
        seen, doubt = asyncio.Event(), SendUnconfirmedError(NOT_SEEN)
        self._awaited[seen] = NOTICES[action.kind], action.chat, action.user_id
        try:
            try:
                await call()
            except SendUnconfirmedError as error:
                doubt = error
            if not (seen.is_set() or await _shows(group, action)):
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(seen.wait(), NOTICE_SECONDS)
                if not (seen.is_set() or await _shows(group, action)):
                    raise doubt
        finally:
            del self._awaited[seen]

    async def _recall(self, group: Group, action: Action) -> None:
        """One that its author has taken back meanwhile does not spare the rest."""
        aliases, errors, lines = action.messages, dict[str, SendError](), self._bot.store.lines
        for alias in aliases:
            try:
                await group.call("delete_msg", message_id=int(alias))
            except SendError as error:
                errors[alias] = error
                continue
            with contextlib.suppress(SendError):  # Only LLOneBot hides a refusal, and has `status`.
                if (await group.message(alias)).get("status") == "normal":
                    errors[alias] = SendUnconfirmedError(NOT_SEEN)
        gone = [x for one in aliases if one not in errors for x in lines.by_alias(action.chat, one)]
        await lines.forget((x.id for x in gone if x.user_id == action.user_id), "recall")
        if first := next(iter(errors.values()), None):
            partly = f"{len(aliases)} 条里有 {len(errors)} 条出错（{first}）"
            raise first if len(errors) == len(aliases) else SendUnconfirmedError(partly)


async def _shows(group: Group, action: Action) -> bool:
    """Lagrange does not say who is muted."""
    with contextlib.suppress(SendError, LookupError, TypeError, ValueError):
        if action.kind == "kick":
            return bool(members := await group.members()) and action.user_id not in members
        member = await group.member(action.user_id)
        if action.kind == "admit":
            return bool(member)
        left = float(member["shut_up_timestamp"]) - time.time()
        near = abs(left - action.minutes * 60) < CLOCK_SECONDS
        return left > 0 and near if action.minutes else left <= 0
    return False
