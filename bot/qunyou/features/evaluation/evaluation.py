"""Playing the eval's scenes to the real agent, in a data folder that is thrown away."""

import asyncio
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from qunyou.adapters.simulated import SimulatedChats
from qunyou.agent.feature import Host
from qunyou.agent.runtime import Runtime
from qunyou.chat.outgoing import Mention, Part, as_text
from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.files import write_json
from qunyou.config.paths import Paths
from qunyou.features import memory
from qunyou.features.evaluation.scenes import BOT, EvalScene, Result, read_scenes
from qunyou.llm.ledger import Spent
from qunyou.llm.types import Request, Usage
from qunyou.store.runs import Event, Run

AT_ONCE = 4
PURPOSE = "评测"
LONG_AGO_SECONDS = 20 * 86400
NOT_COPIED = ("plugins", "files", "fonts")
# The scenes count on the defaults of these.
NOT_KEPT = {
    "chats",
    "enabled",
    "proactive_chat",
    "quiet_hours",
    "follow_up_window",
    "follow_up_lines",
    "max_history",
    "function_plugin_disable",
    "function_calling_disable",
    "search",
    "webhook_url",
}


class Evaluation:
    """The owner's models, persona, books and prompts take part; their chats and plugins do not."""

    def __init__(self, bot: Host, only: str = "") -> None:
        if not bot.models.has("think"):
            raise UserError("还没有配置模型，请先到 WebUI 的“模型”页添加")
        if refusal := bot.models.ledger.refusal():
            raise UserError(refusal)
        self._owner = bot
        self.model = bot.models.name("think")
        self.scenes = [scene for scene in read_scenes() if only in f"{scene.kind} {scene.name}"]
        if not self.scenes:
            raise UserError(f"没有名字或类别里带“{only}”的场景")
        self.results: list[Result] = []
        self.spent = Spent()

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.faults]

    @property
    def score(self) -> int:
        return 100 * (len(self.results) - len(self.failures)) // len(self.scenes)

    def by_kind(self) -> dict[str, tuple[int, int]]:
        """(passed, played) for each kind of scene."""
        marks: dict[str, list[bool]] = {scene.kind: [] for scene in self.scenes}
        for result in self.results:
            marks[result.scene.kind].append(not result.faults)
        return {kind: (sum(passed), len(passed)) for kind, passed in marks.items()}

    async def run(self, report: Callable[[Result], None] = lambda _: None) -> None:
        """Raises `UserError` if the model cannot be reached or the day's cap is."""
        with tempfile.TemporaryDirectory(prefix="qunyou-eval-") as folder:
            await asyncio.to_thread(self._copy_setup, Paths(Path(folder)), self._caps_left())
            async with self._owner.open_another(Path(folder)) as scratch:
                try:
                    await self._play_all(SceneRunner(scratch), report)
                finally:
                    await self._bill(scratch)

    async def _play_all(self, runner: "SceneRunner", report: Callable[[Result], None]) -> None:
        ledger, waiting = runner.runtime.models.ledger, iter(self.scenes)

        async def play(scene: EvalScene) -> None:
            self.results.append(result := await runner.play(scene))
            report(result)

        async def work() -> None:
            while not ledger.refusal() and (scene := next(waiting, None)):
                await play(scene)

        # One scene alone finds a wrong key, and warms the provider's cache.
        await play(next(waiting))
        if not ledger.today().calls:
            raise UserError(f"没能开始评测：{self.results[0].error or '模型没有回答'}")
        async with asyncio.TaskGroup() as group:
            for _ in range(AT_ONCE):
                group.create_task(work())
        if ledger.refusal():
            raise UserError("今天的额度用完了，评测没有做完。调高上限之后再试")
        self.results.sort(key=lambda result: self.scenes.index(result.scene))

    def _caps_left(self) -> dict[str, float]:
        return {
            "daily_yuan" if cap.unit == "元" else "daily_tokens": cap.limit - cap.used
            for cap in self._owner.models.ledger.caps()
        }

    def _copy_setup(self, scratch: Paths, caps: dict[str, float]) -> None:
        config = self._owner.config
        settings = config.settings.model_dump(mode="json", exclude_unset=True, exclude=NOT_KEPT)
        write_json(scratch.settings, settings | {"limits": {"daily_tokens": 0} | caps})
        paths = config.paths
        material = [entry for entry in paths.agent.glob("*") if entry.name not in NOT_COPIED]
        try:
            for source in (paths.providers, paths.prompts, *material):
                target = scratch.data / source.relative_to(paths.data)
                target.parent.mkdir(parents=True, exist_ok=True)
                if source.is_dir():
                    shutil.copytree(source, target, ignore_dangling_symlinks=True)
                elif source.exists():
                    shutil.copyfile(source, target)
        except OSError as error:
            raise UserError(f"没能准备评测用的临时目录：{error}") from error

    async def _bill(self, scratch: Runtime) -> None:
        """The owner's ledger counts tries one at a time, so the first carries the whole usage."""
        request = Request("think", PURPOSE, ())
        for model, spent in (await scratch.models.ledger.totals("model", days=2)).items():
            self.spent.add(spent)
            whole = Usage(spent.input, spent.cached, spent.output, spent.yuan)
            calls = [Usage() if place else whole for place in range(spent.calls)]
            for usage in (*calls, *[None] * spent.failures):
                self._owner.models.ledger.record(request, model, usage)


