"""Settings for which model does what."""

from pydantic import Field

from qunyou.config.section import Section


class ModelRules(Section):
    """模型"""


class ModelSettings(Section):
    """模型"""

    model_think: str = Field("", title="思考")
    model_chat: str = Field("", title="回复")
    model_judge: str = Field("", title="判断")
    model_memory: str = Field("", title="记忆")
    model_lore: str = Field("", title="世界书")
    model_skillify: str = Field("", title="Skill化")
    model_image: str = Field("", title="识图")
    model_embedding: str = Field("", title="向量")
