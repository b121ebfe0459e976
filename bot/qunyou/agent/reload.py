"""Reading every file again, without dropping a connection."""

from qunyou.agent.runtime import Runtime
from qunyou.chat.errors import UserError
from qunyou.config.providers import read_providers


async def reload(runtime: Runtime) -> list[str]:
    """Say what changed. A `UserError` names what could not be read, whose last good state stays.

    If either configuration file does not parse, nothing changes at all.
    """
    async with runtime.reloading:
        read_providers(runtime.config.paths.providers)
        changes, causes = runtime.config.reload(), []
        for step in runtime.hooks.reload:
            try:
                changes += await step()
            except UserError as error:
                causes.append(str(error))
    if causes:
        raise UserError("\n".join([*causes, *(["其余的已重载：", *changes] if changes else [])]))
    return changes
