"""`draw`: a picture from the drawing model, sent when it is ready."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING

from qunyou.agent.context import RunContext
from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import Chat
from qunyou.features import vision
from qunyou.features.drawing import captions
from qunyou.features.drawing.settings import DrawingRules, DrawingSettings
from qunyou.tools.plugin import Builtins

if TYPE_CHECKING:
    from qunyou.features.drawing.orders import Orders


class Drawing:
    def __init__(self, bot: Host[DrawingSettings]) -> None:
        self._bot = bot
        self.tried: tuple[bytes, str] | None = None
        """The owner's latest trial, and its media type."""

    @cached_property
    def orders(self) -> Orders:
        from qunyou.features.drawing.orders import Orders

        return Orders(self._bot)


def setup(bot: Host[DrawingSettings]) -> Drawing:
    builtins, drawing = Builtins(), Drawing(bot)

    def needs_model(_: object) -> str | None:
        return None if bot.models.has("draw") else "未配置画图模型"

    @builtins.function(rare=True, needs=needs_model, onebot=True)
    async def draw(ctx: RunContext, prompt: str) -> str:
        """画一张图，画好后自动发出；prompt 写清画面和风格"""
        drawing.orders.take(ctx, prompt)
        return "开始画了，画好会自动发出。说一声稍等就行，不要再调用，也不要说已经画好"

    async def cancel(chat: Chat) -> None:
        await drawing.orders.cancel(chat)

    bot.on_reset(cancel)
    bot.on_wipe(cancel)
    bot.on_forget(partial(captions.forgetting, bot.store.lines))
    bot.functions(builtins)
    return drawing


FEATURE = Feature(
    "drawing",
    setup,
    settings=DrawingSettings,
    rules=DrawingRules,
    pages=(f"{__name__}.pages",),
    needs=(vision.FEATURE,),
)
