"""Beginning, saving and loading a chat's stories. Each is done between two runs."""

from dataclasses import replace

from sqlalchemy import Connection

from qunyou.agent.chat_state import CONTEXT, ChatState
from qunyou.agent.commands import Order
from qunyou.agent.feature import Host
from qunyou.agent.hooks import Save
from qunyou.agent.turn import Turn
from qunyou.chat.types import Access, Chat, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.memory.memory import Memory
from qunyou.features.stories import history, saves, state, summary, turns
from qunyou.features.stories.casting import Casting
from qunyou.features.stories.folding import Folder
from qunyou.features.stories.retrying import Retrying
from qunyou.features.stories.saves import Listed, Saves, Story
from qunyou.features.stories.settings import StorySettings
from qunyou.features.tavern.tavern import Tavern

MAX_SUMMARY_CHARS = 20_000


class Stories:
    def __init__(self, bot: Host[StorySettings], tavern: Tavern, memory: Memory) -> None:
        self.bot, self.lore, self.memory, self._tavern = bot, tavern.lore, memory, tavern
        self.database, self.plain_reset = bot.store.database, bot.router.commands["reset"]
        self.saves, self.casting, self.folder = Saves(self.lore, memory), Casting(bot), Folder(bot)
        self.retrying = Retrying(bot, self.lore, memory)

    def plays(self, chat: Chat) -> bool:
        """A group has a story only in role-play. A private chat is the person's own anyway."""
        return not chat.is_group or self.bot.config.settings.of(chat).roleplay

    async def prepare(self, turn: Turn) -> None:
        self.retrying.prepare(turn)
        if turn.settings.roleplay:
            self.casting.show(turn)
            self.folder.show(turn)

    async def finished(self, turn: Turn) -> Save | None:
        if not self.plays(turn.chat):
            return None
        self.retrying.finished(turn.chat)
        self.folder.start(turn.chat, turn.reset_at)
        return turns.recording(self.lore, turn)

    async def was_reset(self, chat: Chat) -> None:
        if (values := summary.of(self.database, chat)).peek():
            await values.update({}, replace=True)

    def listed(self, chat: Chat) -> list[Listed]:
        return self.database.peek(lambda c: saves.listed(c, chat))

    def is_personal(self, chat: Chat, name: str) -> bool:
        """Whether that save took along what the bot knew of a real person."""
        one = self.database.peek(lambda c: saves.find(c, chat, name))
        return one is not None and (
            not self.bot.config.settings.of(chat).roleplay
            or self.database.peek(lambda c: self.memory.aside.has_facts(c, one.memories))
        )

    def greetings(self, chat: Chat) -> list[str]:
        card = self.bot.personas.of(chat, self.bot.config.settings.of(chat)).card
        return card.greetings(group=chat.is_group)

    async def begin(self, order: Order, greeting: int = 1, card: str = "") -> tuple[str, bool]:
        """Returns the name under which the old story is kept, and whether a greeting was said."""
        chat = order.chat
        async with self.bot.between_runs(chat, cancel=True) as waiting:
            kept = await self._keep(waiting)
            if card:
                await self.casting.pick(chat, card)
            await self.database.write(lambda c: self.saves.switch(c, chat))
            self._tavern.chosen_greetings[chat] = greeting - 1
            return kept, not await self.plain_reset.run(replace(order, argument=""))

    async def save(self, order: Order, name: str) -> str:
        """Returns what became of an older save of that name."""
        chat, name = order.chat, saves.checked(name)
        if blocked_word(self.bot.config.settings, name):
            raise UserError("这个名字不能用，换一个吧")

        def keep(connection: Connection) -> str:
            if not (story := self._present(connection, waiting)).lines:
                raise UserError("故事还没有开始，没有什么可存的")
            old = saves.find(connection, chat, name)
            displaced = self.saves.demote(connection, chat, _own(order, old)) if old else ""
            id_ = self.saves.add(connection, chat, story, name, order.sender.id)
            turns.copy_last(connection, chat, 0, id_)
            return displaced

        async with self.bot.between_runs(chat) as waiting:
            return await self.database.write(keep)

    async def load(self, order: Order, one: Listed, card: str = "") -> str:
        """With `card`, the chat changes to it. Returns the name of the story that was left."""
        chat = order.chat

        def switch(connection: Connection) -> Story:
            story = self.saves.switch(connection, chat, saves.named(connection, chat, one.name).id)
            # In the same commit, or a stop would leave it with the other story's beginning.
            self.bot.store.values(chat, CONTEXT).write(connection, {"reset": story.reset})
            return story

        async with self.bot.between_runs(chat, cancel=True) as waiting:
            kept = await self._keep(waiting, one.id)
            if card:
                await self.casting.pick(chat, card)
            await self.bot.reset(chat, (await self.database.write(switch)).reset)
        return kept

    async def delete(self, order: Order, name: str) -> str:
        """A named save stays among the automatic ones for a while. Returns its name there."""
        chat = order.chat

        def remove(connection: Connection) -> str:
            if not (one := _own(order, saves.named(connection, chat, name))).automatic:
                return self.saves.demote(connection, chat, one)
            saves.remove(connection, chat, one.id)
            summary.drop_unused(connection, self.database, chat)
            return ""

        return await self.database.write(remove)

    async def present(self, chat: Chat) -> Story:
        async with self.bot.between_runs(chat) as waiting:
            return await self.database.write(lambda c: self._present(c, waiting))

    async def edit_summary(self, chat: Chat, text: str) -> None:
        if len(text) > MAX_SUMMARY_CHARS:
            raise UserError(f"前情提要最多 {MAX_SUMMARY_CHARS} 个字")
        await self.database.flush()
        if not self.database.peek(lambda c: history.latest(c, chat, 0, 1)):
            raise UserError("故事还没有开始。先开一个新故事，再来写提要")
        id_ = self.bot.store.new_id()
        await self.database.write(lambda c: summary.edit(c, self.database, chat, id_, text))

    async def _keep(self, waiting: ChatState, spared: int = 0) -> str:
        """In a transaction of its own, so that it is safe before the tables' file changes."""
        return await self.database.write(
            lambda c: self.saves.keep(c, waiting.chat, self._present(c, waiting), spared)
        )

    def _present(self, connection: Connection, waiting: ChatState) -> Story:
        chat = waiting.chat
        card = self.bot.config.settings.of(chat).card
        history.anchor(
            connection, chat, state.cited(state.read_values(self.lore, chat, connection))
        )
        return self.saves.present(connection, chat, card, waiting.reset_at)


def _own(order: Order, one: Listed) -> Listed:
    sender = order.sender
    if order.chat.is_group and one.user_id != sender.id and sender.access < Access.ADMIN:
        raise UserError("这个存档不是你存的，只有群管理员能覆盖或删除它")
    return one
