"""Reminders: set, list and cancel them, and say them when they are due."""

from qunyou.agent.context import RunContext
from qunyou.agent.feature import Feature, Host
from qunyou.chat.types import Chat, UserError
from qunyou.features.reminders.reminders import PLUGIN, ReminderRules, Reminders, ReminderSettings
from qunyou.features.reminders.rows import Reminder, metadata
from qunyou.prompt.transcript import as_data, as_name
from qunyou.tools.plugin import Builtins

CHECK_SECONDS = 1
SKILL = """
群友可以让你到点提醒他，比如“明早八点叫我”“每周五下午提醒交周报”。到点时你会在这个会话里 @ 他。

- 设置：call set_reminder，when 照抄对方说的时间，text 是要提醒的事。然后把返回的时间告诉对方。
- when 可以是：20分钟后、明早八点、下周三14:30、3月5日、2030-05-01 20:00；
  重复的有 每天22点、工作日9点、每周一三五8点、每月1号、每年3月5日、每2小时。只说日期就是 9 点。
- 查看：call list_reminders。取消：先查看，再 call cancel_reminder，number 是编号。
- 只能提醒提出要求的人。管理员可以取消这个群里任何人的提醒；撤回要求提醒的那条消息也会取消它。
"""


def setup(bot: Host[ReminderSettings]) -> Reminders:
    plugin = Builtins(PLUGIN, "提醒：到点在群里或私聊里叫人，可以每天、每周重复")
    plugin.skill("reminders", SKILL, description="怎么设置、查看和取消提醒")
    reminders = Reminders(bot)

    @plugin.function(rare=True)
    async def set_reminder(ctx: RunContext, when: str, text: str) -> str:
        """到点提醒对方，when 照抄原话里的时间"""
        if not ctx.line:
            raise UserError("没有人要求提醒")
        reminder = await reminders.add(ctx.chat, ctx.sender, when, text, ctx.line)
        return f"已设好：{row(reminder)}"

    @plugin.function(rare=True, effect="read")
    async def list_reminders(ctx: RunContext) -> str:
        """列出提醒"""
        found = await reminders.of(ctx.chat, ctx.sender)
        ctx.turn.trace.saw(reminder.line_id for reminder in found if reminder.line_id)
        return "\n".join(map(row, found)) or "对方在这里没有提醒。"

    @plugin.function(rare=True)
    async def cancel_reminder(ctx: RunContext, number: int) -> str:
        """取消提醒"""
        return f"已取消：{row(await reminders.cancel(ctx.chat, ctx.sender, number))}"

    async def wipe(chat: Chat) -> None:
        for reminder in await reminders.rows.all(chat):
            await reminders.rows.delete(reminder.id)

    def row(reminder: Reminder) -> str:
        what = f"提醒 {as_name(reminder.name)}：{as_data(reminder.text)}"
        return f"编号 {reminder.id}，{reminders.when(reminder)}，{what}"

    bot.on_forget(reminders.forgetting)
    bot.on_wipe(wipe)
    bot.on_notice(reminders.noticed)
    bot.every(CHECK_SECONDS, reminders.send_due)
    bot.functions(plugin)
    return reminders


FEATURE = Feature(
    "reminders",
    setup,
    settings=ReminderSettings,
    rules=ReminderRules,
    tables=metadata,
    pages=(f"{__name__}.pages",),
)
