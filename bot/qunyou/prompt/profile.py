"""Agent Profiles: what the agent may do, and how."""

from functools import cached_property
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from qunyou.config.section import Words, validate
from qunyou.prompt.document import Document
from qunyou.tools.availability import Narrowing

KIND = "tauritavern.agentProfile"
READ_NOTEBOOK, WRITE_NOTEBOOK = "read_persist", "write_persist"
COUNTERPARTS = {
    "chat.search": "query_memory",
    "chat.read_messages": "query_memory",
    "skill.list": "list_skills",
    "skill.search": "get_skill_content",
    "skill.read": "get_skill_content",
    "workspace.list_files": READ_NOTEBOOK,
    "workspace.search_files": READ_NOTEBOOK,
    "workspace.read_file": READ_NOTEBOOK,
    "workspace.write_file": WRITE_NOTEBOOK,
    "workspace.apply_patch": WRITE_NOTEBOOK,
    "workspace.commit": "send_message",
    "workspace.finish": "stop_thinking",
    "dice.roll": "roll_dice",
}
CORE = frozenset({"send_message", "stop_thinking"})


class Part(Document):
    model_config = ConfigDict(alias_generator=to_camel)


class Instructions(Part):
    agent_system_prompt: str = ""


class Tools(Part):
    allow: Words | None = None
    deny: Words = ()
    max_rounds: int | None = Field(default=None, ge=1)


class Skills(Part):
    visible: Words = ("*",)
    deny: Words = ()
    max_read_chars_per_call: int | None = Field(default=None, ge=1)
    max_read_chars_per_run: int | None = Field(default=None, ge=1)


class Workspace(Part):
    visible_roots: Words = ("persist",)
    writable_roots: Words = ("persist",)

    @property
    def rights(self) -> Literal["none", "read", "write"]:
        """To `persist/`, the only root that there is here."""
        if not _has_persist(self.visible_roots):
            return "none"
        return "write" if _has_persist(self.writable_roots) else "read"


class History(Part):
    initial_chat_history_messages: int = -1
    include_activated_world_info: bool = True


class Output(Part):
    speak_through: Literal["reply"] | None = None


class Profile(Part):
    kind: str = KIND
    schema_version: int = 2
    id: str = ""
    display_name: str = ""
    description: str = ""
    instructions: Instructions = Field(default_factory=Instructions)
    tools: Tools = Field(default_factory=Tools)
    skills: Skills = Field(default_factory=Skills)
    workspace: Workspace = Field(default_factory=Workspace)
    context: History = Field(default_factory=History)
    output: Output = Field(default_factory=Output)

    @classmethod
    def read(cls, raw: dict[str, Any], name: str) -> Self:
        return validate(cls, raw, name)

    @property
    def reply_only(self) -> bool:
        return self.output.speak_through == "reply"

    @cached_property
    def narrowing(self) -> Narrowing:
        """A list of Tavern names alone narrows only the functions that have a counterpart."""
        denied, allowed = {function_name(tool) for tool in self.tools.deny}, None
        if self.tools.allow is not None:
            named = {function_name(tool) for tool in self.tools.allow}
            if all(map(is_tavern_name, self.tools.allow)):
                denied |= set(COUNTERPARTS.values()) - named
            else:
                allowed = frozenset(named | ({"reply"} if self.reply_only else set()))
        if self.workspace.rights == "none":
            denied.add(READ_NOTEBOOK)
        if self.workspace.rights != "write":
            denied.add(WRITE_NOTEBOOK)
        skills = self.skills
        visible = None if "*" in skills.visible else frozenset(skills.visible)
        return Narrowing(
            denied=frozenset(denied - CORE),
            allowed=allowed,
            visible_skills=frozenset() if "*" in skills.deny else visible,
            denied_skills=frozenset(skills.deny),
            read_chars_per_call=skills.max_read_chars_per_call,
            read_chars_per_run=skills.max_read_chars_per_run,
        )

    def permits(self, function: str) -> bool:
        allowed = self.narrowing.allowed
        listed = allowed is None or function in allowed or function in CORE
        return listed and function not in self.narrowing.denied

    def export(self) -> dict[str, Any]:
        data = super().export()
        data["instructions"]["agentSystemPrompt"] = self.instructions.agent_system_prompt or None
        return data


def function_name(tool: str) -> str:
    """Our name for a tool. TauriTavern writes `skill.read`, and shows its model `skill_read`."""
    return COUNTERPARTS.get(tool.lower().replace("_", ".", "." not in tool), tool)


def is_tavern_name(tool: str) -> bool:
    return "." in tool or function_name(tool) != tool


def _has_persist(roots: tuple[str, ...]) -> bool:
    return any(root.lower().strip("/") == "persist" for root in roots)