class SceneRunner:
    """Each scene gets a simulated chat of its own."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._simulated = SimulatedChats(runtime)
        self._results: dict[Chat, Result] = {}
        self._ids: dict[str, str] = {}
        self._simulated.listeners.append(self._sent)
        runtime.agent.watchers.append(self._happened)

    async def play(self, scene: EvalScene) -> Result:
        runtime = self.runtime
        chat = Chat("private" if scene.private else "group", str(len(self._results)), "sandbox")
        cue = scene.line.replace(BOT, runtime.names(chat)[0])
        result = self._results[chat] = Result(scene, cue)
        runtime.store.chats.put(chat, account=self._simulated.account)
        if scene.jargon:
            await runtime.service(memory.FEATURE).glossary.put(chat, list(scene.jargon.items()))
        self._store_history(chat, scene.long_ago, time.time() - LONG_AGO_SECONDS)
        await runtime.agent.reset(chat)
        self._store_history(chat, scene.history, time.time())
        if scene.before:
            await self._say(chat, scene.before)
            if not result.said:
                result.error = result.error or "没有回答前一个问题"
                return result
            result = self._results[chat] = Result(scene, cue)
        await self._say(chat, scene.line)
        return result

    def _store_history(self, chat: Chat, written: Sequence[str], when: float) -> None:
        store = self.runtime.store
        for entry in written:
            user_id, name, text = self._read(chat, entry)
            line = Line(store.new_id(), chat, when, user_id, name, text, bot=entry.startswith(BOT))
            store.lines.add(line)
            store.chats.note_name(chat, user_id, name, when)

    async def _say(self, chat: Chat, entry: str) -> None:
        user_id, name, text = self._read(chat, entry.replace(f"@{BOT} ", ""))
        self._simulated.say(chat, user_id, name, text, addressed=f"@{BOT}" in entry)
        await self._simulated.settled(chat)

    def _read(self, chat: Chat, entry: str) -> tuple[str, str, str]:
        name, _, text = entry.replace(BOT, self.runtime.names(chat)[0]).partition(": ")
        if entry.startswith(BOT):
            return self._simulated.account, name, text
        return self._ids.setdefault(name, str(20001 + len(self._ids))), name, text

    def _sent(self, chat: Chat, parts: Sequence[Part]) -> None:
        result = self._results[chat]
        result.said.append(as_text(parts))
        result.addressees |= {part.name for part in parts if isinstance(part, Mention)}

    def _happened(self, run: Run, event: Event) -> None:
        result, turn = self._results[run.chat], self.runtime.agent.state(run.chat).turn
        if event["kind"] == "call":
            result.called.append(event["label"])
            # A simulated chat sends no quotes, so the model's choice is read from its call.
            quote = re.search(r'"quote": "?#?(\d+)', event.get("text", ""))
            if quote and turn and (line := turn.line(int(quote[1]))):
                result.addressees.add(line.name)
        elif event["kind"] == "error" and event["label"] == "失败":
            result.error = f"出错了：{event.get('text', '')}"


class Evaluations:
    """The latest one that the page started is kept until a restart."""

    def __init__(self, bot: Host) -> None:
        self._bot = bot
        self.latest: Evaluation | None = None
        self.running = False
        self.trouble = ""
        """Why it stopped early, if it did."""

    def new(self, only: str = "") -> Evaluation:
        return Evaluation(self._bot, only)

    def start(self) -> None:
        if self.running:
            raise UserError("上一次评测还没有做完")
        self.latest, self.running, self.trouble = self.new(), True, ""
        self._bot.jobs.start(self._run(self.latest))

    async def _run(self, evaluation: Evaluation) -> None:
        trouble = "评测出错了，原因在日志里"
        try:
            await evaluation.run()
            trouble = ""
        except UserError as error:
            trouble = str(error)
        finally:
            self.running, self.trouble = False, trouble
