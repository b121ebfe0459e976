"""What any member may ask about their own data: what is kept, what is known, and to be left out."""

from functools import partial

from qunyou.agent.commands import Command, Order
from qunyou.agent.feature import Host
from qunyou.chat.outgoing import Text
from qunyou.chat.types import Access, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.memory.hits import describe_fact
from qunyou.features.memory.memory import Memory
from qunyou.features.memory.query import reach
from qunyou.features.memory.settings import MemorySettings
from qunyou.store.lines import Reason

MAX_FACTS = 12
FACT_CHARS = 80


async def privacy(bot: Host[MemorySettings], order: Order) -> str:
    chat = order.chat
    everywhere = bot.config.settings
    days = everywhere.of(chat).memory_retention_days
    readers = [
        known.title or known.chat.id
        for known in bot.store.chats.all()
        if chat.key in reach(everywhere, known.chat)[1:]
    ]
    providers = "、".join(bot.models.provider_names())
    return "\n".join(
        [
            "这里的消息、QQ 号、昵称和整理出的记忆，存在机器人主人的设备上，主人能看到。",
            f"消息保留 {days} 天。" if days else "消息会一直保留；撤回的会随即删除。",
            "删掉的话可能还留在主人之前做的备份里。",
            f"回答、整理和查找记忆时，相关的消息会发给模型服务商：{providers}。"
            if providers
            else "现在没有配置模型，消息不会发给任何服务商。",
            f"这些群也能查到这里的记忆：{'、'.join(readers)}。"
            if readers
            else "别的群和私聊查不到这里的记忆。",
            "/agent.me 看我记得你什么；/agent.forget 删掉；/agent.optout 以后不再记。",
        ]
    )


async def me(bot: Host[MemorySettings], memory: Memory, order: Order) -> str:
    chat, user_id = order.chat, order.sender.id
    if memory.opted_out(chat, user_id):
        return "你选择了不被记住，这里没有关于你的记忆。发 /agent.optin 可以恢复。"
    census, people = await memory.census(chat), await memory.people(chat)
    facts = [
        f"- {describe_fact(fact, people, FACT_CHARS)}"
        for fact in await memory.notes(chat, "fact", user_id, 200)
        if not fact.outdated and not blocked_word(bot.config.settings, fact.text)
    ]
    names = "、".join(people.names.get(user_id, ())[-5:])
    called = f"，用过的名字：{names}" if names else ""
    aside = await bot.store.database.read(lambda c: memory.aside.count(c, chat, user_id))
    called += f"。另有 {aside} 条是收回的，或者在别的故事里" if aside else ""
    more = [f"……还有 {len(facts) - MAX_FACTS} 件"] * (len(facts) > MAX_FACTS)
    known = (
        ["关于你，我记得：", *facts[:MAX_FACTS], *more] if facts else ["还没有整理出关于你的事。"]
    )
    text = "\n".join([f"这里存着你的 {census.lines.get(user_id, 0)} 条消息{called}。", *known])
    # A stored copy of this answer would outlive the forgetting of what it repeats.
    sent = await bot.outbox.send(chat, [Text(text)], notice=True)
    await bot.store.lines.forget([sent.id], "recall")
    return ""


async def forget(bot: Host[MemorySettings], memory: Memory, order: Order) -> str:
    """It erases for good, so whatever is unclear erases nothing."""
    sender, quoted = order.sender, order.quoted
    link = bot.accounts.transport(order.chat)
    others = {id_ for id_ in order.mentions if not link or id_ != link.account} - {sender.id}
    if order.quoting:
        if not quoted:
            raise UserError("我这里没有存着你引用的那条消息")
        if quoted.user_id != sender.id and sender.access < Access.ADMIN:
            raise UserError("只能让我忘掉你自己的消息")
        own = quoted.user_id == sender.id
        await bot.store.lines.forget([quoted.id], "recall" if own else "owner")
        return "已经忘掉那条消息，以及从中整理出的记忆。"
    if others and sender.access < Access.OWNER:
        raise UserError("只有主人能让我忘掉别人")
    if order.argument.strip() and not others:
        raise UserError("只发 /agent.forget 会忘掉你在这里的全部消息；引用一条再发，只忘掉那一条")
    reason: Reason = "owner" if others else "recall"
    counts = [await memory.forget.member(order.chat, id_, reason) for id_ in others or [sender.id]]
    return f"已经删除 {sum(counts)} 条消息（含我的回答），以及相关的记忆和提醒。"


def offer_commands(bot: Host[MemorySettings], memory: Memory) -> None:
    async def opt_out(order: Order) -> str:
        await memory.forget.opt_out(order.chat, order.sender.id, True)
        return (
            "已经删除你在这里的消息和记忆，以后也不再记。你叫我时我仍会回答，"
            "那些话一小时后删除。发 /agent.optin 可以恢复。"
        )

    async def opt_in(order: Order) -> str:
        await memory.forget.opt_out(order.chat, order.sender.id, False)
        return "好，从现在起我会记得你在这里说的话。"

    bot.command(Command("privacy", "保存了什么，会发给谁", partial(privacy, bot), always=True))
    bot.command(Command("me", "我记得你什么", partial(me, bot, memory), always=True))
    for name, summary, run in (
        ("forget", "忘掉你在这里说过的话；引用一条则只忘那一条", partial(forget, bot, memory)),
        ("optout", "忘掉你，以后也不再记", opt_out),
        ("optin", "恢复记忆你的话", opt_in),
    ):
        bot.command(Command(name, summary, run, always=True, is_wish=True))
