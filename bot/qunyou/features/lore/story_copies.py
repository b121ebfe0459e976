"""The owner's changes to a chat's variables and tables, each leaving the old ones in the trash."""

import asyncio
from collections.abc import Collection
from dataclasses import asdict
from functools import partial
from typing import Any

from sqlalchemy import Connection

from qunyou.agent.trash import DISPLACED, SWAPPED, Copy, Restorer
from qunyou.chat.types import Chat
from qunyou.features.lore.lore import TIMERS, Lore
from qunyou.features.lore.owner_tables import Table
from qunyou.features.lore.story import SOURCES, VARIABLES, without
from qunyou.store.lines import is_kept


def register(lore: Lore) -> None:
    restore = partial(_restore, lore)
    lore.trash.kinds |= {
        "variables": Restorer("故事的变量", restore, _forgetting),
        "table": Restorer("故事的表格", restore, _forgetting),
    }


async def put_variables(lore: Lore, chat: Chat, values: dict[str, Any], why: str) -> bool:
    """Say whether a copy was kept."""

    def swap(connection: Connection) -> bool:
        variables = lore.values(chat, VARIABLES)
        old = variables.read(connection)
        variables.write(connection, values, replace=True)
        if kept := bool(old) and old != values:
            sources = lore.values(chat, SOURCES).read(connection).get("", {})
            lore.trash.add(connection, _copy("variables", "变量", why, "", chat, old, sources))
        return kept

    return await lore.database.write(swap)


async def put_table(lore: Lore, chat: Chat, name: str, table: Table | None, why: str) -> bool:
    """None deletes it. Say whether a copy was kept."""
    tables, copy = lore.tables, None
    if name.lower() in map(str.lower, tables.outlines.get(chat.key, ())):
        sources = lore.values(chat, SOURCES).peek()
        if (old := await asyncio.to_thread(tables.read, chat, name)) != table:
            detail = f"{len(old.rows)} 行：{'、'.join(old.columns)}"
            copy = _copy("table", old.name, why, detail, chat, asdict(old), sources.get(old.name))
    async with lore.trash.keeping(copy):
        await (tables.put(chat, table) if table else tables.drop(chat, name))
    return bool(copy)


async def reset(lore: Lore, chat: Chat) -> None:
    """Start the story over. The tables are the owner's, and stay."""
    # A stranger's private chat must not be able to crowd the owner's copies out.
    if not chat.is_simulated and (chat.is_group or chat.id in lore.config.owners):
        await put_variables(lore, chat, {}, "重置会话")
    for space in (VARIABLES, TIMERS):
        await lore.values(chat, space).update({}, replace=True)


async def wipe(lore: Lore, chat: Chat) -> None:
    for name in [*lore.tables.outlines.get(chat.key, ())]:
        await put_table(lore, chat, name, None, "清空试聊")


def _copy(
    kind: str,
    name: str,
    why: str,
    detail: str,
    chat: Chat,
    content: dict[str, Any],
    sources: dict[str, list[int]] | None,
) -> Copy:
    data = {"kind": kind, "content": content, "sources": sources or {}}
    lines = {line for ids in (sources or {}).values() for line in ids}
    return Copy(kind, name, why, detail, data, chat=chat, lines=lines)


def _forgetting(data: Any, ids: Collection[int]) -> Any:
    doomed = {text for text, lines in data["sources"].items() if any(n in ids for n in lines)}
    content = data["content"]
    if data["kind"] == "table":
        content |= {"rows": [[without(cell, doomed) for cell in row] for row in content["rows"]]}
    else:
        content = without(content, doomed)
    sources = {text: lines for text, lines in data["sources"].items() if text not in doomed}
    return data | {"content": content, "sources": sources}


async def _restore(lore: Lore, copy: Copy) -> str:
    """The texts get their sources back, so that forgetting still reaches them."""
    chat = copy.chat
    assert chat
    gone = lore.database.peek(lambda c: {n for n in copy.lines if not is_kept(c, n)})
    data, cited = _forgetting(copy.data, gone), set(copy.lines)
    content, holder = data["content"], data["content"]["name"] if copy.kind == "table" else ""
    if holder:
        swapped = await put_table(lore, chat, holder, Table(**content), DISPLACED)
    else:
        swapped = await put_variables(lore, chat, content, DISPLACED)
    sources = {text: lines for text, lines in data["sources"].items() if cited.issuperset(lines)}
    await lore.database.write(lambda c: lore.story.adopt(c, chat, holder, sources))
    return f"已找回{f'表格 {holder}' if holder else '变量'}" + SWAPPED * swapped
