"""The heavy libraries cost start-up time and memory, so each waits until it is used."""

import re

from qunyou.testing import call
from tests.harness import Process, configure
from tests.pictures import picture

HEAVY = {"PIL", "typst", "markdown_it", "mcp", "numpy", "quickjs", "pypinyin", "alembic"}
HEAVY |= {"pypdfium2", "mammoth", "python_calamine", "psutil"}


async def test_no_heavy_library_is_imported_until_it_is_used(data, model):
    configure(data, model, [{"model": "vision", "type": "image"}])
    command = ["-X", "importtime", "-m", "qunyou", "run", "--port", "{port}", "--data", data]

    async with Process(data, command=command) as process, process.qq() as qq:

        async def imported_after(*parts):
            await qq.private(2, *parts)
            await qq.next_sent()
            return HEAVY & set(re.findall(r"\| +(\w+)", process.output))

        await qq.group(1, 3, qq.image(picture("blue")))
        assert await imported_after("你好") == set()
        assert await imported_after(qq.image(picture()), "这是啥") == {"PIL"}
        model.queue(call("send_md_message", content="# Title"))
        assert await imported_after("列个表") == {"PIL", "markdown_it"}
        assert qq.sent[-1].images
