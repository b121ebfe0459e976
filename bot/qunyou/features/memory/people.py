"""Who is meant by a name: cards, nicknames and former names."""

import re
from collections.abc import Iterable
from functools import cached_property

from qunyou.chat.errors import UserError
from qunyou.text.tokens import fold, holds

MAX_SUGGESTIONS = 5


class People:
    def __init__(self, names: Iterable[tuple[str, str]]) -> None:
        """`names` are (user id, name), oldest first."""
        self.names: dict[str, list[str]] = {}
        for user_id, name in names:
            self.names.setdefault(user_id, []).append(name)

    def name(self, user_id: str) -> str:
        return self.names[user_id][-1] if user_id in self.names else "某人"

    def resolve(self, name: str) -> str:
        """The one person of that name or id. Raises `UserError` rather than guess."""
        wanted = fold(name).strip().lstrip("@").strip()
        # Our own suggestions read 小王（10001）, and come back whole.
        if (id_ := wanted.rpartition("(")[2].removesuffix(")")) in self.names:
            return id_
        # 小王 is the member whose card reads 小王-北京, but not 小王子.
        found = self._called.get(wanted) or {
            user_id
            for known, holders in self._called.items()
            if wanted and wanted in re.split(r"[\W_]+", known)
            for user_id in holders
        }
        if len(found) == 1:
            return next(iter(found))
        if found:
            raise UserError(f"叫“{wanted[:30]}”的不止一个人：{self._list(found)}。请改用 QQ 号")
        alike = {
            user_id
            for known, holders in self._called.items()
            if wanted and (wanted in known or known in wanted)
            for user_id in holders
        }
        hint = f"。名字相近的有：{self._list(alike)}" if alike else ""
        raise UserError(f"这里没有叫“{wanted[:30]}”的人{hint}")

    def named_in(self, text: str) -> dict[str, set[str]]:
        """The names that a sentence contains, folded, each with those who bear it."""
        folded = fold(text)
        return {name: ids for name, ids in self._called.items() if name[1:] and holds(folded, name)}

    @cached_property
    def _called(self) -> dict[str, set[str]]:
        called: dict[str, set[str]] = {}
        for user_id, names in self.names.items():
            for name in filter(None, (fold(name).strip() for name in names)):
                called.setdefault(name, set()).add(user_id)
        return called

    def _list(self, user_ids: set[str]) -> str:
        return "、".join(f"{self.name(id_)}（{id_}）" for id_ in sorted(user_ids)[:MAX_SUGGESTIONS])
