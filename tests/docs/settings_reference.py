"""Write docs/guide/settings.md from the declarations: `python -m tests.docs.settings_reference`."""

import json
from typing import get_args

from pydantic import BaseModel

from qunyou.app import settings_model
from qunyou.config.settings import declaring, rules_of
from tests.harness import ROOT

PAGE = ROOT / "docs/guide/settings.md"
HEAD = """# 全部设置

这些设置都存在 `data/config/plugins/agent_config.json` 里，一般在网页上改就行；\
手改文件之后发 `/agent.reload`。\
`limits.daily_tokens` 这样带点的名字写成 `{"limits": {"daily_tokens": 0}}`。

“会话”一栏打了勾的，可以在 `chats` 里给某个群或私聊单独设置：

```json
{"max_history": 30, "chats": {"group:123": {"proactive_chat": true}}}
```

<!-- Written by `python -m tests.docs.settings_reference`. -->
"""
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤"}


def rows(section, own, prefix=""):
    """(group, row) for each setting, grouped by the docstring of the class that declares it."""
    model = type(section)
    declared = [(c, n) for c in declaring(model) for n in getattr(c, "__annotations__", ())]
    for group, name in (pair for pair in declared if pair[1] in model.model_fields):
        value, info = getattr(section, name), model.model_fields[name]
        if isinstance(value, BaseModel):
            yield from rows(value, (), f"{name}.")
        elif name != "chats":
            default = json.dumps(value, ensure_ascii=False)
            cells = (f"`{prefix}{name}`", f"`{default}`", "✓" * (name in own), explain(info))
            yield (group.__doc__ or "其他").strip(), f"| {' | '.join(cells)} |"


def explain(info):
    choices = [f"`{choice}`" for choice in get_args(info.annotation) if isinstance(choice, str)]
    bounds = [
        f"{sign} {getattr(rule, name):g}"
        for rule in info.metadata
        for name, sign in BOUNDS.items()
        if getattr(rule, name, None) is not None
    ]
    allowed = "、".join(choices) or "，".join(bounds)
    return f"**{info.title}**　{info.description or ''}{f'（{allowed}）' * bool(allowed)}".strip()


def reference():
    settings, groups = settings_model()(), {}
    for group, row in rows(settings, rules_of(settings).model_fields):
        groups.setdefault(group, []).append(row)
    table = "| 名字 | 默认 | 会话 | 说明 |\n|---|---|---|---|\n"
    return HEAD + "".join(f"\n## {g}\n\n{table}" + "\n".join(r) + "\n" for g, r in groups.items())


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
