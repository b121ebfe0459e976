"""Answering from the owner's documents, and reading the files that members send."""

from qunyou.agent.feature import Feature, Host
from qunyou.features import memory
from qunyou.features.documents.answering import offer_documents
from qunyou.features.documents.attachments import offer_chat_files
from qunyou.features.documents.documents import Documents
from qunyou.features.documents.misses import metadata
from qunyou.features.documents.settings import DocumentRules, DocumentSettings


def setup(bot: Host[DocumentSettings]) -> Documents:
    documents = Documents(bot)
    offer_documents(bot, documents, bot.service(memory.FEATURE).opted_out)
    offer_chat_files(bot)
    return documents


FEATURE = Feature(
    "documents",
    setup,
    settings=DocumentSettings,
    rules=DocumentRules,
    tables=metadata,
    pages=(f"{__name__}.pages",),
    cli=f"{__name__}.cli",
    needs=(memory.FEATURE,),
)
