"""Writing a YAML file anew without losing what its owner noted in it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import yaml

Place = tuple[Any, ...]


def dump_with_comments(value: Any, old: str) -> str:
    """Each comment of `old` goes above the entry that it was above or beside, else to the end."""
    new = yaml.safe_dump(value, allow_unicode=True, sort_keys=False)
    lines, above = new.split("\n"), defaultdict(list)
    was, now = dict(_entries(old)), dict(_entries(new))
    for line, comment, beside in _comments(old):
        near = (place for place, at in was.items() if (at == line if beside else at > line))
        above[now.get(next(near, ()), len(lines) - 1)].append(comment)
    for at, comments in above.items():
        indent = " " * (len(lines[at]) - len(lines[at].lstrip(" ")))
        lines[at] = "".join(f"{indent}{comment}\n" for comment in comments) + lines[at]
    return "\n".join(lines)


def _comments(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each with its line, and whether it follows something there. They lie between the tokens."""
    end = 0
    for token in yaml.scan(text):
        for found in re.finditer(r"#.*", text[end : token.start_mark.index]):
            before = text[: end + found.start()]
            yield before.count("\n"), found[0], bool(before.rpartition("\n")[2].strip())
        end = max(end, token.end_mark.index)


def _entries(text: str) -> Iterator[tuple[Place, int]]:
    """Each entry's place and line, in order. A list's item is known by its first value."""

    def walk(node: yaml.Node | None, place: Place) -> Iterator[tuple[Place, int]]:
        if isinstance(node, yaml.MappingNode):
            entries = [(key.value, key, child) for key, child in node.value]
        elif isinstance(node, yaml.SequenceNode):
            entries = [(_first_value(child), child, child) for child in node.value]
        else:
            return
        for name, start, child in entries:
            yield (*place, name), text.count("\n", 0, start.start_mark.index)
            yield from walk(child, (*place, name))

    return walk(yaml.compose(text, yaml.SafeLoader), ())


def _first_value(node: yaml.Node) -> str:
    first = node.value[0][1] if isinstance(node, yaml.MappingNode) and node.value else node
    return str(first.value) if isinstance(first, yaml.ScalarNode) else ""
