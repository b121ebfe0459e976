"""The owner's say in whom the bot serves."""

from functools import partial

from qunyou.agent.commands import Command, Order
from qunyou.chat.errors import UserError
from qunyou.chat.identity import Access
from qunyou.features.approvals.approvals import Approvals

MAX_LISTED = 10


async def pending(approvals: Approvals, order: Order) -> str:
    if order.chat.is_group:
        raise UserError("名单里有别人的号码，请私聊我发这条命令")
    if not (entries := approvals.pending()):
        return "没有人在等批准"
    lines = [approvals.describe(entry) for entry in entries[:MAX_LISTED]]
    if len(entries) > MAX_LISTED:
        lines.append(f"一共 {len(entries)} 个，其余的在 WebUI 的安全页")
    return "\n".join([*lines, "发 /agent.approve 号码 或 /agent.refuse 号码"])


async def approve(approvals: Approvals, order: Order) -> str:
    return await approvals.accept(approvals.find(_target(order)))


async def refuse(approvals: Approvals, order: Order) -> str:
    return await approvals.refuse(approvals.find(_target(order)))


async def leave(approvals: Approvals, order: Order) -> str:
    """The number is always typed, because leaving cannot be undone."""
    if not (typed := order.argument):
        raise UserError("请写上群号，例如 /agent.leave 123456")
    group = approvals.find(f"group:{typed}" if typed.isdecimal() else typed)
    answer = await approvals.leave(group)
    return "" if group == order.chat else answer


def _target(order: Order) -> str:
    """In a group, no number means that group."""
    return order.argument or (order.chat.key if order.chat.is_group else "")


def commands(approvals: Approvals) -> list[Command]:
    return [
        Command("pending", "看看谁在等批准", partial(pending, approvals), Access.OWNER),
        Command(
            "approve", "同意一个群、私聊或请求", partial(approve, approvals), Access.OWNER, "[号码]"
        ),
        Command(
            "refuse", "拒绝一个群、私聊或请求", partial(refuse, approvals), Access.OWNER, "[号码]"
        ),
        Command("leave", "退出一个群", partial(leave, approvals), Access.OWNER, "群号"),
    ]
