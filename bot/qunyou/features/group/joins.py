"""Those who ask to join. Their words go only into notices, which are not stored."""

import contextlib
import re
import time
import unicodedata
from collections import defaultdict, deque

from qunyou.agent.commands import Order
from qunyou.agent.feature import Host
from qunyou.agent.hooks import Notice
from qunyou.chat.outgoing import Text
from qunyou.chat.types import Chat, UserError
from qunyou.config.blocked import PATTERN_SECONDS, blocked_word
from qunyou.config.safety import pattern_of
from qunyou.features.group.actions import Actions, Group, NotDoneError
from qunyou.features.group.records import LABELS, Action, Applicant, Applicants, Kind
from qunyou.features.group.settings import GroupSettings

MAX_COMMENT_CHARS, MAX_SHOWN_CHARS = 500, 80
MAX_NOTICES_PER_HOUR = MAX_LISTED = 10
QUESTION = re.compile(r"\A问题[:：].*?\n答案[:：]", re.DOTALL)
HOW = "同意：/agent.admit {0}\n拒绝：/agent.reject {0}"
KEPT = "入群申请（内容不留底）"


class Joins:
    def __init__(self, bot: Host[GroupSettings], actions: Actions) -> None:
        self._bot, self._actions = bot, actions
        self.waiting = Applicants(bot.store.database)
        self._told = defaultdict[Chat, deque[float]](lambda: deque(maxlen=MAX_NOTICES_PER_HOUR))

    async def noticed(self, notice: Notice) -> None:
        chat, user_id = notice.chat, notice.user_id
        if notice.kind == "joined" and any(a.user_id == user_id for a in self.waiting.all(chat)):
            await self.waiting.remove(chat, user_id)
        elif notice.kind == "apply" and self._bot.silence.attends(chat, notice.account):
            comment = notice.text[:MAX_COMMENT_CHARS]
            await self._apply(
                Applicant(chat, user_id, notice.account, notice.ref, comment, time.time())
            )

    async def _apply(self, new: Applicant) -> None:
        settings = self._bot.config.settings.of(new.chat)
        right = any(
            _matches(entry, QUESTION.sub("", new.comment)) for entry in settings.join_answers
        )
        if right and not await self._actions.log.was_kicked(new.chat, new.user_id):
            with contextlib.suppress(UserError):  # The log has the cause, and people take over.
                await self.answer(new, "admit", reason="回答符合规则")
                return
        if settings.join_requests == "off":
            return
        repeat = any(one[:5] == new[:5] for one in self.waiting.all(new.chat))
        await self.waiting.add(new)
        told, now = self._told[new.chat], time.monotonic()
        if repeat or (len(told) == MAX_NOTICES_PER_HOUR and now - told[0] < 3600):
            return
        told.append(now)
        text = f"{self._describe(new)}\n{HOW.format(new.user_id)}"
        if settings.join_requests == "group" and not self._bot.silence.why(new.chat, "message"):
            await self._bot.outbox.notify(new.chat, Text(text), kept=KEPT)
        await self._bot.outbox.tell_owners(text, kept=KEPT)

    async def answer(self, one: Applicant, kind: Kind, asker: str = "", reason: str = "") -> str:
        """Raises `UserError`. Rejecting is also how an expired request is cleared."""
        if not (link := self._bot.accounts.connected.get(one.account)):
            raise UserError(f"账号 {one.account} 没有连上，连上之后再试")
        action = Action(one.chat, kind, one.user_id, asker, reason)
        try:
            await self._actions.do(action, Group(link.transport, one.chat), flag=one.flag)
        except NotDoneError as error:
            if kind == "admit":
                raise UserError(f"{error}。申请如果已经过期或有人处理过，拒绝它即可") from error
            await self.waiting.remove(one.chat, one.user_id)
            raise UserError(f"{error}。申请已从名单里去掉，如果还在，请到 QQ 里处理") from error
        await self.waiting.remove(one.chat, one.user_id)
        return f"已{LABELS[kind]}：{one.user_id}"

    def in_use(self, order: Order) -> bool:
        bot, chats = self._bot, [order.chat]
        if bot.silence.is_owners(order.chat):
            chats = [known.chat for known in bot.store.chats.all()]
        on = (c.is_group and bot.config.settings.of(c).join_requests != "off" for c in chats)
        return any(on) or bool(self._seen_from(order.chat))

    async def show(self, order: Order) -> str:
        if not (waiting := self._seen_from(order.chat)):
            return "没有人在等入群"
        more = [f"一共 {len(waiting)} 个，其余的在 WebUI 的群管理页"] * (len(waiting) > MAX_LISTED)
        return "\n".join([*map(self._describe, waiting[:MAX_LISTED]), *more, HOW.format("QQ号")])

    async def decide(self, kind: Kind, order: Order) -> str:
        """The number is always typed: someone else may have applied a moment ago."""
        user_id, *group = re.findall(r"\d+", unicodedata.normalize("NFKC", order.argument)) or [""]
        found = [
            one
            for one in self._seen_from(order.chat)
            if one.user_id == user_id and group in ([], [one.chat.id])
        ]
        if not found:
            raise UserError("请写上申请人的 QQ 号；/agent.joins 可以看到谁在等")
        if len(found) > 1:
            groups = " 或 ".join(one.chat.id for one in found)
            raise UserError(f"他申请了不止一个群，请在 QQ 号后面加上群号：{groups}")
        return await self.answer(found[0], kind, order.sender.id, "命令")

    def _seen_from(self, chat: Chat) -> list[Applicant]:
        """A group sees its own, and the owner's private chat all."""
        return self.waiting.all(None if self._bot.silence.is_owners(chat) else chat)

    def _describe(self, one: Applicant) -> str:
        answer = " ".join(QUESTION.sub("", one.comment).split())[:MAX_SHOWN_CHARS]
        if blocked_word(self._bot.config.settings, answer):
            answer = "含有屏蔽词，不在这里显示"
        said = f"回答「{answer.replace('」', '')}」" if answer else "没有留言"
        return f"{one.user_id} 申请加入群 {one.chat.id}，{said}"


def _matches(entry: str, answer: str) -> bool:
    """The whole answer, or a list of guesses would get in."""
    if not (pattern := pattern_of(entry)):
        return _plain(entry) == _plain(answer)
    import regex

    with contextlib.suppress(TimeoutError):
        text = unicodedata.normalize("NFKC", answer).strip()
        return bool(regex.search(pattern, text, regex.IGNORECASE, timeout=PATTERN_SECONDS))
    return False


def _plain(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip("。.!~") or text
