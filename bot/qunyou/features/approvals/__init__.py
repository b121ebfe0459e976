"""Unknown chats, friend requests and invitations wait for the owner, who answers by command."""

from qunyou.agent.commands import Command, Order
from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import Access, Chat, UserError
from qunyou.features.approvals.approvals import Approvals
from qunyou.features.approvals.requests import metadata

MAX_LISTED = 10


def setup(bot: Host) -> Approvals:
    approvals = Approvals(bot)

    def target(order: Order) -> Chat:
        """In a group, no number means that group."""
        return approvals.find(order.argument or (order.chat.key if order.chat.is_group else ""))

    async def pending(order: Order) -> str:
        if order.chat.is_group:
            raise UserError("名单里有别人的号码，请私聊我发这条命令")
        if not (entries := approvals.pending()):
            return "没有人在等批准"
        lines = [approvals.describe(entry) for entry in entries[:MAX_LISTED]]
        if len(entries) > MAX_LISTED:
            lines.append(f"一共 {len(entries)} 个，其余的在 WebUI 的安全页")
        return "\n".join([*lines, "发 /agent.approve 号码 或 /agent.refuse 号码"])

    async def approve(order: Order) -> str:
        return await approvals.accept(target(order))

    async def refuse(order: Order) -> str:
        return await approvals.refuse(target(order))

    async def leave(order: Order) -> str:
        """The number is always typed, because leaving cannot be undone."""
        if not (typed := order.argument):
            raise UserError("请写上群号，例如 /agent.leave 123456")
        group = approvals.find(f"group:{typed}" if typed.isdecimal() else typed)
        answer = await approvals.leave(group)
        return "" if group == order.chat else answer

    bot.command(Command("pending", "看看谁在等批准", pending, Access.OWNER))
    bot.command(Command("approve", "同意一个群、私聊或请求", approve, Access.OWNER, "[号码]"))
    bot.command(Command("refuse", "拒绝一个群、私聊或请求", refuse, Access.OWNER, "[号码]"))
    bot.command(Command("leave", "退出一个群", leave, Access.OWNER, "群号"))
    bot.approve_with(approvals)
    bot.on_notice(approvals.noticed)
    return approvals


FEATURE = Feature("approvals", setup, tables=metadata, pages=(f"{__name__}.pages",))
