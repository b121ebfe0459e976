"""Faces and stickers. Those that a group keeps sending are collected for the owner to approve."""

from qunyou.agent.belongings import StickerFile
from qunyou.agent.context import RunContext
from qunyou.agent.feature import Feature, Host
from qunyou.agent.trash import Restorer
from qunyou.chat.faces import FACES
from qunyou.chat.outgoing import Face, Image
from qunyou.chat.types import UserError
from qunyou.features import vision
from qunyou.features.stickers.rows import metadata
from qunyou.features.stickers.stickers import StickerRules, Stickers, StickerSettings
from qunyou.tools.plugin import Builtins

COLLECT_SECONDS = 2
SYNONYMS = {
    "狗头": "doge",
    "滑稽": "斜眼笑",
    "开心": "呲牙",
    "高兴": "呲牙",
    "大笑": "呲牙",
    "哈哈": "笑哭",
    "哭": "大哭",
    "伤心": "难过",
    "无语": "擦汗",
    "加油": "奋斗",
    "抱抱": "拥抱",
    "谢谢": "抱拳",
    "晚安": "月亮",
    "思考": "托腮",
    "好的": "OK",
}
FACE_IDS = {name.casefold(): number for number, name in FACES.items()}


def setup(bot: Host[StickerSettings]) -> Stickers:
    builtins, stickers = Builtins(), Stickers(bot)

    @builtins.function(effect="speak", onebot=True)
    async def send_face(ctx: RunContext, name: str) -> str:
        """发表情，如 笑哭、捂脸、doge"""
        name = name.strip().strip("[]【】/").removeprefix("表情包").lstrip(":： ")
        number = FACE_IDS.get(SYNONYMS.get(name, name).casefold())
        sticker = stickers.choose(ctx.chat, name)
        if not sticker and number is None:
            sticker = stickers.choose(ctx.chat, name, loosely=True)
        if sticker and (data := await stickers.rows.data(sticker.id)):
            await ctx.send_parts([Image(data, f"[表情包：{sticker.tags.split()[0]}]")])
        elif number is not None:
            await ctx.send_parts([Face(number, FACES[number])])
        else:
            names = " ".join([*stickers.names(ctx.chat), *FACES.values()])
            raise UserError(f"没有叫“{name[:20]}”的表情。可以用的有：{names}")
        return "已发送"

    bot.on_stored(stickers.note_sightings)
    bot.on_forget(stickers.rows.forgetting)
    bot.on_line(stickers.notice)
    bot.on_prompt(stickers.offer)
    bot.every(COLLECT_SECONDS, stickers.collect)
    bot.take_over(StickerFile, stickers.take_over)
    bot.functions(builtins)
    bot.trash.kinds["sticker"] = Restorer("表情包", stickers.bring_back, pictured=True)
    return stickers


FEATURE = Feature(
    "stickers",
    setup,
    settings=StickerSettings,
    rules=StickerRules,
    tables=metadata,
    pages=(f"{__name__}.pages",),
    needs=(vision.FEATURE,),
)
