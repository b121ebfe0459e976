"""What a group's admins can do from a phone."""

import re
import time
import unicodedata
from functools import partial

from qunyou.agent.commands import Command, Order
from qunyou.agent.feature import Feature, Host
from qunyou.agent.silence import FOR_EVER
from qunyou.chat.outgoing import SendError
from qunyou.chat.types import Access, UserError
from qunyou.text.times.numbers import read_number

DEFAULT_MUTE = "30分钟"
RECALL_SECONDS = 120
UNITS = {
    1: "秒钟|秒|seconds?|secs?|s",
    60: "分钟|分|minutes?|mins?|m",
    3600: "小时|钟头|时|hours?|hrs?|h",
    86400: "天|日|days?|d",
    604800: "星期|周|weeks?|w",
}
AMOUNT = re.compile(
    r"(\d+(?:\.\d+)?|[一二两三四五六七八九]?十[一二三四五六七八九]?|[一二两三四五六七八九半])个?(半)?"
    rf"({'|'.join(UNITS.values())})?"
)


def parse_duration(text: str) -> float:
    """Seconds in 30分钟, 一个半小时, 1h30m or 永久. A bare number is minutes."""
    plain = "".join(unicodedata.normalize("NFKC", text).lower().split()).rstrip("。.!~吧")
    if plain in ("永久", "永远", "forever"):
        return FOR_EVER
    if plain in ("解除", "取消", "off"):
        return 0
    if not plain or len(plain) > 30 or AMOUNT.sub("", plain):
        raise UserError("看不懂这个时长，可以写 30分钟、2小时、1天、永久，或者写 0 来解除")
    seconds = 0.0
    for number, half, unit in AMOUNT.findall(plain):
        size = next((size for size, names in UNITS.items() if re.fullmatch(names, unit)), 60)
        seconds += (_number(number) + 0.5 * bool(half)) * size
    return min(seconds, FOR_EVER)


def _number(text: str) -> float:
    return 0.5 if text == "半" else float(text) if text[0].isdigit() else read_number(text)


def _span(seconds: float) -> str:
    if seconds >= FOR_EVER:
        return "从现在起"
    for size, name in ((86400, "天"), (3600, "小时"), (60, "分钟")):
        if seconds % size == 0:
            return f"接下来 {seconds / size:g} {name}"
    return f"接下来 {seconds:g} 秒"


async def mute(bot: Host, order: Order) -> str:
    seconds = parse_duration(order.argument or DEFAULT_MUTE)
    bot.silence.mutes.set(order.chat, "mute", seconds and time.time() + seconds)
    if not seconds:
        reason = bot.silence.why(order.chat, "message")
        return f"已解除，但我还是不能说话：{reason}" if reason else "我又可以说话了"
    bot.interrupt(order.chat)
    return f"好，{_span(seconds)}我不说话。发 /agent.mute 0 可以提前解除"


async def block(bot: Host, order: Order) -> str:
    people, duration = _people(order)
    seconds = parse_duration(duration or "永久")
    if seconds and {*people} & {*bot.config.owners}:
        raise UserError("不能拉黑主人")
    for user_id in people:
        bot.silence.mutes.set(order.chat, "block", seconds and time.time() + seconds, user_id)
        bot.interrupt(order.chat, user_id)
    whom = "、".join(people)
    if not seconds:
        return f"已解除对 {whom} 的拉黑"
    return f"好，{_span(seconds)}不理 {whom}。发 /agent.block @他 0 可以解除"


def _people(order: Order) -> tuple[list[str], str]:
    """Whom the order names, by @, by number or by quoting them; and the rest of its words."""
    if people := [user_id for user_id in order.mentions if user_id != "all"]:
        return people, order.argument
    if typed := re.match(r"@?(\d{5,})(?:\s+|$)(.*)", order.argument):
        return [str(int(typed[1]))], typed[2]
    if order.quoted and not order.quoted.bot:
        return [order.quoted.user_id], order.argument
    raise UserError("要拉黑谁？请 @ 他，例如 /agent.block @某人 1小时")


async def undo(bot: Host, order: Order) -> str:
    line = order.quoted
    if not line or not line.bot:
        raise UserError("请引用我发的那条消息，再发 /agent.undo")
    await bot.store.lines.forget([line.id], "owner")
    transport = bot.accounts.transport(order.chat)
    if not (transport and transport.onebot and line.alias):
        return "我已经忘掉那句话，但没法撤回它"
    try:
        number = int(line.alias) if line.alias.lstrip("-").isdecimal() else line.alias
        await transport.call("delete_msg", message_id=number)
    except SendError:
        return "我已经忘掉那句话，但没能撤回，可能超过了两分钟，请管理员手动撤回"
    if time.time() - line.time > RECALL_SECONDS:  # LLOneBot reports success whatever QQ said.
        return "我已经忘掉那句话，也试着撤回了。它超过了两分钟，如果还在，请管理员手动撤回"
    return "已撤回，也不会再记得"


def setup(bot: Host) -> None:
    admins = partial(Command, access=Access.ADMIN)
    bot.command(admins("mute", "让我安静一会儿", partial(mute, bot), usage="[时长]", own_chat=True))
    bot.command(admins("block", "不再理某个人", partial(block, bot), usage="@某人 [时长]"))
    bot.command(admins("undo", "撤回并忘掉我被引用的那句话", partial(undo, bot), own_chat=True))


FEATURE = Feature("moderation", setup)
