"""`send_face`: one of QQ's faces, or a sticker, by name."""

from qunyou.agent.context import RunContext
from qunyou.agent.feature import Host
from qunyou.agent.turn import Turn
from qunyou.chat.errors import UserError
from qunyou.chat.faces import FACES, face_id
from qunyou.chat.outgoing import Face, Image
from qunyou.features.stickers.settings import StickerSettings
from qunyou.features.stickers.stickers import Stickers
from qunyou.prompt.scene import Block
from qunyou.tools.plugin import Builtins


def offer_faces(bot: Host[StickerSettings], stickers: Stickers) -> None:
    builtins = Builtins()

    @builtins.function(effect="speak", onebot=True)
    async def send_face(ctx: RunContext, name: str) -> str:
        """发表情，如 笑哭、捂脸、doge"""
        name = name.strip().strip("[]【】/").removeprefix("表情包").lstrip(":： ")
        number = face_id(name)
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

    async def offer_stickers(turn: Turn) -> None:
        names = stickers.names(turn.chat) if turn.persona.agent_mode else []
        if names and bot.tools.offers(turn.scope, "send_face"):
            text = f"send_face 可以发的表情包：{'、'.join(names)}"
            turn.scene.standing.append(Block("表情包", "system", text, fixed=True))

    bot.on_prompt(offer_stickers)
    bot.functions(builtins)
