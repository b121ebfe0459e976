"""agent_config.json: the core's settings, and how the features' are joined to them."""

import re
import unicodedata
from datetime import datetime
from functools import cache, cached_property
from typing import Annotated, Any, Self, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field, create_model, field_validator

from qunyou.chat.types import Chat, UserError
from qunyou.config.safety import SafetySettings
from qunyou.config.section import GroupIds, Ids, Section, Words, own_page

SHIPPED = "qunyou"
"""The name of the default card, preset and Profile."""


def _role(title: str, description: str) -> Any:
    return Field("", title=title, description=description, json_schema_extra=own_page("models"))


class ModelRules(Section):
    """会话预算"""

    chat_daily_tokens: int = Field(
        0,
        ge=0,
        title="单个会话每日 token 上限",
        description="用完后这个会话当天不再调用模型；命中缓存的按一成计；0 表示不限。",
    )
    chat_daily_yuan: float = Field(
        0,
        ge=0,
        title="单个会话每日花费上限（元）",
        description="需要先给模型填上价格；0 表示不限。",
    )


class ModelSettings(Section):
    """模型"""

    model_think: str = _role("思考", "决定查什么、说什么，用得最多")
    model_chat: str = _role("回复", "按人设写较长的回复")
    model_judge: str = _role("判断", "拿不准要不要接话时问它，便宜的就行")
    model_memory: str = _role("记忆", "在后台整理聊天记录")
    model_lore: str = _role("世界书", "挑选这一轮用得上的条目")
    model_skillify: str = _role("Skill化", "给世界书条目写触发说明")
    model_image: str = _role("识图", "看群里发的图片，需要视觉模型")
    model_embedding: str = _role("向量", "按意思搜索记忆，没有也能用")
    model_transcribe: str = _role("语音识别", "QQ 自己转不了的语音，由它转成文字")
    model_speech: str = _role("语音合成", "把要说的话念成语音")
    model_draw: str = _role("画图", "按群友的要求画图")
    model_fallbacks: Words = Field(
        (),
        title="备用模型",
        description="出错时按顺序改用它们。",
        json_schema_extra=own_page("models"),
    )
    model_thinking: Words = Field(
        (),
        title="深度思考",
        description="这些分工开启深度思考，如 think、chat：更慢，也更贵。",
        json_schema_extra=own_page("models"),
    )
    model_timeout: float = Field(
        90,
        gt=0,
        le=3600,
        title="等待模型的秒数",
        description="一次调用连同重试、备用模型一共等多久；后台任务等两倍。",
    )


class PersonaRules(Section):
    """人设"""

    card: str = Field(
        SHIPPED,
        title="角色卡",
        description="它是谁，怎么说话。",
        json_schema_extra=own_page("personas"),
    )
    preset: str = Field(
        SHIPPED,
        title="预设",
        description="提示词的内容和顺序，一般不用改。",
        json_schema_extra=own_page("personas"),
    )
    profile: str = Field(
        SHIPPED,
        title="Agent Profile",
        description="它能用哪些功能，最多想几步。",
        json_schema_extra=own_page("personas"),
    )
    agent_mode: bool = Field(
        True, title="Agent 模式", description="关闭后每次只做一次普通生成，不调用任何功能。"
    )
    roleplay: bool = Field(
        False,
        title="角色扮演",
        description="长回复整段发出，重置时说开场白，剧情不会被记成真人的事。",
    )
    agent_results_chars: int = Field(
        1500,
        ge=0,
        le=50_000,
        title="Agent Results 预算（字）",
        description="预设开启 Agent Results 时，最多带上这么多字的早先回复。",
    )


def on_tabs(title: str) -> Any:
    return Field((), title=title, json_schema_extra=own_page("agent"))


class ToolRules(Section):
    """功能"""

    chat_functions_disable: Words = Field(
        (),
        title="额外关闭的功能",
        description="在智能体页的开关之外，再在这里关掉一些功能或功能插件。",
        json_schema_extra=own_page("chats"),
    )


class ToolSettings(Section):
    """功能"""

    function_plugin_disable: Words = on_tabs("禁用的功能插件")
    function_calling_disable: Words = on_tabs("禁用的功能")
    skills_disable: Words = on_tabs("禁用的技能")
    skills_embed: Words = on_tabs("内嵌的技能")
    skill_cards: dict[str, Words] = Field(
        default_factory=dict,
        title="只给某些角色卡用的技能",
        json_schema_extra=own_page("agent/skills"),
    )
    function_timeout: float = Field(
        30, gt=0, le=600, title="功能调用时限", description="秒。到时还没有结果就告诉模型超时了。"
    )


def _hours(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).replace(" ", "")
    if not plain:
        return ""
    clock = r"([01]?\d|2[0-4])(?::([0-5]\d))?点?"
    if not (found := re.fullmatch(rf"{clock}[-~–—到至]+{clock}", plain)):
        raise ValueError("应该写成 23:00-07:00 这样")
    return "{:02}:{:02}-{:02}:{:02}".format(*(int(part or 0) for part in found.groups()))


def _zone(name: str) -> str:
    name = name.strip()
    for spelling in (name, name.title(), name.upper()):
        try:
            return ZoneInfo(spelling).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            continue
    raise ValueError("不是已知的时区，例如 Asia/Shanghai")


