"""Settings for documents."""

from pydantic import Field

from qunyou.config.section import Section
from qunyou.config.settings import Settings


class DocumentRules(Section):
    """资料"""

    documents_hints: bool = Field(
        True,
        title="主动引用资料",
        description="问题和资料明显对得上时，直接附上那几段，省去一次模型调用。关闭后机器人仍能自己去查。",
    )


class DocumentSettings(DocumentRules, Settings):
    """资料"""

    documents_vectors: bool = Field(
        True,
        title="按语义查资料",
        description="配置了向量模型时，在后台把资料发给它，换了说法的问题也能查到。",
    )
