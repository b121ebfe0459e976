"""What the macros of `ui.html` need to know while they draw a page's forms."""

import re
from dataclasses import dataclass, field

from starlette.datastructures import FormData

WAS = "_was."


@dataclass(frozen=True)
class Shown:
    """A field as a page would show it now."""

    value: str
    baseline: str
    """`value` as a browser sends it back if nobody touches it."""
    merge: str
    label: str


@dataclass
class Drawing:
    posted: FormData = field(default_factory=FormData)
    address: str = ""
    """Where this page can be fetched again. Without one, its forms carry no baselines."""
    errors: dict[str, str] = field(default_factory=dict)
    clashes: set[str] = field(default_factory=set)
    shown: dict[str, Shown] = field(default_factory=dict)
    """The fields of the posted form, noted as they are drawn."""
    _in_posted: bool = True
    _editing: bool = False

    def begin(self, key: str, editing: bool) -> str:
        self._in_posted = read(self.posted, "_form") in (key, "")
        self._editing = editing and bool(self.address)
        return ""

    def end(self) -> str:
        self._editing = False
        return ""

    def baseline(self, name: str, value: object, merge: str, label: str, line: bool) -> str | None:
        """None outside a form that edits. A one-`line` input loses its line breaks."""
        if not self._editing:
            return None
        text = "" if value is None else str(value)
        sent = re.sub(r"\r\n?|\n", "" if line else "\n", text).replace("\0", "\ufffd")
        sent = sent.encode(errors="replace").decode()
        if self._in_posted:
            self.shown[name] = Shown(text, sent, merge, label)
        return sent

    def typed(self, name: str, default: object, many: bool = False) -> object:
        if not (self.errors and self._in_posted and name in self.posted):
            return default
        return read_all(self.posted, name) if many else read(self.posted, name)

    def clashed(self, name: str) -> bool:
        return self._in_posted and name in self.clashes

    def take_error(self, name: str) -> str:
        """Each cause is shown once: those that no field takes become toasts."""
        cause = self.errors.get(name, "") if self._in_posted else ""
        if cause:
            self.errors[name] = ""
        return cause


def read(form: FormData, name: str) -> str:
    value = form.get(name, "")
    return value.replace("\r\n", "\n") if isinstance(value, str) else ""


def read_all(form: FormData, name: str) -> list[str]:
    return [value for value in form.getlist(name) if isinstance(value, str) and value]
