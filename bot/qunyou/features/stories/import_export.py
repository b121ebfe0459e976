"""Exporting a story, and importing one as a save."""

import asyncio
import time
from itertools import count
from pathlib import PurePath

from sqlalchemy import Connection

from qunyou.agent.importing import Report, Upload
from qunyou.agent.intake import MAX_STORED_CHARS
from qunyou.chat.types import Chat, Line, UserError
from qunyou.features.lore.lore import TIMERS
from qunyou.features.lore.owner_tables import Table
from qunyou.features.lore.scripting.variables import checked, oversize, split_blocks
from qunyou.features.lore.story import SOURCES, VARIABLES, digest, texts_in
from qunyou.features.stories import chat_file, history, saves, summary
from qunyou.features.stories.chat_file import Header, Message
from qunyou.features.stories.saves import MAX_NAME_CHARS, Story
from qunyou.features.stories.state import TABLES, State, cells_of
from qunyou.features.stories.stories import MAX_SUMMARY_CHARS, Stories
from qunyou.features.stories.summary import Summary
from qunyou.features.tavern.markup import without_html, without_thinking
from qunyou.features.tavern.notebook import MAX_FILE_CHARS, MAX_FILES
from qunyou.features.tavern.notebook import SPACE as NOTES
from qunyou.prompt.personas import PLAYERS
from qunyou.store.lines import ASIDE, STEP


async def export(stories: Stories, chat: Chat, name: str) -> bytes:
    """A save, or with no name the present story."""
    bot, present = stories.bot, None if name else await stories.present(chat)
    persona = bot.personas.of(chat, bot.config.settings.of(chat))

    def write(connection: Connection) -> bytes:
        story = present or saves.read(connection, saves.named(connection, chat, name).id)
        lines = [
            x for some in history.load(connection, story.lines) for x in some if x.written != ""
        ]
        if not lines:
            raise UserError("故事还没有开始，没有什么可导出的")
        lines.sort(key=lambda line: line.position)
        same = story.card == bot.config.settings.of(chat).card
        character = (persona.name or bot.config.names[0]) if same else story.card
        said = [(character if x.bot else persona.players.get(x.user_id, x.name), x) for x in lines]
        head = story.summary.head(connection)
        covered = [line.id for line in lines if head and line.position <= head.until]
        ours = {
            "notes": {name: note["text"] for name, note in story.state[NOTES].items()},
            "tables": story.state[TABLES],
            "pinned": story.summary.pinned,
        }
        metadata = {"variables": story.state[VARIABLES], "qunyou": ours}
        memory = {covered[-1]: head.text} if head and covered else {}
        return chat_file.render(character, metadata, said, memory)

    return await stories.database.read_fresh(write)


async def import_chat(stories: Stories, chat: Chat, upload: Upload) -> Report:
    """The present story is not touched."""
    store, tables = stories.bot.store, stories.lore.tables
    header, messages = await asyncio.to_thread(chat_file.parse, upload.name, upload.data)
    people = await stories.memory.people(chat)
    users = {name: user for user, names in people.names.items() for name in names}
    users |= {name: user for user, name in store.values(chat, PLAYERS).peek().items()}
    start = store.lines.next_position(chat)
    said = await asyncio.to_thread(_as_lines, stories, chat, messages, users, start)
    if not (lines := [line for _, line in said]):
        raise UserError("说话的人选择了不被记住，没有导入")
    state = _state(header, messages, lines)
    told = Summary(
        [], summary.as_points("\n".join(header.chat_metadata.qunyou.pinned)[:MAX_SUMMARY_CHARS])
    )
    covered = max((at for at, (one, _) in enumerate(said, 1) if one.extra.memory), default=0)
    cards = stories.bot.personas.cards
    card = cards.find(header.character_name) if header.character_name else None

    def keep(connection: Connection) -> str:
        stem = PurePath(upload.name).stem[: MAX_NAME_CHARS - 3]
        names = (f"{stem}-{n}" if n > 1 else stem for n in count(1))
        name = saves.checked(next(one for one in names if not saves.find(connection, chat, one)))
        store.lines.insert(connection, lines)
        history.add(connection, lines)
        if covered:
            told.folds.append(store.new_id())
            text = "\n".join(
                summary.as_points(said[covered - 1][0].extra.memory[:MAX_SUMMARY_CHARS])
            )
            summary.add_fold(connection, told.folds[0], None, lines[:covered], text)
        ids, playing = (
            [line.id for line in lines],
            card or stories.bot.config.settings.of(chat).card,
        )
        stories.saves.add(
            connection, chat, Story(playing, lines[0].position, ids, [], told, state), name, ""
        )
        return name

    name = await stories.database.write(keep)
    for table in state[TABLES].keys() - tables.outlines.get(chat.key, {}).keys():
        await tables.put(chat, Table(table, state[TABLES][table]["columns"], []))
    report = [f"已导入为存档「{name}」：{len(lines)} 条消息", "点它的“读取”就能接着玩。"]
    if days := stories.memory.config.settings.of(chat).memory_retention_days:
        report.append(f"这个会话的消息只保留 {days} 天，文件里更早的消息很快会被删除。")
    return Report(report)


