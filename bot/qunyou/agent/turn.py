"""The state of one run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from qunyou.agent.errand import Errand
from qunyou.agent.restarts import Restarts
from qunyou.agent.trace import Trace
from qunyou.chat.outgoing import Transport
from qunyou.chat.types import Access, Chat, Line, Sender
from qunyou.config.settings import Settings
from qunyou.llm.types import Message
from qunyou.prompt.personas import Persona
from qunyou.prompt.scene import Scene
from qunyou.tools.availability import Scope
from qunyou.tools.offer import Offer

if TYPE_CHECKING:
    from qunyou.agent.gate import Heard

MAX_REDOS = 2

Cue = Literal["call", "judged", "likely", "possible", "chatter"]
"""How sure it is that a line is for the bot: by its form, by the judge's word, or not yet."""


@dataclass
class Deeds:
    """What a run did that cannot be taken back."""

    sent: list[str] = field(default_factory=list)
    """The text of each message that was handed to the platform."""
    written: list[tuple[str, str]] = field(default_factory=list)
    """(function, id of the person for whom it was called)."""


class Trigger(NamedTuple):
    """A line that the run is to answer."""

    line: Line
    sender: Sender
    cue: Cue = "call"
    rank: str = ""
    """群主 or 管理员, if the sender is one."""
    late: bool = False
    counted: bool = False
    """It needs no more of its sender's quota."""
    account: str = ""
    """In private, the bot's account to which it was said."""
    earlier: tuple[Deeds, ...] = ()
    """Those of the runs for this line that were cut short. None of it is done again."""
    paid: bool = False
    """It was charged to its sender's quota, and has had no answer yet."""
    restarts: Restarts = Restarts()
    heard: "Heard | None" = None
    """The message itself, in which what was typed stands apart from others' names."""

    @property
    def addressed(self) -> bool:
        return self.cue in ("call", "judged")


def restarts_of(triggers: Sequence[Trigger]) -> Restarts:
    return max((t.restarts for t in triggers), key=lambda r: r.times, default=Restarts())


def hidden_from(triggers: Sequence[Trigger], lines: Sequence[Line]) -> set[int]:
    """The ids of those lines that a restarted task is not to see."""
    restarts, questions = restarts_of(triggers), [trigger.line for trigger in triggers]
    return {line.id for line in lines if restarts.hide(line, questions)}


@dataclass
class Turn:
    chat: Chat
    settings: Settings
    """The snapshot that the run began with, with the chat's own settings laid over it."""
    transport: Transport
    persona: Persona
    scope: Scope
    scene: Scene
    trace: Trace
    triggers: list[Trigger]
    """Oldest first. An errand has none, nor has a run that joins in unasked."""
    reset_at: float = 0
    """The position at which the chat's context was last reset. Nothing older belongs in it."""
    errand: Errand | None = None
    offer: Offer = field(kw_only=True)
    """What the latest request offers. Each call is still checked against the switches."""
    state: dict[str, Any] = field(default_factory=dict)
    """Each feature's drafts, under its own name. They end with the run."""
    steps: list[list[Message]] = field(default_factory=list)
    """Each earlier step: the model's message, then its calls' results."""
    analysis: str = ""
    results: list[str] = field(default_factory=list)
    """What functions returned, verbatim, for the replyer."""
    said: list[str] = field(default_factory=list)
    """What the run sent or tried to send."""
    arrived: list[Line] = field(default_factory=list)
    """Lines that came since the scene last caught up."""
    added: list[Trigger] = field(default_factory=list)
    """Those of them in which an asker went on."""
    left_out: set[int] = field(default_factory=set)
    """Lines that it must not see, because recalling them would restart it once more."""
    redos: int = 0
    whole: bool = False
    """Say each thing as one message, not as bubbles."""
    owes: bool = True
    """Nothing has been said since the run began, or since it last looked something up."""
    deeds: Deeds = field(default_factory=Deeds)
    finished: bool = False
    """It succeeded, and only the saving of its drafts may be left."""
    more: bool = False
    stopped: bool = False
    preview: bool = False
    """Only the request is wanted: call no model and change nothing."""

    @property
    def addressed(self) -> bool:
        return self.errand.owed if self.errand else any(t.addressed for t in self.triggers)

    @property
    def earlier(self) -> list[Deeds]:
        return [deeds for trigger in self.triggers for deeds in trigger.earlier]

    @property
    def access(self) -> Access:
        """The lowest among those who asked."""
        if self.errand and self.errand.sender:
            return self.errand.sender.access
        return min((trigger.sender.access for trigger in self.triggers), default=Access.MEMBER)

    @property
    def fresh(self) -> list[Line]:
        """What members have said since the bot last spoke, and every trigger."""
        history = self.scene.history
        last = max((place for place, line in enumerate(history) if line.bot), default=-1)
        asked = {trigger.line.id for trigger in self.triggers}
        return [line for place, line in enumerate(history) if place > last or line.id in asked]

    @property
    def causes(self) -> list[int]:
        """The ids of the lines for which it ran."""
        return [line.id for line in [trigger.line for trigger in self.triggers] or self.fresh]

    def catch_up(self) -> bool:
        """Bring the lines that arrived into the scene; return whether there were any."""
        if not self.arrived:
            return False
        self.scene.history += self.arrived
        self.triggers += self.added
        self.arrived, self.added = [], []
        return True

    def should_redo(self) -> bool:
        """Whether what is about to be said has been overtaken by an asker's newer words."""
        if not self.added or self.redos == MAX_REDOS:
            return False
        self.redos += 1
        self.trace.add("note", "对方又说了话，重新想这一步")
        return True

    def line(self, number: int | None) -> Line | None:
        """The line that the model knows as `#number`."""
        history = self.scene.history
        return history[number - 1] if number and 0 < number <= len(history) else None
