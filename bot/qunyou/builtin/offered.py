"""Work that a function does unasked obeys that function's switches."""

from qunyou.agent.parts import Parts
from qunyou.capabilities.scope import Scope


def is_offered(parts: Parts, scope: Scope, name: str) -> bool:
    function = parts.capabilities.catalog.functions[name]
    return not parts.capabilities.availability(scope).withheld(function)
