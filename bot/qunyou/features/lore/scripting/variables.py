"""A chat's variables: how a book seeds them, and how a model advances them."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from qunyou.chat.types import UserError
from qunyou.config.files import parse_yaml
from qunyou.features.lore.scripting.literals import closing, expression, literal

STATS = "stat_data"
MAX_CHARS = 100_000
MAX_DEPTH = 20
MAX_UPDATES = 200

BLOCK = re.compile(
    r"(?:```\w*\s*)?<\s*(UpdateVariable|JSON_?Patch)s?\b[^<>]*>(.*?)"
    r"(?:<\s*/\s*\1s?\s*>(?:\s*```(?!\w))?|\Z)",
    re.IGNORECASE | re.DOTALL,
)
ASIDE = re.compile(r"<(Analy[sz](?:is|e))>.*?</\1>", re.IGNORECASE | re.DOTALL)
COMMAND = re.compile(r"_\.(set|add|assign|insert|remove|unset|delete|move)\s*(?=\()|(?=\[\s*\{)")
PATCH_VERBS = {"replace": "set", "add": "insert", "insert": "insert", "delta": "add"}


class Update(NamedTuple):
    verb: str
    """set, add (to a number), insert (into a list), remove, or discard (an item by its value).
    Or move or copy, from the path that is the `value`."""
    path: list[str]
    value: Any = None


def steps(path: Any) -> list[str]:
    """`a.b[0]`, or the JSON Pointer `/a/b/0`."""
    if (path := str(path).strip()).startswith("/"):
        return [step.replace("~1", "/").replace("~0", "~") for step in path[1:].split("/")]
    return re.findall(r"""[^.\[\]"']+""", path)


def checked(value: Any) -> Any:
    """A copy that is plain JSON. Raises `UserError` if it is too large to keep."""
    text = ""
    try:
        for piece in json.JSONEncoder(ensure_ascii=False, default=str).iterencode(value):
            if len(text := text + piece) > MAX_CHARS:
                raise UserError(f"变量太大，一共最多 {MAX_CHARS} 个字")
        return json.loads(text.encode(errors="replace"), parse_constant=lambda _: None)
    except (TypeError, ValueError, RecursionError):
        raise UserError("变量嵌套得太深，或者不能保存为 JSON") from None


def oversize(stored: Mapping[str, Any], changed: Mapping[str, Any]) -> list[str]:
    """The changes to leave out so that all variables fit. The smallest get their room first."""
    old, new = (
        {name: len(json.dumps({name: value}, ensure_ascii=False)) for name, value in some.items()}
        for some in (stored, changed)
    )
    room, left_out = MAX_CHARS - sum(old.values()), []
    for growth, name in sorted((new[name] - old.get(name, 0), name) for name in new):
        if growth > max(room, 0):
            left_out.append(name)
        else:
            room -= growth
    return left_out


def read_object(text: str, name: str) -> dict[str, Any]:
    """JSON5 or YAML, perhaps in a code fence or an `<initvar>` tag."""
    text = re.sub(r"(?im)^\s*(```\w*|</?initvar>)\s*$", "", text).strip()
    try:
        value = literal(expression(text))
    except UserError:
        value = parse_yaml(text, name) if text else {}
    if not isinstance(value, dict):
        raise UserError(f"{name} 应该是 JSON 或 YAML 的对象，例如 好感度: 0")
    return dict(checked(value))


def merged(under: Mapping[str, Any], over: Mapping[str, Any], depth: int) -> dict[str, Any]:
    """`over` laid over `under`, and so on in objects down to `depth` levels below."""
    both = {**under, **over}
    for key in over if depth else ():
        if isinstance(under.get(key), dict) and isinstance(over[key], dict):
            both[key] = merged(under[key], over[key], depth - 1)
    return both


def split_blocks(text: str) -> tuple[str, list[str]]:
    """The text without its blocks of updates, even one cut short, and the blocks."""
    blocks: list[str] = []
    while found := BLOCK.findall(text):
        blocks += (block for _, block in found)
        text = BLOCK.sub("", text).strip()
    return text, blocks


