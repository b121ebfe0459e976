"""JavaScript's literals and calls, as authors and models write them, read without running them."""

import ast
import re
import warnings
from typing import Any

from qunyou.chat.types import UserError

STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
BRACKETS = re.compile(rf"{STRING}|[][(){{}}]", re.DOTALL)
COMMENTS = re.compile(rf"({STRING})|//[^\n]*|/\*.*?\*/|(?<![\w$])([$][\w$]*)(?=\s*:)", re.DOTALL)
WORDS = {"true": True, "false": False, "null": None, "undefined": None}


def closing(text: str, start: int) -> int:
    """Where the bracket that opens at `start` has closed, or 0 if it never does."""
    depth = 0
    for found in BRACKETS.finditer(text, start):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if not depth:
            return found.end()
    return 0


def expression(text: str) -> ast.expr:
    """Python's grammar reads JSON5 and method chains, once the comments are gone."""
    bare = COMMENTS.sub(lambda found: found[1] or (f'"{found[2]}"' if found[2] else ""), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(bare.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UserError(f"看不懂这段写法：{text[:60]}") from None


def literal(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.Name(word) if word in WORDS:
            return WORDS[word]
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, ast.Constant(int() | float() as number)):
            return -number if isinstance(sign, ast.USub) else number
        case ast.List(items):
            return [*map(literal, items)]
        case ast.Dict(keys, values):
            names = (key.id if isinstance(key, ast.Name) else str(literal(key)) for key in keys)
            return dict(zip(names, map(literal, values), strict=True))
    raise UserError("这里只能写文字、数字、列表或对象；文字要加英文引号")
