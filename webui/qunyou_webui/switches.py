"""The owner's view of plugins, functions and skills, and the switches on them."""

import json
from dataclasses import dataclass, replace

from qunyou.agent.core import Core
from qunyou.chat.types import Access, UserError
from qunyou.llm.ledger import estimate_tokens
from qunyou.tools import offer
from qunyou.tools.availability import CORE_FUNCTIONS, Availability
from qunyou.tools.catalog import Source
from qunyou.tools.plugin import Bundle, Function, Skill
from qunyou.tools.registry import Tools
from qunyou.tools.signature import explain

PLUGIN_OFF = "插件已关闭，成员开关不生效"
CORE = "核心功能不能关闭"
ACCESS_LABELS = {"member": "所有人", "admin": "群管理员", "owner": "仅主人"}


@dataclass(frozen=True)
class FunctionRow:
    name: str
    description: str
    parameters: list[str]
    core: bool
    rare: bool
    access: str
    """A key of `ACCESS_LABELS`."""
    access_editable: bool
    on: bool
    locked: str
    """Why the switch is grey, if it is."""
    reason: str
    """Why it is 不可用; empty when it is 可用."""
    note: str
    withheld: str
    """Why it is not in effect, whether for a switch or for the environment."""
    tokens: int
    """What it adds to every prompt while it is effective."""
    local_tokens: int
    """Instead, what it adds in the chats that have it, if only some do."""

    @property
    def effective(self) -> bool:
        return not self.withheld


@dataclass(frozen=True)
class SkillRow:
    name: str
    kind: str
    description: str
    chars: int
    on: bool
    embedded: bool
    locked: str
    effective: bool
    tokens: int
    """What it adds to every prompt while it is embedded."""
    warning: str


@dataclass(frozen=True)
class PluginRow:
    name: str
    description: str
    origin: str
    source: str
    loaded: bool
    """False for one that has never loaded: it has an `error`, and no switch or members."""
    on: bool
    error: str
    reason: str
    functions: list[FunctionRow]
    skills: list[SkillRow]

    @property
    def tokens(self) -> int:
        return sum(function.tokens for function in self.functions if function.effective)


def plugins(core: Core) -> list[PluginRow]:
    rule = _rule(core)

    def skill_row(skill: Skill) -> SkillRow:
        shown = _skill_row(rule, skill)
        if skill not in core.tools.catalog.overridden:
            return shown
        cause = "你有一个同名的技能，现在用的是那个"
        return replace(shown, description=cause, on=False, effective=False, locked=cause)

    def row(source: Source, bundle: Bundle, error: str, loaded: bool) -> PluginRow:
        return PluginRow(
            name=bundle.name,
            description=bundle.description,
            origin=source.origin,
            source=source.name,
            loaded=loaded,
            on=loaded and rule.plugin_on(bundle.name),
            error=error,
            reason=bundle.problem,
            functions=[_function_row(rule, function) for function in bundle.functions],
            skills=[skill_row(skill) for skill in bundle.skills],
        )

    return [
        row(source, bundle, entry.error, bool(entry.bundles))
        for source, entry in core.tools.catalog.entries.items()
        for bundle in entry.bundles or ([Bundle(source.name)] if entry.error else [])
        if bundle.name
    ]


def functions(core: Core) -> list[FunctionRow]:
    """Those that belong to no plugin."""
    rule, known = _rule(core), core.tools.catalog.functions
    return [_function_row(rule, function) for function in known.values() if not function.plugin]


def skills(tools: Tools) -> list[SkillRow]:
    """Those that belong to no plugin."""
    rule, known = tools.availability(), tools.catalog.skills
    return [_skill_row(rule, skill) for skill in known.values() if not skill.plugin]


async def set_plugin(core: Core, name: str, on: bool) -> None:
    entries = core.tools.catalog.entries.values()
    if not name or not any(bundle.name == name for entry in entries for bundle in entry.bundles):
        raise UserError(f"没有功能插件 {name}")
    _set_listed(core.tools, "function_plugin_disable", [name], not on)
    for hook in core.hooks.switch:
        await hook(name)


def set_function(core: Core, name: str, on: bool) -> None:
    rule = _rule(core)
    if locked := _function_row(rule, _function(core, name)).locked:
        raise UserError(locked)
    _set_listed(core.tools, "function_calling_disable", rule.spellings(name), not on)


def set_skill(tools: Tools, name: str, on: bool) -> None:
    if locked := _skill_row(tools.availability(), _skill(tools, name)).locked:
        raise UserError(locked)
    _set_listed(tools, "skills_disable", [name], not on)


def set_embedded(tools: Tools, name: str, on: bool) -> None:
    if _skill(tools, name).plugin:
        raise UserError("插件内的技能只能开关，不能设置内嵌")
    _set_listed(tools, "skills_embed", [name], on)


def set_access(core: Core, name: str, access: str) -> None:
    """Open a function up to admins or members, or close it again."""
    if not (choice := _function(core, name).access_choice):
        raise UserError("只有 MCP 功能的权限可以修改，其他功能的权限由代码声明")
    if access not in ACCESS_LABELS:
        raise UserError(f"权限只能是 {'、'.join(ACCESS_LABELS)}")
    choice.set(name, Access[access.upper()])


def _rule(core: Core) -> Availability:
    """Until some account connects, OneBot is what the bot is waiting for."""
    links = core.accounts.connected.values()
    onebot = not links or any(link.transport.onebot for link in links)
    return core.tools.availability(onebot=onebot)


def _function(core: Core, name: str) -> Function:
    if not (function := core.tools.catalog.functions.get(name)):
        raise UserError(f"没有功能 {name}")
    return function


def _skill(tools: Tools, name: str) -> Skill:
    if not (skill := tools.catalog.skills.get(name)):
        raise UserError(f"没有技能 {name}")
    return skill


def _set_listed(tools: Tools, key: str, spellings: list[str], present: bool) -> None:
    tools.config.amend(add={key: spellings[:1] if present else []}, remove={key: spellings})


def _function_row(rule: Availability, function: Function) -> FunctionRow:
    core = function.name in CORE_FUNCTIONS
    tool = json.dumps(offer.tool(function), ensure_ascii=False, separators=(",", ":"))
    shown = offer.index_line(function) if function.rare else tool
    return FunctionRow(
        name=function.name,
        description=function.signature.description,
        parameters=explain(function.signature.schema),
        core=core,
        rare=function.rare,
        access=rule.access(function).name.lower(),
        access_editable=bool(function.access_choice),
        on=rule.function_on(function),
        locked=CORE if core else "" if rule.plugin_on(function.plugin) else PLUGIN_OFF,
        reason=rule.lacks(function),
        note=rule.note(function),
        withheld=rule.withheld(function),
        tokens=0 if function.where else estimate_tokens(shown),
        local_tokens=estimate_tokens(shown) if function.where else 0,
    )


def _skill_row(rule: Availability, skill: Skill) -> SkillRow:
    return SkillRow(
        name=skill.name,
        kind=skill.kind,
        description=skill.description,
        chars=len(skill.body),
        on=rule.skill_on(skill),
        embedded=rule.embed_on(skill),
        locked="" if rule.plugin_on(skill.plugin) else PLUGIN_OFF,
        effective=rule.active(skill),
        tokens=estimate_tokens(offer.skill_block(skill)),
        warning=skill.warning,
    )
