"""A story with a card, a book, variables, a table and notes, and ways to look into it."""

from sqlalchemy import select

from qunyou.features.lore.owner_tables import Table
from qunyou.features.stories.tables import metadata
from qunyou.testing import call
from tests.harness import private, stored_text, until
from tests.prompt.tavern import as_bytes, card
from tests.talk import rare

PLAYER = 20001
CHAT = private(PLAYER)
SEEDS = {"comment": "[InitVar]", "content": "好感: 0\n心事: 无", "enabled": False, "keys": []}
STICKY = {"keys": ["渡口"], "content": "渡口有棵老柳", "extensions": {"sticky": 3}}


async def set_up(bot, chat=CHAT, entries=(), **fields):
    book = {"entries": [SEEDS, STICKY, *entries]}
    await bot.upload("阿青.json", as_bytes(card(character_book=book, **fields)), use=True)
    bot.set(chat, roleplay=True)
    await bot.services.lore.tables.put(chat, Table("背包", ["名称"], [["铁剑"]]))


def answer(word, gain=1):
    """One step that leaves `word` in the variables, the table, the notes, memory and the chat."""
    return (
        rare("set_variable", path="好感", value=gain, add=True)
        + rare("set_variable", path="心事", value=word)
        + rare("update_table", table="背包", values={"名称": word})
        + rare("write_persist", path="线索", content=word)
        + rare("remember", content=f"记下{word}")
        + call("send_message", content=f"她说起{word}")
    )


async def say(bot, text, *answers, group=None, **fields):
    bot.model.queue(*answers)
    sent = await bot.ask(text, group=group, **fields)
    await until(lambda: not bot.services.stories.folder.busy)
    return "\n".join(sent)


async def restart(bot):
    """QQ goes on numbering its messages, or a repeated line would pass for a second delivery."""
    ids = bot.qq._ids
    await bot.restart()
    bot.qq._ids = ids


async def state(bot, chat=CHAT):
    """All of the present story, without ids and times."""
    stories, lore = bot.services.stories, bot.services.lore
    story = await stories.present(chat)
    lines = bot.runtime.store.lines.get(story.lines).values()
    told, head = stories.folder.current(chat)
    memories = await bot.services.memory.notes(chat, "episode", limit=10_000)
    return {
        "lines": [line.text for line in sorted(lines, key=lambda line: line.position)],
        "variables": lore.variables(chat, lore.books_of(chat)),
        "timers": lore.timers(chat),
        "notes": {name: note["text"] for name, note in story.state["persist"].items()},
        "tables": story.state["tables"],
        "summary": told.points(head),
        "memories": sorted(note.text for note in memories if not note.outdated),
    }


async def within_reach(bot, topic, **asker):
    """The prompt, and what every lookup finds on `topic`. The turn is then taken back."""
    lookups = rare("query_table", sql="select * from 背包") + rare("read_persist")
    for mode in ("search", "time", "episode", "aggregate", "hybrid"):
        lookups += call("query_memory", query=topic, mode=mode, limit=20)
    lookups += call("query_jargon", words=[topic]) + rare("summarize_chat")
    before = len(bot.model.requests)
    await say(bot, f"还记得之前说的{topic}吗", lookups, **asker)
    requests = bot.model.requests[before:]
    await say(bot, "/收回", **asker)
    return "\n".join(text for asked in requests for text in (asked.text, *asked.results))


def everything_stored(bot):
    """With what the saves keep compressed."""
    peek = bot.runtime.store.database.peek
    rows = [peek(lambda c, t=t: c.execute(select(t)).all()) for t in metadata.tables.values()]
    return stored_text(bot.data) + str([tuple(row) for some in rows for row in some])


def summarise(asked):
    """A summary that keeps each promise, and ends with the newest line."""
    rows = [row for row in asked.messages[-1]["content"].splitlines() if row]
    return "\n".join(dict.fromkeys([*(row for row in rows if "答应" in row), rows[-1][:60]]))
