"""The functions that advance a story's variables and tables."""

import asyncio
from contextlib import closing
from typing import Any

from qunyou.agent.context import RunContext
from qunyou.chat.types import Chat
from qunyou.features.lore.hooks import Hooks
from qunyou.features.lore.owner_tables import TableDraft
from qunyou.features.lore.scripting.placeholders import shown
from qunyou.features.lore.scripting.variables import (
    Update,
    steps,
)
from qunyou.features.lore.table_queries import Queries
from qunyou.llm.parsing import loads
from qunyou.tools.plugin import Builtins, FunctionPlugin


def story_functions(hooks: Hooks) -> FunctionPlugin:
    lore, plugin = hooks.lore, Builtins()

    def no_variables(chat: Chat) -> str | None:
        used = lore.files.books and any(book.has_variables for book in lore.books_of(chat))
        return None if used else "这个会话的世界书没有用到变量"

    def no_tables(chat: Chat) -> str | None:
        return None if chat.key in lore.tables.outlines else "这个会话没有表格"

    @plugin.function(rare=True, where=no_variables)
    async def set_variable(ctx: RunContext, path: str, value: Any, add: bool = False) -> str:
        """修改剧情变量，path 如 阿青.好感度；add=true 表示加上 value。"""
        if isinstance(value, str) and value.lstrip().startswith(("[", "{", "true", "false")):
            value = value if (parsed := loads(value)) is None else parsed
        hooks.draft(ctx.turn).apply(Update("add" if add else "set", steps(path), value))
        return "已更新"

    @plugin.function(rare=True, effect="read", where=no_tables)
    async def query_table(ctx: RunContext, sql: str) -> str:
        """用 SQLite 的 SELECT 查询这个会话的表格。"""
        drafts = [draft.table for draft in hooks.draft(ctx.turn).tables.values()]

        def select() -> str:
            with closing(Queries(lore.tables, ctx.chat, drafts)) as queries:
                return shown(queries.select(sql)) or "没有结果"

        return await asyncio.to_thread(select)

    @plugin.function(rare=True, where=no_tables)
    async def update_table(
        ctx: RunContext,
        table: str,
        values: dict[str, Any] | None = None,
        where: dict[str, Any] | None = None,
    ) -> str:
        """改表格，参数形如 {列: 值}。只给 values 是加行，只给 where 是删行，都给是修改。"""
        cells, wanted = ({k: shown(v) for k, v in (d or {}).items()} for d in (values, where))
        stored = await asyncio.to_thread(lore.tables.read, ctx.chat, table)
        drafts = hooks.draft(ctx.turn).tables
        draft = drafts.get(stored.name) or TableDraft(stored, stored)
        draft.table, report = await asyncio.to_thread(draft.table.updated, cells, wanted)
        draft.edits.append((cells, wanted))
        drafts[stored.name] = draft
        return report

    return plugin