def _as_lines(
    stories: Stories, chat: Chat, messages: list[Message], users: dict[str, str], start: float
) -> list[tuple[Message, Line]]:
    """A group's speakers are found in `users`, by name, so their opt-outs reach these lines."""
    store, zone, now = stories.bot.store, stories.bot.config.settings.zone, time.time()
    said: list[tuple[Message, Line]] = []
    run = None
    for one in messages:
        if one.is_user and (not said or said[-1][1].bot):
            run = store.new_id()  # No run made them, but it tells what answers what.
        user = users.get(one.name, one.name) if chat.is_group else chat.id
        when = min(max(one.time(zone) or now, 1), now)
        text = (one.mes if one.is_user else without_thinking(split_blocks(one.mes)[0])).strip()
        line = Line(store.new_id(), chat, when, user if one.is_user else "", one.name[:60], "")
        line.text = text[:MAX_STORED_CHARS]
        if not one.is_user and "<" in line.text:
            shown = without_html(one.extra.display_text[:MAX_STORED_CHARS] or line.text)
            line.text, line.written = shown, line.text
        line.bot, line.run_id, line.hidden = not one.is_user, run, ASIDE
        line.position = start + len(said) * STEP
        said.append((one, line))
    barred = {x.run_id for _, x in said if stories.memory.opted_out(chat, x.user_id)}
    return [(one, line) for one, line in said if line.run_id not in barred]


def _state(header: Header, messages: list[Message], lines: list[Line]) -> State:
    """Its words count as coming from each player's last line, so forgetting them reaches it."""
    metadata = header.chat_metadata
    latest = next((one.own_variables for one in reversed(messages) if one.own_variables), {})
    variables = checked(metadata.variables | latest)
    if oversize({}, variables):
        raise UserError("文件里的变量太多，存不下")
    notes = metadata.qunyou.notes
    if len(notes) > MAX_FILES or any(len(text) > MAX_FILE_CHARS for text in notes.values()):
        raise UserError(f"笔记最多 {MAX_FILES} 篇，每篇 {MAX_FILE_CHARS} 个字")
    tables = [Table(name, grid.columns, grid.rows) for name, grid in metadata.qunyou.tables.items()]
    for table in tables:
        table.check()
        if any(len(row) != len(table.columns) for row in table.rows):
            raise UserError(f"表格 {table.name} 有的行和列名对不上")
    cited = sorted({line.user_id: line.id for line in lines if not line.bot}.values())[-10:]
    holders = {"": variables} | {table.name: table.rows for table in tables}
    return {
        VARIABLES: variables,
        TIMERS: {},
        SOURCES: {k: {digest(text): cited for text in texts_in(v)} for k, v in holders.items()},
        NOTES: {name: {"text": text, "sources": cited} for name, text in notes.items()},
        TABLES: {table.name: cells_of(table) for table in tables},
    }
