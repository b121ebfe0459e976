"""One translator for each protocol. Each is imported when a provider first needs it."""

from importlib import import_module

from qunyou.llm.dialect import Dialect

MODULES = {"openai": "chat_completions", "anthropic": "anthropic", "openai_responses": "responses"}


def translator(protocol: str) -> type[Dialect]:
    found: type[Dialect] = import_module(f"{__name__}.{MODULES[protocol]}").Translator
    return found
