"""The agent as adapters and services see it: it hears messages, and can be interrupted."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from qunyou.agent.accounts import Unplugged
from qunyou.agent.asking import build
from qunyou.agent.chat_state import CONTEXT, MAX_WAITING, ChatState
from qunyou.agent.core import Core
from qunyou.agent.errand import Errand
from qunyou.agent.failures import Notices
from qunyou.agent.gate import DROPPED, LATE, PRIVATE, Heard, Verdict, decide
from qunyou.agent.hooks import Notice, prepare
from qunyou.agent.intake import Incoming, Intake, account_of
from qunyou.agent.quotas import Quotas
from qunyou.agent.runner import Runner
from qunyou.agent.silence import NO_CONNECTION
from qunyou.agent.trace import Trace, Watcher
from qunyou.agent.turn import Trigger, Turn
from qunyou.agent.turn_setup import begin_turn
from qunyou.agent.worker import Worker
from qunyou.chat.types import Access, Chat, Line, Sender, UserError
from qunyou.config.blocked import blocked_word
from qunyou.prompt.scene import Prompt, Stage
from qunyou.store.runs import Run

SWEEP_SECONDS = 60
STOP_SECONDS = 2
OLDEST_SECONDS = 86400
"""What was missed longer ago than this is neither fetched nor answered."""

Commands = Callable[[Heard, Sender], bool]
"""Takes a message if it is one of our commands."""


class Agent:
    def __init__(self, core: Core, commands: Commands) -> None:
        self._core = core
        self._commands = commands
        self._states: dict[Chat, ChatState] = {}
        self._notices = Notices(core)
        self.watchers: list[Watcher] = []
        """Told of each event of each run, as it happens."""
        self.intake = Intake(core)
        self.quotas = Quotas(core.config, core.store)
        self._worker = Worker(core, Runner(core, self.watchers, self.quotas), self.quotas)
        core.store.lines.on_forget.append(self._forgotten)
        core.outbox.on_said.append(lambda line: self.state(line.chat).said())
        core.jobs.every(SWEEP_SECONDS, self.sweep)

    def hear(self, message: Incoming) -> None:
        """Store a message and decide what it calls for. It never waits, so order is kept."""
        if heard := self._take_in(message):
            self._take_up(*heard)

    async def hear_missed(self, chat: Chat, account: str, messages: Sequence[Incoming]) -> None:
        """Store what a chat said while an account was away. In private, answer what still waits."""
        owed = list[tuple[Verdict, Trigger]]()
        if not (chat.is_group or self.state(chat).serves(account)):
            waiting = await _unanswered(self._core, chat, account, self.state(chat).reset_at)
            owed = [] if self.state(chat).serves(account) else waiting
        for message in messages:
            message.late = True
            if message.user_id == account and not self.intake.find(chat, account, message.alias):
                owed.clear()  # Someone answered from the account by hand.
            elif heard := self._take_in(message):
                owed.append(heard)
        for verdict, trigger in owed:
            self._take_up(verdict, trigger)

    async def run_errand(self, chat: Chat, errand: Errand) -> Run:
        """Next in the chat's worker; `UserError` if it cannot begin. Cancelling this stops it."""
        state, over = self.state(chat), asyncio.Future[str]()
        state.errands.append((errand, over))
        with self._core.accounts.rehearsal(chat.is_rehearsal):
            self._worker.wake(state)
        try:
            reason = await over
        finally:
            if state.task and state.errand is errand:
                state.task.cancel()
        if not errand.run:
            raise UserError(reason)
        return errand.run

    def notice(self, notice: Notice) -> None:
        async def tell() -> None:
            for hook in self._core.hooks.notice:
                await hook(notice)

        self._core.jobs.start(tell())

    def typing(self, chat: Chat, began: bool) -> None:
        """In a private chat, the person began or ceased to type."""
        state, wait = self._states.get(chat), self._core.config.settings.wait_in(chat)
        if state and state.asked and wait:
            state.typing(began, wait)

    @property
    def busy(self) -> bool:
        return any(state.worker for state in self._states.values())

    def state(self, chat: Chat) -> ChatState:
        if chat not in self._states:
            context = self._core.store.values(chat, CONTEXT).peek()
            self._states[chat] = ChatState(chat, context.get("reset", 0))
        return self._states[chat]

    def interrupt(self, chat: Chat, user_id: str = "") -> None:
        """Cancel the chat's run and drop what waits for one: all of it, or one person's."""
        if state := self._states.get(chat):
            reason = "这个人被拉黑" if user_id else self._core.silence.why(chat, "message")
            self._drop(state, reason or "会话被重置", user_id)

    async def stop(self) -> None:
        """Cancel every run, and give each a moment to save its trace."""
        for state in self._states.values():
            self._drop(state, "机器人停止或重启")
        if workers := [state.worker for state in self._states.values() if state.worker]:
            await asyncio.wait(workers, timeout=STOP_SECONDS)

    async def preview(self, chat: Chat, stage: Stage = "planner") -> tuple[Turn, Stage, Prompt]:
        """The request that the chat's latest line would get, built but never sent."""
        core, state = self._core, replace(self.state(chat), errand=None)
        last = [line for line in core.store.lines.recent(chat, 10, state.reset_at) if not line.bot]
        triggers = [Trigger(line, Sender(line.user_id, line.name)) for line in last[-1:]]
        trace = Trace(Run(0, chat, time.time(), "reply", "预览"))
        transport = core.accounts.transport(chat) or Unplugged(chat.platform == "qq")
        turn = begin_turn(core, state, transport, trace, triggers)
        turn.preview = True
        await prepare(core.hooks, core.hooks.prompt, turn)
        stage = stage if turn.persona.agent_mode else "plain"
        return turn, stage, await build(core, turn, stage)

    @asynccontextmanager
    async def between_runs(self, chat: Chat, *, cancel: bool = False) -> AsyncIterator[ChatState]:
        """Wait for the chat's run, or `cancel` it if it has said nothing. None begins meanwhile."""
        state = self.state(chat)
        state.touched = time.time()
        async with state.hold:
            if cancel and not (state.turn and state.turn.said):
                self.interrupt(chat)
            while state.task:
                await asyncio.wait([state.task])
            yield state
        self._worker.wake(state)

    async def reset(self, chat: Chat, position: float | None = None) -> None:
        """Start the chat's context afresh, now or at that `position`. Long-term memory stays."""
        self.interrupt(chat)
        state = self.state(chat)
        state.reset_at = (
            self._core.store.lines.next_position(chat) if position is None else position
        )
        await self._core.store.values(chat, CONTEXT).set("reset", state.reset_at)

    async def recalled(
        self, chat: Chat, account: str, message_id: str, user_id: str, operator_id: str = ""
    ) -> None:
        """`operator_id` is whoever recalled it, where that may be someone other than its author."""
        lines = self.intake.find(chat, account, message_id)
        lines = [line for line in lines if user_id == line.user_id] or lines
        if not lines:
            self.intake.recalled.append((chat, account, message_id))
            return
        line, state = lines[0], self._states.get(chat)
        if state and state.task and not line.bot:
            recaller = operator_id or line.user_id
            access = Access.OWNER if recaller in self._core.config.owners else Access.MEMBER
            state.recalls[line.id] = line.user_id, Sender(recaller, "", access)
        await self._core.store.lines.forget([line.id], "recall")

    def _take_in(self, message: Incoming) -> tuple[Verdict, Trigger] | None:
        """Store it, if it is to be stored. None unless it calls for more."""
        core, intake, chat = self._core, self.intake, message.chat
        if not intake.admits(message):
            return None
        sender = intake.sender(message)
        if not (line := intake.line(message, sender)):
            return None
        heard = Heard(message, self._quoted(message, line), core.names(chat))
        for watch in core.hooks.heard:
            watch(heard, sender)
        with core.accounts.answering(chat, message.account):
            is_command = not message.late and self._commands(heard, sender)
        if is_command:
            intake.note_command(message, line)
        if is_command or core.silence.unheard(chat):
            return None
        core.places.refresh(chat)
        calls = heard.address or heard.naming in ("call", "likely")
        plugins = core.hooks.plugins
        unrecorded = any(test(chat, sender.id) for test in core.hooks.unrecorded)
        if unrecorded and not calls and not (plugins and plugins.is_command(heard, sender)):
            return None
        state, settings = self._states.get(chat), core.config.settings.of(chat)
        if core.silence.mutes.holds(chat, "block", sender.id):
            line.hidden = "这个人被管理员拉黑了"
        elif blocked_word(settings, line.text):
            line.hidden = "含有屏蔽词"
        taken = line.hidden or (plugins and plugins.hear(heard, sender, line, not unrecorded))
        verdict = Verdict("skip", taken) if taken else decide(heard, state, settings)
        line.verdict = verdict.reason
        core.store.lines.add(line)
        if line.hidden:
            return None
        intake.note_names(message, line)
        for hook in core.hooks.line:
            hook(line)
        if state and not (message.late and chat.is_group):
            state.overhear(line)
        account = "" if chat.is_group else message.account
        trigger = Trigger(
            line, sender, verdict.cue, message.rank, message.late, account=account, heard=heard
        )
        unasked = line.media and not taken and verdict.action in ("skip", "doubt")
        if unasked and (words := core.hooks.find_words(line)):
            core.jobs.start(self._decide_again(heard, trigger, words))
            return None
        return None if verdict.action == "skip" else (verdict, trigger)

    async def _decide_again(self, heard: Heard, trigger: Trigger, words: Awaitable[str]) -> None:
        """Words that were not typed may call the bot too, but are never a command."""
        core, line = self._core, trigger.line
        heard = replace(heard, message=replace(heard.message, words=await words))
        if core.store.lines.get([line.id]):
            verdict = decide(heard, self._states.get(line.chat), core.config.settings.of(line.chat))
            line.verdict = verdict.reason
            core.store.lines.amend(line)
            if verdict.action != "skip":
                self._take_up(verdict, trigger._replace(cue=verdict.cue, heard=heard))

    def _quoted(self, message: Incoming, line: Line) -> Line | None:
        if message.quote is None:
            return None
        quoted = next(iter(self.intake.find(message.chat, message.account, message.quote)), None)
        line.quote_id = quoted.id if quoted else 0
        return quoted

    def _take_up(self, verdict: Verdict, trigger: Trigger) -> None:
        state = self.state(trigger.line.chat)
        state.touched = time.time()
        if verdict.action == "add" and state.turn and trigger.line.id not in state.turn.left_out:
            state.turn.added.append(trigger)
        elif verdict.action == "doubt" or (verdict.action == "add" and not trigger.addressed):
            state.doubt(trigger)
        else:
            settings = self._core.config.settings
            bare = verdict.action == "wait"
            state.ask(trigger, settings.bare_mention_wait if bare else settings.wait_in(state.chat))
        self._worker.wake(state)

    def _drop(self, state: ChatState, reason: str, user_id: str = "") -> None:
        """The lines that go unanswered say why."""
        turn = state.turn
        taken = [*turn.added, *(() if turn.said else turn.triggers)] if turn else []
        for line in (trigger.line for trigger in (*state.asked, *state.doubts, *taken)):
            if user_id in ("", line.user_id) and DROPPED not in line.verdict:
                line.verdict += DROPPED + reason
                self._core.store.lines.amend(line)
        state.interrupt(user_id)

    def _forgotten(self, ids: set[int]) -> None:
        for state in self._states.values():
            if state.worker:
                state.forget(ids)

    async def sweep(self) -> None:
        """Give back what idle chats hold, and drop the oldest traces."""
        self._states = {chat: state for chat, state in self._states.items() if not state.is_idle}
        self.quotas.sweep()
        self._core.outbox.sweep()
        await self._core.store.runs.trim(self._core.config.settings.run_retention)


async def _unanswered(
    core: Core, chat: Chat, account: str, reset_at: float
) -> list[tuple[Verdict, Trigger]]:
    """The lines at the end of the chat that this account was to answer, and never did."""
    access = Access.OWNER if chat.id in core.config.owners else Access.MEMBER
    owed: list[tuple[Verdict, Trigger]] = []
    for line in reversed(core.store.lines.recent(chat, MAX_WAITING, reset_at)):
        if account_of(line) not in ("", account):
            continue
        if line.bot or line.time < time.time() - OLDEST_SECONDS or not await _waits(core, line):
            break
        line.verdict = LATE
        trigger = Trigger(line, Sender(line.user_id, line.name, access), late=True, account=account)
        owed.insert(0, (Verdict("run", LATE), trigger))
    return owed


async def _waits(core: Core, line: Line) -> bool:
    if not line.run_id:
        return line.verdict.startswith((PRIVATE, LATE, NO_CONNECTION))
    run = await core.store.runs.get(line.run_id)
    if not run:
        return False
    cut_off = any(NO_CONNECTION in event["label"] for event in run.events)
    return run.outcome == "cancelled" or (run.outcome == "failed" and cut_off)
