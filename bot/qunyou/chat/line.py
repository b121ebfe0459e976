"""One message of a chat's history."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from qunyou.chat.identity import Chat


class Media(NamedTuple):
    """Something attached to a line. It is never shown to a model as it is.

    `ref` is the platform's name for it (a file name, a forward's id); `url` may have expired.
    """

    kind: Literal["image", "sticker", "forward"]
    ref: str
    url: str = ""


@dataclass(slots=True)
class Line:
    """`text` is what the speaker wrote, with attachments as short marks such as `[图片]`."""

    id: int
    chat: Chat
    time: float
    user_id: str
    name: str
    text: str
    bot: bool = False
    alias: str = ""
    """The platform's message id, or the id given in an import."""
    quote_id: int | None = None
    """The quoted line; 0 when a message was quoted that we do not have."""
    media: tuple[Media, ...] = ()
    verdict: str = ""
    """Why the gate did or did not run for it; on the bot's own lines, a doubt about delivery."""
    run_id: int | None = None
    hidden: str = ""
    """Why it is kept out of prompts and memory, if it is."""
    fingerprint: int | None = None
    """Equal for two deliveries of one message."""
    position: float = 0
    """Its place in the chat's history: near `time`, but it rises even when the clock steps back."""

    def __post_init__(self) -> None:
        self.position = self.position or self.time
