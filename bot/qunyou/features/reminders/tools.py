"""The functions that set, list and cancel reminders and tasks."""

from qunyou.agent.context import RunContext
from qunyou.chat.types import Line, Sender, UserError
from qunyou.features.memory.memory import Memory
from qunyou.features.reminders.reminders import PLUGIN, Reminders
from qunyou.features.reminders.rows import Reminder
from qunyou.prompt.transcript import as_data, as_name
from qunyou.tools.plugin import Builtins

SKILL = """
群友可以让你到点提醒他，比如“明早八点叫我”“每周五下午提醒交周报”。到点时你会在这个会话里 @ 他。

- 设置：call set_reminder，when 照抄对方说的时间，text 是要提醒的事。然后把返回的时间告诉对方。
  要提醒群里的别人，再填 person_name，一次一个人。
- 到点要你查东西、写东西的（“每天八点查天气发群里”）是定时任务：call schedule_task。
  task 写到时要做的事，不带时间；到时没有现在的上下文，地点之类要写全。
- when 可以是：20分钟后、明早八点、下周三14:30、3月5日、2030-05-01 20:00；
  重复的有 每天22点、工作日9点、每周一三五8点、每月1号、每年3月5日、每2小时。只说日期就是 9 点。
- 查看：call list_reminders。取消：先查看，再 call cancel_reminder，number 是编号。定时任务也一样。
- 被提醒的人和管理员也可以取消；撤回提出要求的那条消息也会取消它。
"""


def declare(reminders: Reminders, memory: Memory) -> Builtins:
    plugin = Builtins(PLUGIN, "提醒和定时任务：到点叫人，或者查了再说，可以每天、每周重复")
    plugin.skill("reminders", SKILL, description="怎么设置、查看和取消提醒、定时任务")

    @plugin.function(rare=True)
    async def set_reminder(
        ctx: RunContext, when: str, text: str, person_name: str | None = None
    ) -> str:
        """到点提醒对方或别人，when 照抄原话里的时间"""
        line, name = _asking(ctx), (person_name or "").strip().lstrip("@")
        whom = await member(ctx, name) if name not in ("", "我", ctx.sender.name) else None
        return f"已设好：{row(await reminders.add(line, ctx.sender, when, text, whom))}"

    @plugin.function(rare=True)
    async def schedule_task(ctx: RunContext, when: str, task: str) -> str:
        """到点由你做 task（如查天气）并发到这里"""
        added = await reminders.add_task(ctx.chat, when, task, ctx.sender, _asking(ctx))
        return f"{'早就有了' if added.paused else '已设好'}：{row(added)}"

    @plugin.function(rare=True, effect="read")
    async def list_reminders(ctx: RunContext) -> str:
        """列出提醒和任务"""
        found = await reminders.of(ctx.chat, ctx.sender)
        ctx.turn.trace.saw(reminder.line_id for reminder in found if reminder.line_id)
        return "\n".join(map(row, found)) or "对方在这里没有提醒。"

    @plugin.function(rare=True)
    async def cancel_reminder(ctx: RunContext, number: int) -> str:
        """取消提醒或任务"""
        cancelled = await reminders.cancel(ctx.chat, ctx.sender, number)
        if not ctx.turn.errand:  # A task that cancels itself may still finish.
            await reminders.tasks.stop(cancelled)
        return f"已取消：{row(cancelled)}"

    async def member(ctx: RunContext, name: str) -> Sender:
        """Someone who has never spoken is known only by the @ in the request."""
        if not ctx.chat.is_group:
            raise UserError("私聊里只能提醒对方本人，不要填 person_name")
        mentions = ctx.trigger.heard.message.mentions if ctx.trigger and ctx.trigger.heard else ()
        mentioned = f"@{name} " in f"{ctx.text} " and name != ctx.turn.scene.bot_name
        if mentioned and len(mentions) == 1 and mentions[0].isdecimal():
            return Sender(mentions[0], name)
        people = await memory.people(ctx.chat)
        return Sender(user_id := people.resolve(name), people.name(user_id))

    def row(reminder: Reminder) -> str:
        setter, whom = as_name(reminder.name), as_name(reminder.for_name or reminder.name)
        what = f"{setter} 的定时任务" if reminder.is_task else f"提醒 {whom}"
        what += f"（{setter} 设的）" * bool(reminder.for_id)
        caution = reminders.caution(reminder)
        told = f"编号 {reminder.id}，{reminders.when(reminder)}，{what}：{as_data(reminder.text)}"
        return f"{told}（注意，{caution}）" if caution else told

    return plugin


def _asking(ctx: RunContext) -> Line:
    if not ctx.line:
        raise UserError("只有当场有人要求，才能设提醒或任务；定时任务不能再建任务")
    return ctx.line