def read_updates(block: str) -> tuple[list[Update], list[str]]:
    """The `_.set(…)` commands and JSON Patches of a block, and what could not be read."""
    block, end = ASIDE.sub("", block[:MAX_CHARS]), 0
    updates: list[Update] = []
    problems = []
    for _, found in zip(range(MAX_UPDATES), COMMAND.finditer(block), strict=False):
        if found.start() < end:
            continue
        end = closing(block, found.end())
        try:
            node = expression(f"{found[1] or ''}{block[found.end() : end]}")
            if isinstance(node, ast.Call):
                updates.append(_command(found[1], *map(literal, node.args)))
            else:
                for operation in literal(node)[:MAX_UPDATES]:
                    try:
                        updates += _patch(operation)
                    except (TypeError, LookupError):
                        problems.append(f"看不懂这条更新：{str(operation)[:60]}")
        except (UserError, TypeError, LookupError):
            problems.append(f"看不懂这条更新：{block[found.start() :][:60]}")
    return updates, problems


def _command(verb: str, path: Any, *values: Any) -> Update:
    where = steps(path)
    if verb in ("set", "add"):
        return Update(verb, where, values[-1])
    if verb == "move":
        return Update(verb, steps(values[0]), where)
    if verb in ("assign", "insert"):
        return Update("insert", [*where, str(values[0]) if values[1:] else "-"], values[-1])
    return Update("discard", where, values[0]) if values else Update("remove", where)


def _patch(operation: Any) -> Iterator[Update]:
    verb, path = operation["op"], operation["path" if "path" in operation else "to"]
    where = _pointer(path)
    if verb == "remove":
        yield Update(verb, where)
    elif verb in ("move", "copy"):
        yield Update(verb, where, _pointer(operation["from"]))
    elif verb != "test":
        yield Update(PATCH_VERBS[verb], where, operation["value"])


def _pointer(path: Any) -> list[str]:
    """Models leave out its first slash."""
    return steps(f"/{str(path).removeprefix('/')}" if "/" in str(path) else path)


def updated(variables: Mapping[str, Any], update: Update) -> dict[str, Any]:
    """A changed copy. A path is inside `stat_data` unless it names another variable."""
    result: dict[str, Any] = checked(variables)
    try:
        if update.verb in ("move", "copy"):
            holder, last = _locate(result, update.value)
            key = int(last) if isinstance(holder, list) else last
            value = holder.pop(key) if update.verb == "move" else checked(holder[key])
            update = Update("insert", update.path, value)
        _change(*_locate(result, update.path), update)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise UserError(f"没法这样修改变量 {'.'.join(update.path)}") from None
    return dict(checked(result))


def _locate(variables: dict[str, Any], path: list[str]) -> tuple[Any, str]:
    """What holds the path's last step, and that step. Missing objects on the way are made."""
    if not 0 < len(path) <= MAX_DEPTH:
        raise UserError(f"变量的路径不能为空，也不能超过 {MAX_DEPTH} 层")
    first, stats = path[0], variables.get(STATS)
    inside = first not in variables or (isinstance(stats, dict) and first in stats)
    *parents, last = [STATS, *path] if inside and first != STATS else path
    holder: Any = variables
    for step in parents:
        holder = holder.setdefault(step, {}) if isinstance(holder, dict) else holder[int(step)]
        if _described(holder) and isinstance(holder[0], dict | list) and last != "0":
            holder = holder[0]
    return holder, last


def apply_block(variables: dict[str, Any], block: str) -> tuple[dict[str, Any], list[str]]:
    """A copy with those of the block's updates that can be made, and why the others cannot."""
    updates, problems = read_updates(block)
    for update in updates:
        try:
            variables = updated(variables, update)
        except UserError as error:
            problems.append(str(error))
    return variables, problems


def _described(value: Any) -> bool:
    """Older books keep `[value, description]` pairs."""
    return isinstance(value, list) and len(value) == 2 and isinstance(value[1], str)


def _change(holder: Any, last: str, update: Update) -> None:
    verb, _, value = update
    if verb == "insert" and isinstance(holder, list):
        holder.insert(len(holder) if last == "-" else int(last), value)
        return
    key: Any = int(last) if isinstance(holder, list) else last
    old = holder[key] if isinstance(holder, list) else holder.get(key)
    if verb == "remove":
        del holder[key]
    elif verb == "discard":
        by_key = isinstance(old, dict) or isinstance(value, int)
        del old[value if by_key else old.index(value)]
    elif last == "-":
        holder.update(value)
    elif _described(old) and not isinstance(value, list):
        _change(old, "0", update)
    elif verb == "add":
        total = round(float(old or 0) + float(value), 10)
        holder[key] = int(total) if total.is_integer() else total
    else:
        numeric = isinstance(old, int | float) and re.fullmatch(
            r"-?(0|[1-9]\d*)(\.\d+)?", str(value)
        )
        holder[key] = json.loads(str(value)) if numeric else value
