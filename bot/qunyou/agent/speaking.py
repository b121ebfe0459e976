"""The core's own functions: the three ways in which a run ends, and `call`."""

from typing import Any

from qunyou.agent import replyer
from qunyou.agent.context import RunContext
from qunyou.agent.core import Core
from qunyou.tools.plugin import Builtins


def declare(core: Core) -> Builtins:
    functions = Builtins()

    @functions.function(effect="speak")
    async def send_message(
        ctx: RunContext, content: str, quote: int | None = None, more: bool = False
    ) -> str:
        """在聊天里说话，适合短话。

        content: 你的回答，会原样发出
        quote: 要引用的消息编号
        more: 通常是 false；说完还要调用别的工具才填 true
        """
        if ctx.turn.persona.reply_only:
            return await write(ctx, content, quote, more)
        await ctx.say(content, quote)
        ctx.turn.more |= more
        return "已发出，不要重复"

    @functions.function(
        effect="speak", needs=lambda _: None if core.models.has("chat") else "未配置 TOOL 类型模型"
    )
    async def reply(
        ctx: RunContext, guidance: str, quote: int | None = None, more: bool = False
    ) -> str:
        """按 guidance 和查到的资料另写一条回复，适合长话。"""
        return await write(ctx, guidance, quote, more)

    @functions.function(effect="read")
    async def stop_thinking(ctx: RunContext) -> str:
        """不再说话，结束。"""
        ctx.turn.stopped = True
        return "已结束"

    @functions.function()
    async def call(function: str, args: dict[str, Any] | None = None) -> None:
        """调用不常用功能"""
        # Only its schema and its switch are used: `Tools.resolve` unwraps each call.

    async def write(ctx: RunContext, guidance: str, quote: int | None, more: bool) -> str:
        ctx.turn.more |= more
        wrote = await replyer.reply(core, ctx.turn, guidance, quote)
        return f"已发出：{ctx.turn.said[-1]}" if wrote else "没有写出内容"

    return functions
