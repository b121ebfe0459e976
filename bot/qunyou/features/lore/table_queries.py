"""Other people's SQL. It runs on a copy in memory that holds one chat's tables and nothing else."""

import re
import sqlite3
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from qunyou.chat.types import Chat, UserError
from qunyou.features.lore.owner_tables import MAX_CHARS, MAX_ROWS, OwnerTables, Table

QUERY_SECONDS = 0.5
READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
SIGNS = ("=", "==", "!=", "<>", ">", ">=", "<", "<=", "LIKE", "NOT LIKE")
TESTS = {
    "whereIn": "IN ({})",
    "whereNotIn": "NOT IN ({})",
    "whereBetween": "BETWEEN ? AND ?",
    "whereLike": "LIKE ?",
    "whereNull": "IS NULL",
    "whereNotNull": "IS NOT NULL",
}
CAUSES = {
    "interrupted": "查询时间太长，已被停止",
    "authoriz": "只能查询，不能修改",
    "may not be modified": "只能查询，不能修改",
    "no such table: ": "这个会话没有表 {}",
    "no such column: ": "表里没有列 {}",
}
Row = dict[str, Any]


class Step(NamedTuple):
    """One call of a `db.表.where(…).get(…)` chain."""

    name: str
    arguments: list[Any]


class Queries:
    """Read-only queries that share one time limit. Make, use and close it on one worker thread."""

    def __init__(self, tables: OwnerTables, chat: Chat, drafts: Sequence[Table] = ()) -> None:
        self._tables, self._chat = tables, chat
        self._drafts = {table.name: table for table in drafts}
        self._uncopied = set(tables.outlines.get(chat.key, ()))
        self._copy = sqlite3.connect(":memory:", isolation_level=None)
        self._copy.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 4 * MAX_CHARS)
        self._copy.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 200)
        self._seconds = QUERY_SECONDS

    def close(self) -> None:
        self._copy.close()

    def select(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        try:
            for name in [name for name in self._uncopied if name.lower() in sql.lower()]:
                self._load(self._drafts.get(name) or self._tables.read(self._chat, name))
                self._uncopied.remove(name)
            return self._guarded(sql, values)
        except (sqlite3.Error, OverflowError, ValueError, MemoryError) as error:
            sign = next((sign for sign in CAUSES if sign in str(error)), None)
            cause = (
                CAUSES[sign].format(str(error).removeprefix(sign)) if sign else f"SQL 有误：{error}"
            )
            raise UserError(cause) from None

    def cell(self, path: list[str]) -> Any:
        """表/行/列, where the row is the first that has a cell with that text."""
        if len(path) != 3:
            raise UserError("单元格应该写成 表/行/列")
        table = self._tables.read(self._chat, path[0])
        return next((row[table.place(path[2])] for row in table.rows if path[1] in row), None)

    def chain(self, table: str, steps: Sequence[Step]) -> Any:
        """A value, a list of values, a row or a list of rows, as the last step asks."""
        query = _Query(table)
        try:
            for place, step in enumerate(steps, 1):
                if not query.narrow(step):
                    if place < len(steps):
                        raise ValueError(step.name)
                    return self._finish(query, step)
            return self._finish(query, Step("all", []))
        except (ValueError, TypeError, IndexError):
            raise UserError(f"查询里的 {step.name}(…) 不认识，或者参数不对") from None

    def _finish(self, query: "_Query", step: Step) -> Any:
        name, given = step
        if name in ("all", "first", "exists"):
            rows = self.select(query.sql("*"), query.values)
            return {"all": rows, "first": rows[:1], "exists": bool(rows)}[name]
        if name in ("get", "list"):
            column = _quoted(given[0])
        elif name in ("value", "expr", "calc"):
            column = str(given[0])
        elif name == "count":
            column = "count(*)"
        elif name == "rand":
            low, high = sorted(map(int, given))
            column = f"{low} + abs(random() % {high - low + 1})"
        elif name in ("max", "min") and not query.table:
            return (max if name == "max" else min)(map(float, given))
        elif name in ("sum", "avg", "max", "min"):
            column = f"{'total' if name == 'sum' else name}({_quoted(given[0])})"
        else:
            raise ValueError(name)
        values = [next(iter(row.values())) for row in self.select(query.sql(column), query.values)]
        return values if name == "list" else next(iter(values), None)

    def _load(self, table: Table) -> None:
        def declared(place: int, column: str) -> str:
            numeric = all(NUMBER.fullmatch(row[place]) for row in table.rows if row[place])
            return f"{_quoted(column)} {'NUMERIC' if numeric else 'TEXT'}"

        columns = ", ".join(declared(*pair) for pair in enumerate(table.columns))
        self._copy.execute(f"CREATE TABLE {_quoted(table.name)} ({columns})")
        self._copy.executemany(
            f"INSERT INTO {_quoted(table.name)} VALUES ({_marks(table.columns)})",
            ([cell or None for cell in row] for row in table.rows),
        )

    def _guarded(self, sql: str, values: Sequence[Any]) -> list[Row]:
        end = time.monotonic() + self._seconds
        self._copy.set_progress_handler(lambda: time.monotonic() > end, 100)
        self._copy.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY
        )
        rows, size = list[Row](), 0
        try:
            cursor = self._copy.execute(sql, values)
            names = [column[0] for column in cursor.description or ()]
            for row in cursor:
                rows.append(dict(zip(names, row, strict=True)))
                size += sum(len(str(cell)) for cell in row)
                if len(rows) > MAX_ROWS or size > MAX_CHARS:
                    raise UserError("查询的结果太多")
            return rows
        finally:
            self._seconds = end - time.monotonic()
            self._copy.set_progress_handler(None, 0)
            self._copy.set_authorizer(None)


