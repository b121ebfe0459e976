"""What comes, what stays behind and why, and what the owner has yet to do."""

from collections import defaultdict
from dataclasses import dataclass, field

from qunyou.chat.types import Chat

MAX_NAMES, NAME_CHARS = 12, 60


@dataclass
class Count:
    number: int = 0
    names: list[str] = field(default_factory=list)
    """The first few."""

    def add(self, name: str = "", number: int = 1) -> None:
        self.number += number
        if name and len(self.names) <= MAX_NAMES:
            plain = "".join(c if c.isprintable() else " " for c in name[:NAME_CHARS])
            self.names += [plain] * (plain not in self.names)

    def __str__(self) -> str:
        between = "；" if any("：" in name for name in self.names) else "、"
        return between.join(self.names[:MAX_NAMES]) + "……" * (len(self.names) > MAX_NAMES)


@dataclass
class Report:
    """It is filled in as the move goes on. No key is ever put into it."""

    dry: bool
    program: str = ""
    new: dict[str, Count] = field(default_factory=lambda: defaultdict(Count))
    known: dict[str, Count] = field(default_factory=lambda: defaultdict(Count))
    left: dict[tuple[str, str], Count] = field(default_factory=lambda: defaultdict(Count))
    """By what they are, and why."""
    notes: list[str] = field(default_factory=list)
    napcat: list[str] = field(default_factory=list)
    fact_chats: dict[Chat, str] = field(default_factory=dict)
    """The chats, with titles, in which the subjects of facts with no chat have spoken."""

    def leave(self, what: str, why: str, name: str = "", number: int = 1) -> None:
        if number:
            self.left[what, why].add(name, number)

    def note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)

    def __str__(self) -> str:
        def row(what: str, count: Count) -> str:
            return f"{what} × {count.number:,}" + (f"（{count}）" if count.names else "")

        sections = {
            "会搬来" if self.dry else "已搬来": [row(*pair) for pair in self.new.items()]
            or ["没有新的东西"],
            "已经有了，或者以前搬过": [row(*pair) for pair in self.known.items()],
            "不会搬来" if self.dry else "没有搬来": [
                f"{row(what, count)}：{why}" for (what, why), count in self.left.items()
            ],
            "请留意": self.notes,
            "NapCat 要改的": self.napcat,
        }
        shown = ("\n  ".join([f"{title}：", *rows]) for title, rows in sections.items() if rows)
        return "\n\n".join([f"从 {self.program} 搬家", *shown])
