"""shujuku's placeholders: `{[db.…]}`, `{[sql "…"]}`, `$v:name` and `<if>` blocks."""

import ast
import operator
import re
from typing import Any

from qunyou.chat.errors import UserError
from qunyou.store.table_queries import Queries, Step
from qunyou.templates.literals import closing, expression, literal
from qunyou.templates.shield import NUMBER, shield, unshield

OPENING = r"\{\[\s*(?=db\.|sql\s)"
CONDITION = r"""<if\s+(?P<kind>db|sql|cell|seed|cond)\s*=\s*(?P<test>"[^"]*"|'[^']*')\s*>"""
PRESENT = re.compile(f"{OPENING}|{CONDITION}")
TOKEN = re.compile(rf"{OPENING}|{CONDITION}|<else\s*/?>|</if>|\$v:(?P<name>\w+)")
COMPARISON = re.compile(r"(.*?)\s*(>=|<=|!==?|===?|=|>|<)\s*([^()<>=]*)", re.DOTALL)
OPERATORS = {">": operator.gt, "<": operator.lt, ">=": operator.ge, "<=": operator.le}


class Placeholders:
    """Reads a text once, from left to right, skipping the branches that are not taken."""

    def __init__(self, queries: Queries, last_reply: str) -> None:
        self._queries = queries
        self._last_reply = last_reply.lower()
        self._named: dict[str, str] = {}

    def expand(self, text: str) -> str:
        """Results come out shielded. Raises `UserError`."""
        output, taken, position = [], list[bool](), 0
        while found := TOKEN.search(text, position):
            live = all(taken)
            if live:
                output.append(text[position : found.start()])
            position, token = found.end(), found[0]
            if token.startswith("{["):
                if not (position := closing(text, found.start())):
                    raise UserError("有一个 {[ 没有对应的 ]}")
                output.append(self._fill(text[found.end() : position - 2]) if live else "")
            elif found["kind"]:
                taken.append(live and self._holds(found["kind"], found["test"][1:-1]))
            elif found["name"] or not taken:
                output.append(self._recall(token) if live else "")
            elif token == "</if>":
                taken.pop()
            else:
                taken[-1] = not taken[-1]
        if taken:
            raise UserError("有一个 <if> 没有对应的 </if>")
        return "".join(output) + text[position:]

    def _recall(self, text: str) -> str:
        for name in sorted(self._named, key=len, reverse=True):
            text = text.replace(f"$v:{name}", self._named[name])
        return text

    def _fill(self, source: str) -> str:
        source = self._recall(source).strip()
        named = re.search(r"\sas\s+(\w+)$", source)
        source = source[: named.start()].strip() if named else source
        if source.startswith("sql"):
            quoted = source[3:].strip()
            value = self._select(quoted[1:-1].replace("\\" + quoted[:1], quoted[:1]))
        else:
            value = self._chain(source)
        if named:
            self._named[named[1]] = shield(shown(value))
        return "" if named else shield(shown(value))

    def _select(self, sql: str) -> Any:
        """Data inside a quoted string is a value there, whatever it holds."""
        rows = self._queries.select(
            re.sub(r"'([^']*)'", lambda s: "'" + unshield(s[1]).replace("'", "''") + "'", sql)
        )
        if rows and len(rows[0]) == 1:
            return "\n".join(shown(value) for row in rows for value in row.values())
        return rows

    def _chain(self, source: str) -> Any:
        node, steps = expression(source), list[Step]()
        while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            steps.insert(0, Step(node.func.attr, [_bare(literal(item)) for item in node.args]))
            node = node.func.value
        match node:
            case ast.Attribute(ast.Name("db"), table):
                return self._queries.chain(table, steps)
            case ast.Name("db"):
                return self._queries.chain("", steps)
        raise UserError(f"看不懂这个查询：{source[:60]}")

    def _holds(self, kind: str, test: str) -> bool:
        test = self._recall(test).strip()
        if kind == "seed":
            return self._mentions(re.findall(r"[(),，&!]|[^(),，&!\s][^(),，&!]*", test))
        if kind == "sql":
            return shown(self._select(test)) not in ("", "0")
        if kind == "cond":
            raise UserError("不支持 <if cond>，请改用嵌套的 <if db>、<if sql> 或 <if cell>")
        compared = COMPARISON.fullmatch(test)
        left = compared[1] if compared else test
        if kind == "db":
            value = shown(self._chain(left if left.startswith("db.") else f"db.{left}"))
        else:
            value = shown(self._queries.cell([unshield(p.strip()) for p in left.split("/")]))
        if not compared:
            return value not in ("", "0", "false")
        return _compare(value, compared[2], unshield(compared[3].strip("'\" ")))

    def _mentions(self, tokens: list[str], depth: int = 0) -> bool:
        """`,` is or, `&` is and, `!` is not."""
        if depth > 20:
            raise UserError("<if seed> 的括号嵌套得太深")
        either, every, negated = False, True, False
        while tokens and (token := tokens.pop(0)) != ")":
            if token in ",，":
                either, every = either or every, True
            elif token == "!":
                negated = not negated
            elif token != "&":
                word = unshield(token).strip().lower()
                said = (
                    self._mentions(tokens, depth + 1) if token == "(" else word in self._last_reply
                )
                every, negated = every and said != negated, False
        return either or every


def shown(value: Any) -> str:
    """A value as is, a list joined by commas, and rows one a line."""
    if isinstance(value, dict):
        return ", ".join(f"{column}: {shown(cell)}" for column, cell in value.items())
    if isinstance(value, list):
        return ("\n" if value and isinstance(value[0], dict) else ", ").join(map(shown, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _bare(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_bare, value)]
    return unshield(value) if isinstance(value, str) else value


def _compare(left: str, sign: str, right: str) -> bool:
    numeric = NUMBER.fullmatch(left) and NUMBER.fullmatch(right)
    sides: tuple[Any, Any] = (float(left), float(right)) if numeric else (left, right)
    if sign in OPERATORS:
        return bool(left and OPERATORS[sign](*sides))
    return bool(sides[0] == sides[1]) != sign.startswith("!")
