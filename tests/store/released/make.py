"""Use a released bot as an owner would, and keep its data folder and its backup as fixtures.

From a checkout of the release: `PYTHONPATH=.:bot:webui python make.py FORMAT FOLDER`.
"""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from qunyou.testing import ScriptedModel, call
from tests.harness import Process, cli, configure, write

BOOK = {"entries": {"0": {"uid": 0, "key": ["灯塔"], "content": "灯塔的守夜人叫老钟。"}}}
CARD = {"name": "小月", "description": "你是海边小镇的邮差。", "first_mes": "有你的信"}
CALLS = {
    "提醒我": ("set_reminder", {"when": "每年12月1日", "text": "交房租"}),
    "记住": ("remember", {"content": "对花生过敏"}),
}


async def main(number, target):
    with tempfile.TemporaryDirectory() as name:
        folder, data = Path(name), Path(name, "data")
        async with ScriptedModel() as model:
            configure(data, model, chats={"group:1": {"planner_note": "少说废话"}})
            write(folder / "海港.json", BOOK)
            write(folder / "小月.json", CARD)
            status, *said = await cli(data, "import", "海港.json", "小月.json", "--use")
            assert status == 0, said
            async with Process(data) as bot, bot.qq() as qq:
                await qq.group(1, 20002, "备用钥匙在花盆下面", name="老周")
                for words, (function, arguments) in CALLS.items():
                    model.queue(call("call", function=function, args=arguments))
                    await qq.group(1, 20001, qq.at(), f" {words}", name="阿杰")
                    await qq.next_sent()
                await qq.private(20001, "私聊里的话")
                await qq.next_sent()
        status, *said = await cli(data, "backup", target / f"format-{number}-backup.zip")
        assert status == 0, said
        shutil.rmtree(data / "logs", ignore_errors=True)
        shutil.make_archive(str(target / f"format-{number}-data"), "zip", data)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]).resolve()))
