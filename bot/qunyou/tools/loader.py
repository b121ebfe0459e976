"""Loading other people's function plugins: files, entry points and NoneBot plugins."""

import asyncio
import logging
import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from qunyou.chat.types import UserError
from qunyou.config.files import read_text
from qunyou.tools.catalog import Catalog, Source
from qunyou.tools.plugin import Bundle, Function, FunctionPlugin
from qunyou.tools.plugin_loop import PluginLoop
from qunyou.tools.threads import in_thread

log = logging.getLogger(__name__)
LOAD_SECONDS = 5.0
Load = Callable[[], object]
Check = Callable[[Bundle], None]
"""Runs where the plugin loads, and fails the load with a `UserError`."""


class Loader:
    def __init__(self, folder: Path, catalog: Catalog, checks: list[Check]) -> None:
        self._checks = checks
        self._folder = folder
        self._catalog = catalog
        self._known: set[Source] = set()
        self._files: dict[Path, tuple[str, ModuleType]] = {}

    async def reload(self, modules: Iterable[ModuleType]) -> list[str]:
        """Each source loads on its own; one that fails keeps its previous version."""
        loads = await asyncio.to_thread(self._find, list(modules))
        told = []
        for source in sorted(self._known - loads.keys()):
            self._catalog.drop(source)
            told.append(f"移除插件：{source.name}")
        self._known = set(loads)
        outcomes = await asyncio.gather(*(_load(*item, self._checks) for item in loads.items()))
        before = {source: entry.bundles for source, entry in self._catalog.entries.items()}
        # A name that moved from a later file to an earlier one is free only on the second pass.
        for _ in range(2):
            for source, outcome in zip(loads, outcomes, strict=True):
                self._install(source, outcome)
        for source in loads:
            entry = self._catalog.entries[source]
            if entry.error:
                kept = "，仍在用上一个版本" if entry.bundles else ""
                told.append(f"插件 {source.name} 加载失败{kept}：{entry.error}")
                log.warning("%s", told[-1])
            elif entry.bundles != before.get(source, ()):
                told.append(f"{'更新' if before.get(source) else '加载'}插件：{source.name}")
        return told

    def _find(self, modules: list[ModuleType]) -> dict[Source, Load]:
        loads: dict[Source, Load] = {}
        for file in sorted(self._folder.glob("[!._]*.[pP][yY]")):
            loads[Source("文件", file.name)] = partial(self._execute, file, hosted=bool(modules))
        for point in sorted(entry_points(group="qunyou.plugins"), key=lambda point: point.name):
            loads[Source("安装包", point.name)] = point.load
        for module in sorted(modules, key=lambda module: module.__name__):
            if plugins := _declared_in(module):
                loads[Source("NoneBot 插件", module.__name__)] = partial(list, plugins)
        return loads

    def _execute(self, file: Path, *, hosted: bool) -> ModuleType:
        """An unchanged file is not run again, so it keeps what it holds in memory."""
        text = read_text(file)
        if (known := self._files.get(file)) and known[0] == text:
            return known[1]
        module = ModuleType(f"qunyou_plugin_{file.stem}")
        module.__file__ = str(file)
        sys.modules[module.__name__] = module  # dataclasses and pydantic look it up
        exec(compile(text, str(file), "exec"), vars(module))
        # NoneBot's objects, and those of its other plugins, work only on the bot's own loop.
        if not (hosted or "nonebot" in text):
            _give_own_loop(module)
        self._files[file] = text, module
        return module

    def _install(self, source: Source, outcome: list[Bundle] | str) -> None:
        if isinstance(outcome, str):
            self._catalog.fail(source, outcome)
            return
        # One package may be an entry point and a NoneBot plugin at once.
        entries = self._catalog.entries.items()
        elsewhere = [bundle for key, entry in entries if key != source for bundle in entry.bundles]
        try:
            self._catalog.put(source, [bundle for bundle in outcome if bundle not in elsewhere])
        except UserError as error:
            self._catalog.fail(source, str(error))


def _give_own_loop(module: ModuleType) -> None:
    loop = PluginLoop()

    def moved(one: Function) -> Function:
        return replace(one, loop=loop) if one.handler.__module__ == module.__name__ else one

    for plugin in _declared_in(module):
        plugin._functions[:] = map(moved, plugin._functions)
        plugin._handlers[:] = [replace(h, function=moved(h.function)) for h in plugin._handlers]


async def _load(source: Source, load: Load, checks: list[Check]) -> list[Bundle] | str:
    """The bundles, or why there are none."""
    limit = asyncio.timeout(LOAD_SECONDS)
    try:
        async with limit:
            return await in_thread(lambda: _bundles(load(), checks), LOAD_SECONDS)
    except UserError as error:
        return str(error)
    except Exception as error:
        if limit.expired():
            return f"超时，{LOAD_SECONDS:g} 秒内没有加载完"
        log.warning("插件 %s 抛出了异常", source.name, exc_info=error)
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename).name == source.name]
        if isinstance(error, SyntaxError):
            return f"第 {error.lineno} 行 {type(error).__name__}: {error.msg}"
        where = f"第 {lines[-1]} 行 " if lines else ""
        return f"{where}{type(error).__name__}: {str(error)[:300]}"


def _bundles(loaded: object, checks: list[Check]) -> list[Bundle]:
    found = _declared_in(loaded) if isinstance(loaded, ModuleType) else loaded
    plugins = found if isinstance(found, list) else [found]
    bundles = [Bundle.of(plugin) for plugin in plugins if isinstance(plugin, FunctionPlugin)]
    if not bundles:
        raise UserError("里面没有 FunctionPlugin，至少要有一行 plugin = FunctionPlugin(…)")
    for bundle in bundles:
        for function in (*bundle.functions, *(handler.function for handler in bundle.handlers)):
            _ = function.signature.schema  # A bad annotation must fail here, not in someone's run.
        for check in checks:
            check(bundle)
    return bundles


def _declared_in(module: ModuleType) -> list[FunctionPlugin]:
    """The top-level plugins of a module and of its imported submodules."""
    prefix = f"{module.__name__}."
    family = [module, *(m for name, m in sys.modules.copy().items() if name.startswith(prefix))]
    values = [value for member in filter(None, family) for value in vars(member).copy().values()]
    return list(dict.fromkeys(v for v in values if issubclass(type(v), FunctionPlugin)))
