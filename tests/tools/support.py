"""Small helpers shared by the tests of functions and skills."""

import io
import textwrap
import zipfile

from qunyou.chat.types import Access, UserError
from qunyou.config.current import Config
from qunyou.config.environment import Environment
from qunyou.config.paths import Paths
from qunyou.tools.availability import Scope
from qunyou.tools.registry import Tools
from tests.harness import group, private

GROUP = Scope(group(100))
OWNERS_CHAT = Scope(private(1))


def bare(folder):
    """A registry with no built-in functions, and its configuration."""
    config = Config(Paths(folder), Environment(owners=("1",)))
    return Tools(config), config


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
    return path


async def told(tools, name, arguments=None, scope=GROUP, access=Access.MEMBER):
    """What the model would read after this call."""
    try:
        invocation = tools.resolve(scope, name, arguments or {}, access)
    except UserError as error:
        return str(error)
    return (await invocation.run(None)).text


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
