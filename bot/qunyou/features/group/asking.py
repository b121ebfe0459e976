"""What an admin asked for in one run: whom they mean, and whether they plainly said so."""

import contextlib
import re
from collections import defaultdict

from qunyou.adapters.segments import first_name
from qunyou.agent.context import RunContext
from qunyou.chat.outgoing import SendError
from qunyou.chat.types import UserError
from qunyou.features.group.actions import Actions
from qunyou.features.group.records import Action, Kind
from qunyou.features.group.wording import Wording, plain_name
from qunyou.prompt.transcript import as_name

MAX_LISTED = 5


class Asking:
    """Unless the admin's own words order the action, QQ is not even asked who is in the group."""

    def __init__(self, ctx: RunContext, actions: Actions, kind: Kind, name: str = "") -> None:
        turn, self._ctx, self._actions = ctx.turn, ctx, actions
        own = [t for t in (*turn.triggers, *turn.added) if t.sender.id == ctx.sender.id]
        heard = [trigger.heard for trigger in own if trigger.heard]
        quoted = [one.quoted for one in heard if one.quoted]
        lines = [*turn.scene.history, *turn.scene.quoted.values(), *quoted]
        self.names = {line.user_id: line.name for line in lines if not line.bot}
        self._mentioned = {whom for one in heard for whom in one.message.mentions} - {"all"}
        self._quoted = {line.user_id for line in quoted if not line.bot}
        self._quotes = [one.message.quote for one in heard if one.message.quote]
        self._authors = {line.alias: line.user_id for line in lines}
        self._roster = defaultdict[str, set[str]](set, {whom: set() for whom in self._mentioned})
        for line in (line for line in lines if not line.bot):
            self._roster[line.user_id].add(plain_name(line.name))
        # A voice message's words may be misheard, or a recording of someone else.
        written = (
            one.message for one in heard if all(m.kind != "voice" for m in one.message.media)
        )
        typed = "\n".join(message.words for message in written)
        self._wording = Wording(typed, self.names.values())
        called = any(one.address or one.naming for one in heard)
        self._ordered = called and not turn.added and self._wording.orders(kind, name)

    async def person(self, name: str) -> str:
        """The id of the one member who goes by `name`. Raises `UserError` for the model."""
        await self._complete_roster()
        wanted = plain_name(re.sub(r"^@|\(\d\)$", "", name.strip()))
        roster, pointed = self._roster, self._mentioned or self._quoted
        found = {wanted} & roster.keys() or {id_ for id_ in roster if wanted in roster[id_]}
        found = found or {id_ for id_ in roster if any(wanted in n for n in roster[id_])}
        found = found & pointed or found
        if not found:
            raise UserError(f"没有执行：找不到“{as_name(name)}”。请管理员 @ 那个人再说一次")
        if len(found) > 1:
            some = "、".join(map(self.describe, sorted(found)[:MAX_LISTED]))
            raise UserError(f"没有执行：有 {len(found)} 个人对得上：{some}。请问管理员是哪一个")
        return min(found)

    async def messages(self, numbers: list[int]) -> dict[str, tuple[str, ...]]:
        """Platform ids by author. With no numbers, of the quoted message, even if not stored."""
        await self._complete_roster()
        aliases = [self._alias(number) for number in numbers] or self._quotes[-1:]
        found = defaultdict[str, tuple[str, ...]](tuple)
        for alias in dict.fromkeys(aliases):
            if self._ordered and alias not in self._authors:
                with contextlib.suppress(SendError, LookupError, TypeError, ValueError):
                    message = await self._actions.group(self._ctx.chat).message(alias)
                    self._authors[alias] = str(int(message["sender"]["user_id"]))
            if alias not in self._authors:
                raise UserError("没有执行：找不到那条消息")
            found[self._authors[alias]] += (alias,)
        if not found:
            raise UserError("没有执行：请给出消息的编号，或者请管理员引用那条消息再说一次")
        return found

    def is_plain(self, action: Action) -> bool:
        """The admin's line names this action, for this person alone, and for this long."""
        if not self._ordered or action.minutes > self._wording.most_minutes:
            return False
        named = self._mentioned | self._wording.people(self._roster)
        named.discard(self._ctx.turn.transport.account)
        if action.messages and self._quotes:
            return list(action.messages) == self._quotes and named <= {action.user_id}
        return (named or self._quoted) == {action.user_id}

    def describe(self, user_id: str) -> str:
        name = self.names.get(user_id)
        return f"{as_name(name)}（{user_id}）" if name else user_id

    def _alias(self, number: int) -> str:
        line = self._ctx.turn.line(number)
        if not line or not (line.chat.is_simulated or re.fullmatch(r"-?\d+", line.alias)):
            raise UserError(f"没有执行：找不到消息 #{number}")
        return line.alias

    async def _complete_roster(self) -> None:
        """Namesakes who have not spoken count too."""
        if not self._ordered or self._ctx.chat.is_simulated:
            return
        try:
            members = await self._actions.group(self._ctx.chat).members()
        except SendError:
            members = {}
        for user_id, member in members.items():
            names = [name for key in ("card", "nickname") if (name := first_name(member, key))]
            self._roster[user_id].update(map(plain_name, names))
            self.names.setdefault(user_id, names[0] if names else "")
