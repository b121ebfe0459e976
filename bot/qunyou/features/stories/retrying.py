"""Taking back the last turn, and having its question answered again."""

import contextlib
import time
from collections.abc import AsyncIterator
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, update

from qunyou.agent.chat_state import ChatState
from qunyou.agent.commands import Order
from qunyou.agent.feature import Host
from qunyou.agent.intake import account_of
from qunyou.agent.turn import Deeds, Trigger, Turn
from qunyou.chat.outgoing import SendError
from qunyou.chat.types import Access, Chat, Line, Sender, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.lore.lore import Lore
from qunyou.features.lore.story import VARIABLES
from qunyou.features.memory.memory import Memory
from qunyou.features.stories import history, state, summary, turns
from qunyou.features.stories.state import TABLES
from qunyou.features.stories.turns import Exchange
from qunyou.features.tavern.notebook import SPACE as NOTES
from qunyou.prompt.scene import Block
from qunyou.prompt.transcript import as_data
from qunyou.store.tables import lines

RECALL_SECONDS, MAX_HINT_CHARS = 115, 500
NO_QUESTION = "找不到上一条回答对应的那句话，没法重来。可以发 /收回 去掉这条回答"
MOVED_ON = "故事刚刚又往下走了，先看看新的回答吧"
TOO_EARLY = "这一轮太早了，它对变量、表格和笔记的改动没能撤销"


class Taken(NamedTuple):
    exchange: Exchange
    deeds: list[tuple[str, str]]
    whole: bool
    """Its changes to the state were undone too."""


class Retrying:
    def __init__(self, bot: Host, lore: Lore, memory: Memory) -> None:
        self._bot, self._lore, self._memory = bot, lore, memory
        self._hints: dict[Chat, tuple[int, str]] = {}
        """The line that is being answered again, and what the player wished for."""

    async def retry(self, order: Order) -> str:
        bot, chat, hint = self._bot, order.chat, order.argument.strip()
        if len(hint) > MAX_HINT_CHARS or blocked_word(bot.config.settings, hint):
            raise UserError(f"提示最多 {MAX_HINT_CHARS} 个字，也不能含有屏蔽词")
        if reason := bot.silence.why(chat):
            raise UserError(f"现在没法重来：{reason}")
        async with self._at_rest(chat) as waiting:
            await bot.store.database.flush()
            last = bot.store.database.peek(lambda c: turns.last_exchange(c, chat, waiting.reset_at))
            if not last.asked:
                raise UserError(NO_QUESTION)
            if exceeded := bot.quotas.spend(chat, order.sender, minute=False):
                raise UserError(exceeded.reason)
            taken = await self._take_back(order, waiting.reset_at, question=False)
            self._hints[chat] = last.asked[-1].id, hint
            earlier = (Deeds(written=taken.deeds),) if taken.deeds else ()
            for line in taken.exchange.asked:
                own = line.user_id == order.sender.id
                sender = order.sender if own else Sender(line.user_id, line.name)
                trigger = Trigger(line, sender, counted=True, account=account_of(line))
                waiting.ask(trigger._replace(earlier=earlier, paid=own))
        return "" if taken.whole else TOO_EARLY

    async def back(self, order: Order) -> str:
        async with self._at_rest(order.chat) as waiting:
            taken = await self._take_back(order, waiting.reset_at, question=True)
        return "已收回上一轮，重新说吧" if taken.whole else f"已收回上一轮。{TOO_EARLY}"

    def prepare(self, turn: Turn) -> None:
        """The replaced answers join the new run, so an opt-out finds them by their question."""
        asked, hint = self._hints.get(turn.chat, (0, ""))
        line = next((t.line for t in turn.triggers if t.line.id == asked), None)
        if not line or turn.preview:
            return
        if hint:
            text = f"玩家希望这次回答（不是剧情里的话，不要提起）：{as_data(hint)}"
            turn.scene.notes.append(Block("重来的提示", "user", text))
        if line.run_id:
            earlier = update(lines).filter_by(chat=turn.chat.key, run_id=line.run_id, bot=True)
            moving = earlier.where(lines.c.position > line.position).values(
                run_id=turn.trace.run.id
            )
            self._bot.store.database.defer(lambda c: c.execute(moving))

    def finished(self, chat: Chat) -> None:
        self._hints.pop(chat, None)

    @contextlib.asynccontextmanager
    async def _at_rest(self, chat: Chat) -> AsyncIterator[ChatState]:
        """In a group the question under way may be another player's, so it is not cancelled."""
        began = time.time()
        async with self._bot.between_runs(chat, cancel=not chat.is_group) as waiting:
            recent = self._bot.store.lines.recent(chat, turns.SEARCHED_LINES, waiting.reset_at)
            spoke = any(line.bot and line.run_id and line.time > began for line in recent)
            if chat.is_group and (waiting.asked or spoke):
                raise UserError(MOVED_ON)
            yield waiting

    async def _take_back(self, order: Order, since: float, *, question: bool) -> Taken:
        chat, sender, lore, memory = order.chat, order.sender, self._lore, self._memory

        def undo(connection: Connection) -> Taken:
            asked, answer = exchange = turns.last_exchange(connection, chat, since)
            others = chat.is_group and any(line.user_id != sender.id for line in asked)
            if question and others and sender.access < Access.ADMIN:
                raise UserError("上一轮有别人的话，只有群管理员能收回")
            now = state.read(lore, chat, connection)
            earlier, deeds = turns.undone(connection, chat, exchange, now)
            going = [*asked * question, *answer]
            with state.writing(lore, chat, connection, now, earlier):
                made = memory.aside.notes_from(connection, [x.id for x in (*asked, *answer)])
                staying = {line.id for line in asked if not question}
                sound = memory.aside.digested_within(connection, made, staying)
                memory.aside.show_notes(connection, [*{*made} - {*sound}], shown=False)
                history.set_aside(connection, memory, [line.id for line in going])
                if question:
                    earlier_facts = memory.aside.replaced_by(connection, made)
                    memory.aside.show_notes(connection, earlier_facts, shown=True)
                if going:
                    summary.rewind(connection, lore.database, chat, going[0].position)
            lasting = answer and any(now[part] for part in (VARIABLES, NOTES, TABLES))
            return Taken(exchange, deeds or [], deeds is not None or not lasting)

        taken = await lore.database.write(undo)
        for line in taken.exchange.answer:
            await self._recall(line)
        return taken

    async def _recall(self, line: Line) -> None:
        """The line gives up its id in QQ, whose notice would otherwise take it from the saves."""
        bot, chat = self._bot, line.chat
        with bot.accounts.answering(chat, line.user_id):
            way = bot.accounts.transport(chat)
        in_time = line.alias and time.time() - line.time < RECALL_SECONDS
        if chat.is_simulated or not (
            in_time and way and way.onebot and way.account == line.user_id
        ):
            return
        naming = partial(_set_alias, line)
        await bot.store.database.write(partial(naming, ""))
        with contextlib.suppress(SendError):
            await way.call("delete_msg", message_id=int(line.alias.partition("@")[0]))
            return
        await bot.store.database.write(partial(naming, line.alias))


def _set_alias(line: Line, alias: str, connection: Connection) -> None:
    connection.execute(update(lines).filter_by(id=line.id), {"alias": alias})