class TalkRules(Section):
    """发言"""

    enabled: bool = Field(True, title="启用", description="关闭后不回答，也不保存消息。")
    proactive_chat: bool = Field(False, title="主动插话", description="没人叫它时也可能接话。")
    proactive_max_per_hour: int = Field(
        3, ge=0, title="每小时最多插话", description="每个群分别计算；0 表示不限。"
    )
    proactive_cooldown: float = Field(
        300, ge=0, title="插话间隔（秒）", description="说过话之后，至少隔这么久才主动插话。"
    )
    quiet_hours: Annotated[str, AfterValidator(_hours)] = Field(
        "", title="安静时段", description="例如 23:00-07:00。这段时间只在被叫到时才说话。"
    )
    ignored_users: Ids = Field(
        (), title="忽略的成员", description="不理会这些 QQ 号，比如群里别的机器人。"
    )
    planner_note: str = Field(
        "",
        max_length=2000,
        title="给机器人的叮嘱",
        description="每次都会写进提示词，比如这个群的话题和忌讳。",
        json_schema_extra={"multiline": True},
    )
    reply_length: int = Field(
        0, ge=0, title="回复长度（字）", description="要求回复不超过这么多字；0 表示不作要求。"
    )
    max_history: int = Field(
        30, ge=1, le=1000, title="上下文条数", description="提示词里至少带上这么多条最近的消息。"
    )

    def is_quiet(self, now: datetime) -> bool:
        if not self.quiet_hours:
            return False
        start, end = self.quiet_hours.split("-")
        clock = f"{now:%H:%M}"
        return start <= clock < end if start <= end else clock >= start or clock < end


class TalkSettings(Section):
    """基本"""

    nicknames: Words = Field(
        (), title="机器人的名字", description="第一个是正式的名字；群友用其中任何一个都能叫它。"
    )
    owners: Ids = Field((), title="主人的 QQ 号", description="可以使用所有命令，也会收到告警。")
    timezone: Annotated[str, AfterValidator(_zone)] = Field(
        "Asia/Shanghai", title="时区", description="“昨天”“明早八点”和每日额度都按它计算。"
    )
    agent_chat_whitelist: GroupIds = Field(
        (), title="群白名单", description="留空表示所有群；名单外的群不回答，也不保存。"
    )
    max_thinking_times: int = Field(
        20, ge=1, le=100, title="最多思考步数", description="一次回答里最多问模型几次。"
    )
    max_sends_per_run: int = Field(
        5, ge=1, title="一次最多发言", description="一次回答里最多发言几次。"
    )
    run_timeout: float = Field(
        180, gt=0, title="回答时限（秒）", description="一次回答超过这么久就停下。"
    )
    reply_inter_message_delay: float = Field(
        0.4, ge=0, le=60, title="消息间隔（秒）", description="两条消息至少隔这么久；0 表示不等。"
    )
    bare_mention_wait: float = Field(
        4, ge=0, le=60, title="等待下文（秒）", description="只 @ 了它却没说事时，等这么久。"
    )
    private_wait: float = Field(
        3,
        ge=0,
        le=10,
        title="私聊等待（秒）",
        description="等对方把话说完再一起回答；对方正在输入时最多等 10 秒。消息间隔为 0 时不等。",
    )
    follow_up_window: float = Field(
        120,
        ge=0,
        title="接话时间（秒）",
        description="它说过话之后的这段时间里，谁都不用 @ 它，由判断模型看是不是在跟它说。",
    )
    follow_up_lines: int = Field(
        8, ge=0, title="接话条数", description="它说过话之后，群里又聊了这么多条，就不再接话。"
    )
    run_retention: int = Field(
        20000, ge=100, title="保留运行记录（条）", description="超过这个数就删掉最旧的。"
    )

    def wait_in(self, chat: Chat) -> float:
        """How long a question waits there for the rest of its thought."""
        paced = self.reply_inter_message_delay and not (chat.is_group or chat.is_simulated)
        return self.private_wait if paced else 0

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


class ChatRules(TalkRules, PersonaRules, ToolRules, ModelRules):
    """The settings that one chat may override."""


class Settings(
    TalkSettings,
    ChatRules,
    SafetySettings,
    ModelSettings,
    ToolSettings,
):
    chats: dict[str, ChatRules] = Field(default_factory=dict)

    @field_validator("chats", mode="before")
    @classmethod
    def _chat_keys(cls, chats: Any) -> Any:
        if not isinstance(chats, dict):
            return chats
        try:
            return {Chat.parse(key).key: rules or {} for key, rules in chats.items()}
        except UserError as error:
            raise ValueError(str(error)) from None

    def of(self, chat: Chat) -> Self:
        """These settings with the chat's own laid over them."""
        return self._overlaid.get(chat.key, self) if self.chats else self

    @cached_property
    def _overlaid(self) -> dict[str, Self]:
        return {
            key: self.model_copy(
                update={name: getattr(rules, name) for name in rules.model_fields_set}
            )
            for key, rules in self.chats.items()
        }


@cache
def joined(
    settings: tuple[type[Settings], ...], rules: tuple[type[Section], ...]
) -> type[Settings]:
    """One class with every feature's settings, and with the `rules` that a chat may override."""
    own: Any = create_model("ChatRules", __base__=(ChatRules, *rules))
    chats: Any = (dict[str, own], Field(default_factory=dict))
    return create_model("Settings", __base__=(*settings, Settings), chats=chats)


def rules_of(settings: Settings) -> type[ChatRules]:
    """The class of what one chat may override."""
    rules: type[ChatRules] = get_args(type(settings).model_fields["chats"].annotation)[1]
    return rules


def declaring(model: type[Any]) -> list[type[Any]]:
    """The classes that `model` is made of, in the order they are shown: the core's first."""
    core = [base for base in Settings.__mro__ if issubclass(model, base)]
    return list(dict.fromkeys([*core, *model.__mro__]))
