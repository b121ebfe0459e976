"""shujuku's placeholders: `{[db.…]}`, `{[sql "…"]}`, number tags, `$v:name` and `<if>` blocks."""

import ast
import operator
import random
import re
from collections.abc import Callable
from typing import Any

from qunyou.chat.types import UserError
from qunyou.features.lore.scripting.literals import closing, expression, literal
from qunyou.features.lore.scripting.shield import NUMBER, shield, unshield, unshielded
from qunyou.features.lore.table_queries import Queries, Step

OPENING = r"\{\[\s*(?=db\.|sql\s)"
CONDITION = r"""<if\s+(?P<kind>db|sql|cell|seed|cond)\s*=\s*(?P<test>"[^"]*"|'[^']*')\s*>"""
TAG = r"""<(?P<tag>random|calc|max|min)(?P<given>(?:\s+\w+\s*=\s*"[^"]*")++)\s*/?>"""
PRESENT = re.compile(f"{OPENING}|{CONDITION}|{TAG}")
TOKEN = re.compile(rf"{PRESENT.pattern}|<else\s*/?>|</if>|\$(?P<name>v|random|calc|max|min):\w+")
LOGIC = re.compile(r"(?:(?<=\w)\([^()]*+\)|!=|[^(),，&!])++|.")
CELL = re.compile(r"cell:([^/\s]+)/([^/]+)/([^-+*/%(),，\s]+)")
COMPARISON = re.compile(r"(.*?)\s*(>=|<=|!==?|===?|=|>|<)\s*([^()<>=]*)", re.DOTALL)
OPERATORS = {">": operator.gt, "<": operator.lt, ">=": operator.ge, "<=": operator.le}


class Placeholders:
    """Reads a text once, from left to right, skipping the branches that are not taken."""

    def __init__(self, queries: Queries, last_reply: str) -> None:
        self._queries = queries
        self._last_reply = last_reply.lower()
        self._named: dict[str, str] = {}
        """By kind and name, such as `v:总数`."""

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
            elif found["tag"]:
                given = dict(re.findall(r'(\w+)\s*=\s*"([^"]*)"', found["given"]))
                output.append(self._number(found["tag"], given) if live else "")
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
            text = text.replace(f"${name}", self._named[name])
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
            self._named[f"v:{named[1]}"] = shield(shown(value))
        return "" if named else shield(shown(value))

    def _number(self, tag: str, given: dict[str, str]) -> str:
        try:
            if tag == "random":
                low, high = sorted(int(self._reckon(given[end])) for end in ("min", "max"))
                value: float = random.randint(low, high)
            else:
                formulas = re.split("[,，]", given["expr" if tag == "calc" else "values"])
                value = (min if tag == "min" else max)(map(self._reckon, formulas))
        except KeyError as error:
            raise UserError(f"<{tag}> 缺少 {error.args[0]}") from None
        if "id" in given:
            self._named[f"{tag}:{given['id']}"] = shown(value)
        return "" if "id" in given else shown(value)

    def _reckon(self, formula: str) -> float:
        """Arithmetic on numbers, cells and earlier results."""
        formula = self._recall(formula)
        formula = CELL.sub(lambda found: shield(self._cell(*found.groups())), formula)
        if re.fullmatch(r"[-+*/%().0-9\s]+", formula):
            # SQLite rounds a quotient of whole numbers, and takes `--` for a comment.
            sql = formula.replace("/", "*1.0/").replace("-", " -")
            value = self._queries.select(f"SELECT round({sql}, 10) n")[0]["n"]
            if value is not None and abs(value) < 1e18:
                return float(value)
        raise UserError(f"算不出 {formula[:60]}")

    def _cell(self, *path: str) -> str:
        return shown(self._queries.cell([unshield(part.strip()) for part in path]))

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
            steps.insert(0, Step(node.func.attr, [unshielded(literal(item)) for item in node.args]))
            node = node.func.value
        match node:
            case ast.Attribute(ast.Name("db"), table):
                return self._queries.chain(table, steps)
            case ast.Name("db"):
                return self._queries.chain("", steps)
        raise UserError(f"看不懂这个查询：{source[:60]}")

    def _holds(self, kind: str, test: str) -> bool:
        test = self._recall(test).strip()
        if kind in ("seed", "cond"):
            tokens = [token.strip() for token in LOGIC.findall(test) if token.strip()]
            return _either(tokens, self._mentioned if kind == "seed" else self._clause)
        if kind == "sql":
            return shown(self._select(test)) not in ("", "0")
        compared = COMPARISON.fullmatch(test)
        left = compared[1] if compared else test
        if kind == "db":
            value = shown(self._chain(left if left.startswith("db.") else f"db.{left}"))
        elif kind == "cell":
            value = self._cell(*left.split("/"))
        elif (name := f"{kind}:{left}") in self._named:
            value = unshield(self._named[name])
        else:
            raise UserError(f"条件里的 {name[:60]} 还没有定义")
        if not compared:
            return value not in ("", "0", "false")
        return _compare(value, compared[2], unshield(compared[3].strip("'\" ")))

    def _mentioned(self, word: str) -> bool:
        return unshield(word).lower() in self._last_reply

    def _clause(self, clause: str) -> bool:
        """A part of `<if cond>`, such as `cell:表/行/列 > 5`."""
        kind, colon, test = clause.partition(":")
        if not colon or kind == "cond":
            raise UserError(f"看不懂这个条件：{clause[:60]}")
        return self._mentioned(test.strip()) if kind == "seed" else self._holds(kind, test)


def _either(tokens: list[str], holds: Callable[[str], bool], depth: int = 0) -> bool:
    """`,` is or, `&` is and, `!` is not."""
    if depth > 20:
        raise UserError("<if> 的括号嵌套得太深")
    either, every, negated = False, True, False
    while tokens and (token := tokens.pop(0)) != ")":
        if token in ",，":
            either, every = either or every, True
        elif token == "!":
            negated = not negated
        elif token != "&":
            true = _either(tokens, holds, depth + 1) if token == "(" else holds(token)
            every, negated = every and true != negated, False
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


def _compare(left: str, sign: str, right: str) -> bool:
    numeric = NUMBER.fullmatch(left) and NUMBER.fullmatch(right)
    sides: tuple[Any, Any] = (float(left), float(right)) if numeric else (left, right)
    if sign in OPERATORS:
        return bool(left and OPERATORS[sign](*sides))
    return bool(sides[0] == sides[1]) != sign.startswith("!")
