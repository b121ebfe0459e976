"""One move: each item that a source gives goes to whoever takes its kind, and is accounted for."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Generator, Iterable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from qunyou.agent import belongings as kinds
from qunyou.agent.feature import Host
from qunyou.chat.types import Chat, Line, UserError
from qunyou.features.moving import receipts
from qunyou.features.moving.configuring import Configuring
from qunyou.features.moving.report import Report
from qunyou.features.moving.sources.finding import opened
from qunyou.features.moving.sources.source import LooseFact, OldModel, Setting, Source
from qunyou.store.database import StoreError

TITLES: dict[type, str] = {
    OldModel: "模型",
    Setting: "设置",
    kinds.Character: "人设",
    kinds.Recollection: "记忆",
    kinds.Jargon: "黑话",
    kinds.Expression: "说话方式",
    kinds.StickerFile: "表情包",
    kinds.SkillArchive: "技能",
    kinds.DocumentText: "资料",
    kinds.ToolServer: "MCP 服务器",
    kinds.ScheduledTask: "定时任务",
}
REMARKS: dict[type, str] = {
    kinds.ToolServer: 'MCP 服务器是关着的：核对 mcp.json 以后，删掉那里的 "disabled": true',
    kinds.ScheduledTask: "定时任务是暂停的：核对时间和内容以后，在“提醒和任务”页开启",
    kinds.SkillArchive: "技能里的脚本不会运行，要用到命令行的技能在这里做不了",
    kinds.Expression: "说话方式要在“设置”里打开“学说话方式”才会用；一个会话放不下时，留最常用的",
    kinds.StickerFile: "表情包所有会话都能用，可以在“表情”页删",
}
UNSIGNED = "有些群消息没有记下是谁说的，记在“某位群友”名下；成员要求忘记自己时删不到它们"
UNDIGESTED = "旧消息直接就能搜到；要不要花钱整理，在“记忆”的导入页看过估价再定。向量会照常做"
WITHHELD = "删除过、超过了保留天数，或者可能是不愿被记住的成员说的"
NO_FEATURE, REFUSED_CHAT = "这里没有这项功能", "这个会话被拒绝了，或者在黑名单里"
MAX_TEXT_CHARS, MAX_NAME_CHARS, SURVEY_STEP = 20_000, 200, 500


class Move:
    """`facts_to` names the chats that get the facts which have none."""

    def __init__(self, bot: Host, path: Path, dry: bool, facts_to: Collection[Chat] = ()) -> None:
        self._bot, self.path, self.facts_to = bot, path, facts_to
        self.report, self.total = Report(dry), 0
        self.history: kinds.History | None = None
        self._core = core = Configuring(bot, self.report)
        self._takers = {**bot.takers, OldModel: core.model, Setting: core.setting}
        self._admitted: dict[Chat, bool] = {}
        self._names: dict[Chat, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._spoke: dict[str, dict[Chat, float]] = defaultdict(dict)
        """By member, when they last did in each chat."""

    @property
    def progress(self) -> str:
        if self.history and self.history.done:
            return f"已处理 {self.history.done:,} / {self.total:,} 条消息"
        return f"正在读，已看到 {self.total:,} 条消息"

    async def run(self) -> None:
        """It can be run again after it was cut off."""
        bot, report = self._bot, self.report
        self._receipts = await receipts.all_digests(bot.store.database)
        with ExitStack() as stack:
            self._source = source = await self._open(stack, report)
            report.program = source.program
            port = bot.accounts.address[1]
            report.napcat = [
                f"新建“WebSocket 客户端”，地址是 ws://127.0.0.1:{port}/onebot/v11/ws"
                "（不在同一台机器或容器里，就换成群友的地址），消息格式选 Array",
                self._core.token(source.token, report.dry),
                source.link,
            ]
            await self._take_all(self._core.admission_settings(source.admission))
            listed = (f"{kind}:{one}" for kind, ids in source.admission.only.items() for one in ids)
            for chat in sorted({*map(Chat.parse, listed), *source.admission.barred}):
                self._admit(chat)
            await self._take_all(source.setup())
            await self._take_lines(await self._survey(), await self._open(stack, Report(True)))
            await self._take_all(source.rest())
        await bot.store.database.flush()
        if unused := [chat.key for chat in self.facts_to if chat not in report.fact_chats]:
            report.note(f"{'、'.join(unused)} 里没有人有这样的记忆，请核对号码")

    async def _open(self, stack: ExitStack, report: Report) -> Source:
        opening = opened(self.path, report, variables=self._bot.one_off)
        return await asyncio.to_thread(stack.enter_context, opening)

    async def _take_all(self, items: Iterable[Any]) -> None:
        reading = self._source.as_far_as_readable("其余的内容", items)
        while (item := await asyncio.to_thread(next, reading, None)) is not None:
            item = item._make(_whole(v) if isinstance(v, str) else v for v in item)
            if isinstance(item, LooseFact):
                await self._place(item)
            elif not (isinstance(item, Setting) and item.value in (None, "", [])):
                await self._take(item, receipts.digest_of(item))

    async def _take(self, item: Any, digest: bytes) -> None:
        kind, report = type(item), self.report
        what, name = TITLES[kind], getattr(item, "name", "") * (kind is not kinds.StickerFile)
        name = self._core.title(item) if kind is Setting else name
        if digest in self._receipts:
            return report.known[what].add()
        try:
            if kind not in self._takers:
                raise UserError(NO_FEATURE)
            if (chat := getattr(item, "chat", None)) and not self._admit(chat):
                raise UserError(REFUSED_CHAT)
            if kind is kinds.Recollection:
                item = item._replace(people=self._named_in(item))
            new = await self._takers[kind](item, report.dry)
        except StoreError:
            raise
        except UserError as error:
            self._core.refused.add((kind, name))
            return report.leave(what, self._bot.models.scrub(str(error)), name)
        self._core.arrived.add((kind, name))
        self._receipts.add(digest)
        if not report.dry:
            receipts.keep(self._bot.store.database, digest)
        if new and kind in REMARKS:
            report.note(REMARKS[kind])
        return report.new[what].add(name) if new else report.known[what].add()

    async def _place(self, fact: LooseFact) -> None:
        """It may have been told in private, so only the owner can say where it goes."""
        spoke = self._spoke.get(fact.subject, {})
        self.report.fact_chats |= {chat: self._source.titles.get(chat, "") for chat in spoke}
        if not (chats := [chat for chat in self.facts_to if chat in spoke]):
            self.report.leave("关于人的记忆", "不知道是在哪个群或私聊里得知的，要由你指定放到哪里")
        for chat in chats:
            note = kinds.Recollection(chat, fact.text, spoke[chat], subject=fact.subject)
            await self._take(note, receipts.digest_of((chat, fact)))

    def _admit(self, chat: Chat) -> bool:
        """Whether anything may be kept for it. One that is new here gets its standing."""
        if chat not in self._admitted:
            chats, source = self._bot.store.chats, self._source
            standing = self._core.standing(chat, source.admission)
            self._admitted[chat] = standing != "refused"
            if not chats.get(chat):
                title = {"served": "会话", "waiting": "待批准的会话（不在原来的白名单里）"}
                self.report.new[title.get(standing, "拒绝的会话")].add(chat.key)
                if not self.report.dry:
                    chats.put(chat, title=source.titles.get(chat, ""), standing=standing)
        return self._admitted[chat]

    async def _survey(self) -> receipts.Days:
        """Count the lines, and learn who spoke where."""
        lines, days = _tidy(self._source), receipts.Days()
        while some := await asyncio.to_thread(list, islice(lines, SURVEY_STEP)):
            for line in some:
                if not self._admit(line.chat):
                    self.report.leave("消息", REFUSED_CHAT)
                    continue
                self.total += 1
                days.add(line)
                if line.bot:
                    continue
                if line.user_id == kinds.SOMEONE:
                    self.report.note(UNSIGNED)
                self._names[line.chat][line.user_id].add(line.name)
                self._spoke[line.user_id][line.chat] = line.time
        return days

    async def _take_lines(self, surveyed: receipts.Days, again: Source) -> None:
        """`again` is the source opened once more, so that no fault is reported twice."""
        report, given = self.report, receipts.Days()
        if not (take := self._takers.get(kinds.History)):
            return report.leave("消息", NO_FEATURE, number=self.total)
        days = {day for day in surveyed.counts if surveyed.digest(day) not in self._receipts}
        self.total = sum(surveyed.counts[day] for day in days)
        known = surveyed.counts.total() - self.total
        if report.dry or not days:
            return self._count(self.total, known)
        lines = (given.add(line) for line in _tidy(again) if given.of(line) in days)
        self.history = history = kinds.History(lines)
        try:
            await take(history, False)
        finally:
            self._count(history.added, known + history.known)
            report.leave("消息", WITHHELD, number=history.withheld)
        for day in given.counts:
            receipts.keep(self._bot.store.database, given.digest(day))
        return None

    def _count(self, added: int, known: int) -> None:
        report = self.report
        if added:
            report.new["消息"].add("其中已有的不会重复" * bool(report.dry and known), added)
            report.note(UNDIGESTED)
        if known:
            report.known["消息"].add(number=known)

    def _named_in(self, old: kinds.Recollection) -> list[str]:
        text, names = f"{old.title} {old.text}", self._names.get(old.chat, {})
        return [user for user in names if any(name in text for name in names[user])]


def _tidy(source: Source) -> Generator[Line, None, None]:
    for line in source.lines():
        if not (86400 < line.time < 1e10 and (text := line.text.strip())):
            source.report.leave("消息", "没有文字，或者时间不对")
            continue
        line.text = _whole(text[:MAX_TEXT_CHARS])
        line.name = _whole(str(line.name)[:MAX_NAME_CHARS])
        yield line


def _whole(text: str) -> str:
    """Without halves of characters, which JSON can hold."""
    return text.encode(errors="replace").decode()
