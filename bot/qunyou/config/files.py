"""Reading files as people really save them, and writing them so that a crash loses nothing."""

import json
import os
import stat
import tempfile
from pathlib import Path
from typing import Any

import yaml

from qunyou.chat.errors import UserError

FULL_WIDTH = "，：“”‘’｛｝［］【】；"


def decode(data: bytes, name: str) -> str:
    """Text from UTF-8, UTF-16 or GBK bytes, without a BOM and with `\\n` line ends."""
    for encoding in (json.detect_encoding(data), "gb18030"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    raise UserError(f"{name} 不是文本文件，或者编码无法识别，请另存为 UTF-8")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise UserError(f"找不到文件 {path}") from None
    except OSError as error:
        raise UserError(f"无法读取 {path}：{error.strerror}") from error


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path.name)


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = _cause(text[error.pos : error.pos + 1], error.msg)
        where = f"第 {error.lineno} 行第 {error.colno} 列"
        raise UserError(f"{name} {where}不是有效的 JSON：{cause}") from None
    except (RecursionError, ValueError):
        raise UserError(f"{name} 嵌套得太深，或者有过长的数字") from None


def parse_yaml(text: str, name: str) -> Any:
    """The message never quotes the file, which may hold keys."""
    try:
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        nearby = "".join(text.split("\n")[max(0, line - 1) : line + 1])
        cause = _cause(nearby, error.problem or "")
        raise UserError(f"{name} 第 {line + 1} 行不是有效的 YAML：{cause}") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise UserError(f"{name} 不是有效的 YAML：有非法的字符、日期，或者嵌套得太深") from None


def _cause(nearby: str, problem: str) -> str:
    if mark := next((mark for mark in nearby if mark in FULL_WIDTH), None):
        return f"{problem}（这里有全角的 {mark} ，请改成半角）"
    return problem


def write_file(path: Path, content: str | bytes) -> None:
    """Replace the file whole or not at all. A new file is readable by this user alone."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
        if not mode & stat.S_IWUSR:
            raise UserError(f"无法写入 {path.name}：文件是只读的")
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
        draft = Path(name)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.chmod(mode)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"无法写入 {path.name}：{error.strerror}") from error


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2) + "\n"
    write_file(path, text.encode(errors="backslashreplace"))
