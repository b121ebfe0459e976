"""Imported lines are digested only when the owner, having seen the likely cost, says so."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from qunyou.agent.feature import Host
from qunyou.chat.types import IMPORTED, Chat, Line
from qunyou.features.memory import index
from qunyou.features.memory.batch import LINE_CHARS
from qunyou.features.memory.digest import ANSWER_TOKENS, MAX_BATCH_CHARS
from qunyou.features.memory.pacing import paced
from qunyou.features.memory.settings import MemorySettings
from qunyou.features.memory.tables import undigested
from qunyou.llm.meter import priced
from qunyou.store.lines import Reason
from qunyou.store.tables import lines

LINE_TOKENS, USUAL_ANSWER = 8, 600
"""A line's number and speaker; and one answer. A character of text counts as a token."""
IN_RANGE = (
    lines.c.id.between(undigested.c.first, undigested.c.last),
    # Without the IS, SQLite indexes these two columns and reads every line for each range.
    ((lines.c.verdict == IMPORTED) & (lines.c.hidden == "")).is_(True),
)


class Estimate(NamedTuple):
    chat: Chat
    lines: int
    calls: int
    tokens: int
    yuan: tuple[float, float] | None
    """With usual answers and with the longest. None if the model has no price."""
    obstacle: str

    def __str__(self) -> str:
        if self.obstacle:
            return f"{self.lines:,} 条旧消息还不能整理：{self.obstacle}"
        cost = "模型没有填价格，算不出费用"
        if self.yuan:
            cost = "约 {:.2f} 元，模型写得长时可到 {:.2f} 元".format(*self.yuan)
        calls = f"约 {self.calls:,} 次调用、{self.tokens:,} token"
        return f"整理 {self.lines:,} 条旧消息需要{calls}；{cost}"


def hold(connection: Connection, added: Sequence[Line]) -> None:
    """Lines of one chat, whose ids were made one after another."""
    if ids := [line.id for line in added]:
        index.set_waiting(connection, ids, False)
        lengths = [min(len(line.text), LINE_CHARS) for line in added if not line.hidden]
        row = {"chat": added[0].chat.key, "first": min(ids), "last": max(ids)}
        connection.execute(insert(undigested), row | {"lines": len(lengths), "chars": sum(lengths)})


def sizes(connection: Connection) -> list[tuple[str, int, int]]:
    """Each chat that has such lines, with their number and their characters."""
    number = select(func.count(lines.c.id)).where(*IN_RANGE).correlate(undigested)
    length = number.with_only_columns(func.sum(func.min(func.length(lines.c.text), LINE_CHARS)))
    query = select(
        undigested.c.chat,
        func.sum(func.coalesce(undigested.c.lines, number.scalar_subquery())),
        func.sum(func.coalesce(undigested.c.chars, length.scalar_subquery())),
    )
    rows = connection.execute(query.group_by(undigested.c.chat))
    return [(key, count, size) for key, count, size in rows if count]


def _drop_counts(connection: Connection, going: Sequence[Line], _: Reason) -> None:
    if ids := [line.id for line in going if line.verdict == IMPORTED]:
        touched = (undigested.c.first <= max(ids)) & (undigested.c.last >= min(ids))
        counted = update(undigested).where(touched, undigested.c.lines.is_not(None))
        connection.execute(counted.values(lines=None, chars=None))


class Undigested:
    def __init__(self, bot: Host[MemorySettings], digests: Callable[[Chat], bool]) -> None:
        self._config, self._models, self._database = bot.config, bot.models, bot.store.database
        self._digests = digests
        bot.on_forget(_drop_counts)

    async def estimates(self) -> list[Estimate]:
        rows = await self._database.read(sizes)
        return [self._estimate(Chat.parse(key), count, size) for key, count, size in rows]

    async def release(self, chat: Chat) -> None:
        """Let the digests have them."""
        while await paced(self._database.write(partial(_release_some, chat=chat))):
            pass

    def _obstacle(self, chat: Chat) -> str:
        if not self._digests(chat):
            return "这个会话关闭了“整理记忆”，或者在角色扮演"
        return "" if self._models.has("memory") else "还没有可用的模型"

    def _estimate(self, chat: Chat, count: int, chars: int) -> Estimate:
        if obstacle := self._obstacle(chat):
            return Estimate(chat, count, 0, 0, None, obstacle)
        model, text = self._models.model("memory"), chars + count * LINE_TOKENS
        room = min(MAX_BATCH_CHARS, self._models.context_size("memory") // 2)
        batch = self._config.settings.memory_batch_lines * 3 // 2
        calls = math.ceil(max(count / batch, text / room))
        taken = math.ceil(text / calls) + len(self._config.prompt("digest"))
        low, high = (calls * priced(model, taken, 0, n).yuan for n in (USUAL_ANSWER, ANSWER_TOKENS))
        yuan = (low, high) if model.entry.pricing else None
        return Estimate(chat, count, calls, calls * (taken + USUAL_ANSWER), yuan, "")


def _release_some(connection: Connection, chat: Chat) -> bool:
    first = connection.scalar(select(undigested.c.first).filter_by(chat=chat.key).limit(1))
    ids = connection.scalars(select(lines.c.id).where(*IN_RANGE, undigested.c.first == first)).all()
    index.set_waiting(connection, ids, True)
    connection.execute(delete(undigested).filter_by(first=first))
    return first is not None
