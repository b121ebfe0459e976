"""`send_md_message`: Markdown as a picture, else as a forward, else as plain text."""

import html

from qunyou.agent import speech
from qunyou.agent.bubbles import pages
from qunyou.agent.context import RunContext
from qunyou.agent.feature import Feature, Host
from qunyou.agent.plain import pieces
from qunyou.chat.outgoing import Forward, Image, Part, SendFailedError, Text
from qunyou.chat.types import UserError
from qunyou.config.paths import made
from qunyou.features.markdown.typesetter import MAX_CHARS, Typesetter
from qunyou.tools.plugin import Builtins

FOLD_CHARS = 300
ALERT = "markdown"


def setup(bot: Host) -> None:
    builtins = Builtins()
    typesetter = Typesetter(made(bot.config.paths.agent / "fonts"))

    def trouble(_: object) -> str | None:
        alert = bot.alerts.active.get(ALERT)
        return alert.text if alert else None

    @builtins.function(effect="speak", note=trouble)
    async def send_md_message(ctx: RunContext, content: str) -> str:
        """把表格、代码、长文（Markdown）发成图片"""
        if len(markdown := await ctx.rewrite(content)) > speech.MAX_SAID_CHARS:
            raise UserError(f"内容太长，一次最多 {speech.MAX_SAID_CHARS} 字")
        plain = pieces(markdown, story=ctx.turn.scene.roleplay)
        if not (text := "\n\n".join(piece for piece, _ in plain)):
            raise UserError("没有可以发出的内容")
        # The picture shows what the entities stand for, so that is what must pass the check.
        if not ctx.claim(html.unescape(markdown)):
            return "已发送"
        if ctx.turn.transport.onebot:
            picture = await draw(ctx, markdown)
            if picture and await _arrives(ctx, Image(picture, f"[图片]{text}")):
                return "已发送"
            if len(text) > FOLD_CHARS and await _arrives(ctx, Forward(tuple(pages(text)))):
                return "已发送"
        for page in pages(text):
            await ctx.send_claimed([Text(page)])
        return "已发送"

    async def draw(ctx: RunContext, markdown: str) -> bytes | None:
        if len(markdown) > MAX_CHARS:
            return None
        try:
            picture = await typesetter.draw(markdown)
        except UserError as error:
            cause = f"上一次 Markdown 没能排成图片，改发了文字：{error}"
            ctx.turn.trace.add("note", "没能排成图片，改发文字", text=str(error))
            bot.alerts.report(ALERT, cause, tell=False)
            return None
        bot.alerts.clear(ALERT)
        return picture

    async def close() -> None:
        typesetter.stop()

    bot.on_close(close)
    bot.functions(builtins)


async def _arrives(ctx: RunContext, part: Part) -> bool:
    try:
        await ctx.send_claimed([part])
    except SendFailedError:
        return False
    return True


FEATURE = Feature("markdown", setup)
