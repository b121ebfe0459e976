"""Writing a YAML file anew without losing its comments."""

import io
import re
from typing import Any


def with_comments(raw: dict[Any, Any], old: str) -> str:
    """With the comments of `old`. Those whose entry is gone move to the end."""
    from ruamel.yaml import YAML

    yaml, written = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    commented = _commented(raw, yaml.load(old))
    yaml.version = (1, 1)  # As PyYAML reads it: there `on` is no text, and `1e-05` no number.
    yaml.dump(commented, written)
    new = written.getvalue().replace("%YAML 1.1\n---\n", "", 1)
    comments = re.findall(r"(?m)(?:^|\s)(#.*\S)", old)
    return new + "".join(f"{comment}\n" for comment in comments if comment not in new)


def _commented(value: Any, old: Any) -> Any:
    """`value`, with the comments that were read into `old`. A list's item goes by its first key."""
    from ruamel.yaml.comments import CommentedMap, CommentedSeq

    def first(item: Any) -> Any:
        return next(iter(item.items()), None) if isinstance(item, dict) else item

    new: Any
    if value and isinstance(value, dict) and isinstance(old, dict):
        new = CommentedMap({key: _commented(item, old.get(key)) for key, item in value.items()})
        places = {key: key for key in value if key in old}
    elif value and isinstance(value, list) and isinstance(old, list):
        known = {repr(first(item)): item for item in old}
        new = CommentedSeq(_commented(item, known.get(repr(first(item)))) for item in value)
        places = {n: old.index(v) for n, v in enumerate(value) if isinstance(v, str) and v in old}
    else:
        return old if isinstance(old, str) and old == value else value
    if not old.fa.flow_style():
        # Moved, not copied: ruamel writes broken YAML when an alias repeats a comment.
        new.ca.comment, old.ca.comment, notes = old.ca.comment, None, old.ca.items
        new.ca.items.update({now: notes.pop(then) for now, then in places.items() if then in notes})
    return new
