"""What players type, and what they are told."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime
from functools import partial

from qunyou.agent.commands import Command, Order
from qunyou.chat.outgoing import Text
from qunyou.chat.types import Access, Chat, UserError
from qunyou.config.blocked import blocked_word
from qunyou.features.stories import history, saves
from qunyou.features.stories.saves import Listed
from qunyou.features.stories.stories import Stories
from qunyou.text.tokens import fold

RECAP_CHARS = 200
NO_ROLEPLAY = "这里没有开启角色扮演，主人可以在“人设”页打开"


async def new(stories: Stories, order: Order, card: str = "") -> str:
    typed = "" if card else fold(order.argument).strip()
    if typed and typed not in map(str, range(1, max(len(stories.greetings(order.chat)), 1) + 1)):
        count = len(stories.greetings(order.chat))
        raise UserError(f"这张卡有 {count} 个开场白。只发 /新故事，或者在后面写开场白的序号")
    kept, greeted = await stories.begin(order, int(typed or 1), card)
    count = len(stories.greetings(order.chat))
    others = f"这张卡有 {count} 个开场白，/新故事 2 换一个。" if count > 1 and not typed else ""
    return ("" if greeted else "新的故事开始了。") + _left(stories, order.chat, kept) + others


async def reset(stories: Stories, order: Order) -> str | None:
    """In role-play it begins a new story."""
    if not stories.bot.config.settings.of(order.chat).roleplay:
        return await stories.plain_reset.run(order)
    kept, greeted = await stories.begin(order)
    left = _left(stories, order.chat, kept)
    return left * stories.is_personal(order.chat, kept) if greeted else f"新的故事开始了。{left}"


async def save(stories: Stories, order: Order) -> str:
    now = datetime.now(stories.bot.config.settings.zone)
    name = saves.checked(order.argument.strip() or f"{now:%m%d-%H%M}")
    displaced = await stories.save(order, name)
    return f"已存为「{name}」。" + (f"同名的旧存档改叫「{displaced}」。" if displaced else "")


async def load(stories: Stories, order: Order) -> str:
    if not (name := order.argument.strip()):
        return await listing(stories, order)
    chat, casting = order.chat, stories.casting
    one = stories.database.peek(lambda c: saves.named(c, chat, name))
    card = stories.bot.personas.cards.find(one.card) or one.card
    if card == casting.card(chat):
        return await _resume(stories, order, one, "", f"已读取「{one.name}」。")
    if card in casting.offered(chat, order.sender):
        return await _resume(stories, order, one, card, f"已读取「{one.name}」，换回了 {card}。")
    said = f"已读取「{one.name}」。它用的角色卡现在不能选，由当前的这张接着演。"
    return await _resume(stories, order, one, "", said)


async def listing(stories: Stories, order: Order) -> str:
    settings = stories.bot.config.settings
    rows = [
        f"{one.name}：{one.card}，{one.size} 条，"
        f"{datetime.fromtimestamp(one.time, settings.zone):%m-%d %H:%M}"
        for one in stories.listed(order.chat)
        if not blocked_word(settings, one.name)
    ]
    return (
        "\n".join(["发 /读档 名字 接着玩：", *rows]) if rows else "还没有存档，发 /存档 名字 存一个"
    )


async def unsave(stories: Stories, order: Order) -> str:
    kept = await stories.delete(order, order.argument)
    return f"已删除。万一删错了，它暂时还留作「{kept}」。" if kept else "已删除。"


async def pick_card(stories: Stories, order: Order) -> str:
    """As in Tavern, a card opens at the story that was last played with it."""
    chat, casting, cards = order.chat, stories.casting, stories.bot.personas.cards
    if not (typed := order.argument.strip()):
        offered, labels, now = (
            casting.offered(chat, order.sender),
            cards.labels(),
            casting.card(chat),
        )
        if not any(casting.needs_picking(chat, name) for name in offered):
            return "主人没有提供别的角色卡"
        rows = (
            f"{n}. {labels[name]}{'（当前）' * (name == now)}" for n, name in enumerate(offered, 1)
        )
        return "\n".join(["发 /选卡 序号 换一张，现在的故事会自动存档：", *rows])
    if not casting.needs_picking(chat, card := casting.meant(chat, order.sender, typed)):
        return "现在用的就是这张。想从头开始，发 /新故事"
    if last := next((one for one in stories.listed(chat) if cards.find(one.card) == card), None):
        said = f"已换成 {card}，接着「{last.name}」往下玩；想从头开始，发 /新故事。"
        return await _resume(stories, order, last, card, said)
    return await new(stories, order, card)


async def persona(stories: Stories, order: Order) -> str:
    chat, sender, text = order.chat, order.sender, order.argument.strip()
    if not stories.bot.config.settings.of(chat).roleplay:
        raise UserError(NO_ROLEPLAY)
    if stories.memory.opted_out(chat, sender.id):
        raise UserError("你选择了不被记住，所以存不了设定。发 /agent.optin 可以恢复")
    if text:
        cleared = fold(text) in ("清除", "clear")
        await stories.casting.describe(chat, sender, "" if cleared else text)
        return "已清除你的角色设定" if cleared else "记下了，从下一句起生效"
    if own := stories.casting.descriptions(chat).get(sender.id):
        said = f"你的角色：{own['text']}\n发 /我的角色 清除 可以删掉"
        return await _say_once(stories, chat, said, "[玩家的角色设定]")
    return "在后面写上你扮演的人，比如：/我的角色 独臂的老剑客，怕水"


async def _resume(stories: Stories, order: Order, one: Listed, card: str, said: str) -> str:
    chat, kept = order.chat, await stories.load(order, one, card)
    said += _left(stories, chat, "" if kept == one.name else kept)
    last = stories.database.peek(lambda c: history.latest(c, chat, 0, 1))
    if not last or chat.is_rehearsal or blocked_word(stories.bot.config.settings, last[0].text):
        return said
    ending = "…" * (len(last[0].text) > RECAP_CHARS) + last[0].text[-RECAP_CHARS:]
    return await _say_once(stories, chat, f"{said}\n上回说到：{ending}", "[读取了一个存档]")


async def _say_once(stories: Stories, chat: Chat, text: str, kept: str) -> str:
    """A stored copy of this notice would outlive the forgetting of what it repeats."""
    await stories.bot.outbox.send(chat, [Text(text)], notice=True, kept=kept)
    return ""


def _left(stories: Stories, chat: Chat, kept: str) -> str:
    if stories.is_personal(chat, kept):
        return f"之前聊的和从中记住的事存在「{kept}」，现在我想不起来；发 /读档 {kept} 可以换回去。"
    return f"刚才的故事存在「{kept}」。" if kept else ""


def offer_commands(stories: Stories) -> None:
    bot = stories.bot

    def is_open(chat: Chat) -> bool:
        return bot.config.settings.of(chat).story_open

    def offer(
        name: str, aliases: str, usage: str, about: str, run: Callable[[Order], Awaitable[str]]
    ) -> None:
        async def in_a_story(order: Order) -> str:
            if not stories.plays(order.chat):
                raise UserError(NO_ROLEPLAY)
            return await run(order)

        command = Command(name, about, in_a_story, Access.ADMIN, usage, own_chat=True)
        bot.command(
            replace(command, aliases=(*aliases.split(),), where=stories.plays, open_in=is_open)
        )

    offer("retry", "重来 重试", "[提示]", "重写上一条回答", stories.retrying.retry)
    offer("back", "收回", "", "收回上一轮", stories.retrying.back)
    offer("new", "新故事", "[开场白序号]", "从头开始", partial(new, stories))
    offer("save", "存档", "名字", "存下现在的故事", partial(save, stories))
    offer("load", "读档", "名字", "回到一个存档", partial(load, stories))
    offer("saves", "存档列表", "", "列出存档", partial(listing, stories))
    offer("unsave", "删档", "名字", "删除存档", partial(unsave, stories))
    offer("card", "选卡", "[序号]", "换角色卡", partial(pick_card, stories))
    offer("persona", "我的角色", "设定", "介绍你扮演的人", partial(persona, stories))
    bot.command(replace(stories.plain_reset, run=partial(reset, stories)))
