"""The real bot in a process of its own, with one plugin file, a fake QQ and a scripted model."""

import asyncio
import contextlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from qunyou.config.files import write_json
from qunyou.config.paths import Paths
from qunyou.config.safety import Limits
from qunyou.testing._onebot import Part, Sent
from qunyou.testing.model import ScriptedModel
from qunyou.testing.qq import FakeQQ
from qunyou.tools.catalog import Catalog, Source
from qunyou.tools.loader import Loader

GROUP, MEMBER, OWNER = 100, 20001, 10001
TOKEN = "plugin-test-token"
START_SECONDS = 120
OURS = ("QUNYOU_", "ONEBOT_", "SUPERUSERS", "NICKNAME")


class PluginBot:
    """Use it with `async with`. Its data folder is temporary, and its limits are lifted.

    `settings` stands for what the owner fills in on the plugin's form.
    """

    qq: FakeQQ
    model: ScriptedModel

    def __init__(self, file: str | Path, *, settings: Mapping[str, Any] | None = None) -> None:
        self._file, self._settings = Path(file), json.loads(json.dumps(dict(settings or {})))
        self._exits = contextlib.AsyncExitStack()
        self._name = self._output = ""

    async def __aenter__(self) -> Self:
        """Raises `RuntimeError` if the plugin does not load."""
        async with contextlib.AsyncExitStack() as exits:
            data = Path(
                exits.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            )
            await self._fill(Paths(data))
            self.model = await exits.enter_async_context(ScriptedModel())
            address = await self._start(data, exits)
            if failure := re.search(r"插件 .+ 加载失败.*", self._output):
                raise RuntimeError(failure[0])
            self.qq = await exits.enter_async_context(FakeQQ(address, TOKEN))
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    async def say(self, *parts: Part, user: int = MEMBER, **fields: Any) -> Sent:
        """Say something in group 100, and return the bot's next message."""
        await self.qq.group(GROUP, user, *parts, **fields)
        return await self.qq.next_sent()

    async def run_schedules(self) -> Sent:
        """Run the plugin's schedules in group 100 now, and return the bot's next message."""
        return await self.say(f"/agent.schedule {self._name}", user=OWNER)

    async def _fill(self, paths: Paths) -> None:
        """It is loaded here first, to learn its name and to fail early with the cause."""
        (folder := paths.agent / "plugins").mkdir(parents=True)
        shutil.copy(self._file, folder)
        told = await Loader(folder, catalog := Catalog(), []).reload(())
        entry = catalog.entries.get(Source("文件", self._file.name))
        if not entry or entry.error:
            raise RuntimeError("\n".join(told) or f"{self._file} is not a plugin file")
        bundle = entry.bundles[0]
        known = bundle.settings.model_fields if bundle.settings else {}
        if unknown := self._settings.keys() - known.keys():
            raise ValueError(f"{bundle.name} has no setting {', '.join(sorted(unknown))}")
        if bundle.settings:
            bundle.settings(**{known[name].alias or name: v for name, v in self._settings.items()})
        self._name, plugins = bundle.name, {bundle.name: self._settings}
        lifted = {"reply_inter_message_delay": 0, "limits": dict.fromkeys(Limits.model_fields, 0)}
        write_json(paths.settings, lifted | {"owners": [str(OWNER)], "plugin_settings": plugins})

    async def _start(self, data: Path, exits: contextlib.AsyncExitStack) -> str:
        """Return the address that it listens on. Its log goes to our stderr."""
        variables = {key: value for key, value in os.environ.items() if not key.startswith(OURS)}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "qunyou", "run", "--port", "0", "--data", data),
            env=variables | self.model.environment | {"ONEBOT_ACCESS_TOKEN": TOKEN},
            cwd=data,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        address: asyncio.Future[str] = asyncio.get_running_loop().create_future()

        async def relay() -> None:
            while process.stdout and (chunk := await process.stdout.read(65536)):
                sys.stderr.write(text := chunk.decode(errors="replace"))
                if not address.done():
                    self._output += text
                    if found := re.search(r"ws://\S+/onebot/v11/ws", self._output):
                        address.set_result(found[0])
            if not address.done():
                address.set_exception(RuntimeError(f"the bot did not start:\n{self._output}"))

        async def stop() -> None:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
            await relaying

        relaying = asyncio.create_task(relay())
        exits.push_async_callback(stop)
        return await asyncio.wait_for(address, START_SECONDS)