class _Query:
    def __init__(self, table: str) -> None:
        self.table = table
        self.values: list[Any] = []
        self._where = self._group = self._having = self._distinct = ""
        self._order: list[str] = []
        self._window = {"limit": -1, "offset": 0}

    def narrow(self, step: Step) -> bool:
        """Take a step in, unless it is one that ends a chain."""
        name, given = step
        if name in ("where", "orWhere", *TESTS):
            self._filter(name, *given)
        elif name == "groupBy":
            self._group = f"GROUP BY {', '.join(map(_quoted, given))}"
        elif name == "having":
            self._having = f"HAVING {given[0]}"
        elif name == "distinct":
            self._distinct = "DISTINCT"
        elif name == "orderBy":
            falling = str(given[1:]).lower() == "['desc']"
            self._order.append(_quoted(given[0]) + " DESC" * falling)
        elif name in self._window:
            self._window[name] = int(given[0])
        else:
            return False
        return True

    def sql(self, columns: str) -> str:
        source = f"FROM {_quoted(self.table)}" if self.table else ""
        order = f"ORDER BY {', '.join(self._order)}" if self._order else ""
        window = "LIMIT {limit} OFFSET {offset}".format_map(self._window)
        clauses = (self._distinct, columns, source, self._where, self._group, self._having, order)
        return " ".join(("SELECT", *clauses, window))

    def _filter(self, name: str, column: str, *given: Any) -> None:
        if name in TESTS:
            values = given[0] if given and isinstance(given[0], list) else list(given)
            test = TESTS[name].format(_marks(values))
        else:
            sign = str(given[0]).upper() if given[1:] else "="
            if sign not in SIGNS:
                raise ValueError(sign)
            values, test = [given[-1]], f"{sign} ?"
        joint = "WHERE" if not self._where else "OR" if name == "orWhere" else "AND"
        self._where += f" {joint} {_quoted(column)} {test}"
        self.values += values


def _quoted(name: object) -> str:
    """In double quotes, SQLite would take an unknown name for a string."""
    return "`" + str(name).replace("`", "``") + "`"


def _marks(values: Sequence[Any]) -> str:
    return ", ".join("?" * len(values))
