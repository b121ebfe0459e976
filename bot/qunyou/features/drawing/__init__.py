"""`draw`: a picture from the drawing model, sent when it is ready."""

from dataclasses import dataclass

from qunyou.agent.context import RunContext
from qunyou.agent.feature import Feature, Host
from qunyou.features import vision
from qunyou.features.drawing.orders import Orders
from qunyou.features.drawing.painter import Painter
from qunyou.features.drawing.settings import DrawingRules, DrawingSettings
from qunyou.tools.plugin import Builtins


@dataclass
class Drawing:
    painter: Painter
    tried: tuple[bytes, str] | None = None
    """The owner's latest trial, and its media type."""


def setup(bot: Host[DrawingSettings]) -> Drawing:
    builtins, painter = Builtins(), Painter(bot.models, bot.http)
    orders = Orders(bot, painter)

    def needs_model(_: object) -> str | None:
        return None if bot.models.has("draw") else "未配置画图模型"

    @builtins.function(rare=True, needs=needs_model, onebot=True)
    async def draw(ctx: RunContext, prompt: str) -> str:
        """画一张图，画好后自动发出；prompt 写清画面和风格"""
        orders.take(ctx, prompt)
        return "开始画了，画好会自动发出。说一声稍等就行，不要再调用，也不要说已经画好"

    bot.on_reset(orders.cancel)
    bot.on_wipe(orders.cancel)
    bot.functions(builtins)
    return Drawing(painter)


FEATURE = Feature(
    "drawing",
    setup,
    settings=DrawingSettings,
    rules=DrawingRules,
    pages=(f"{__name__}.pages",),
    needs=(vision.FEATURE,),
)
