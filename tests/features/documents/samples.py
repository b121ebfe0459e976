"""Files to read. LibreOffice 7.4 saved those in `files/`; the locked ones open with 1234."""

from pathlib import Path

from tests.harness import ROOT

RULES = (ROOT / "tests/bench/data/class_rules.md").read_bytes()


def saved(name):
    return (Path(__file__).parent / "files" / name).read_bytes()


async def found(bot, query, chat=None):
    """(document, text) for each hit."""
    hits = await bot.services.documents.search(chat, query, 10)
    return [(hit.document.name, hit.passage.text) for hit in hits]
