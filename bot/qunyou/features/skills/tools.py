"""How the model finds and reads skills."""

from qunyou.agent.context import RunContext
from qunyou.agent.feature import Host
from qunyou.chat.types import UserError
from qunyou.config.files import decode
from qunyou.features.skills.package import MAIN, open_package
from qunyou.tools.paging import PAGE_CHARS, page
from qunyou.tools.plugin import Builtins, Skill

LISTED_REFERENCES = 50


def offer_lookups(bot: Host) -> None:
    builtins = Builtins()

    def readable(ctx: RunContext) -> tuple[Skill, ...]:
        return bot.tools.availability(ctx.turn.scope).readable_skills

    @builtins.function(effect="read")
    async def list_skills(ctx: RunContext) -> str:
        """列出技能（玩法和指令的说明）"""
        return "\n".join(map(_summary, readable(ctx))) or "没有可以查询的技能。"

    @builtins.function(effect="read")
    async def get_skill_content(ctx: RunContext, name: str, path: str = "", start: int = 0) -> str:
        """读技能的正文"""
        wanted = name.strip().lower()
        if not (skill := next((s for s in readable(ctx) if s.name.lower() == wanted), None)):
            raise UserError(f"技能 {name[:128]} 不存在或者不可查询")
        limits, state = ctx.turn.scope.narrowing, ctx.turn.state
        spent = state.get("skill_chars", 0)
        left = None if limits.read_chars_per_run is None else limits.read_chars_per_run - spent
        caps = (PAGE_CHARS, skill.max_read_chars, limits.read_chars_per_call, left)
        if (size := min(cap for cap in caps if cap is not None)) <= 0:
            raise UserError("这一轮能读的技能字数已经用完了")
        text, references = _content(skill, path.strip().replace("\\", "/").removeprefix("./"))
        part = page(text, start, size)
        state["skill_chars"] = spent + min(size, len(text) - start)
        if references and not start:
            part += f"\n\n参考文件（用 path 读）：{'、'.join(references[:LISTED_REFERENCES])}"
        return part

    bot.functions(builtins)


def _summary(skill: Skill) -> str:
    when = f"（适用：{skill.when_to_use[:200]}）" if skill.when_to_use else ""
    return f"{skill.name}: [{skill.kind}] {skill.description[:400]}{when}"


def _content(skill: Skill, path: str) -> tuple[str, list[str]]:
    """The text, and the other files worth mentioning. `path` is a key, never a place on disk."""
    package = open_package(skill.file) if skill.file and skill.packaged else {}
    if path in ("", MAIN):
        return skill.body, list(package)[1:]
    if path not in package:
        raise UserError(f"技能 {skill.name} 里没有文件 {path[:200]}")
    return decode(package[path](), path), []
