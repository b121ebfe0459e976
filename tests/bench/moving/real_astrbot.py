"""Move in from the real AstrBot, both from its folder while it runs and from its backup.

    python3.12 -m venv VENV && VENV/bin/pip install astrbot
    python -m tests.bench.moving.real_astrbot VENV/bin/python EMPTY_FOLDER

AstrBot runs on loopback against the fakes, with its metrics off and a proxy that refuses.
"""

import asyncio
import contextlib
import json
import os
import socket
import sys
from pathlib import Path

from qunyou.testing import FakeQQ, ScriptedModel, call
from tests.harness import PASSWORD, Process, cli, until, write

KEY, TOKEN = "sk-astrbot-0123456789abcdef", "old-napcat-token"
OLD_LINE = "我家的猫叫汤圆，上个月刚满三岁"


def settings(model, proxy, port):
    source = {"id": "relay", "type": "openai_chat_completion", "provider_type": "chat_completion"}
    source |= {"enable": True, "key": [KEY], "api_base": model.url, "timeout": 120}
    chat = {"id": "relay/old-chat", "provider_source_id": "relay", "model": "old-chat"}
    chat |= {"enable": True, "modalities": ["text", "tool_use"], "custom_extra_body": {}}
    vectors = {"id": "vectors", "type": "openai_embedding", "provider_type": "embedding"}
    vectors |= {"enable": True, "embedding_api_key": KEY, "embedding_api_base": model.url}
    vectors |= {"embedding_model": "old-vectors", "embedding_dimensions": 4}
    link = {"id": "napcat", "type": "aiocqhttp", "enable": True, "ws_reverse_host": "127.0.0.1"}
    chosen = {"model": {"provider_id": chat["id"]}, "persona": {"persona_id": "阿狸"}}
    return {
        "disable_metrics": True,
        "http_proxy": proxy,
        "no_proxy": ["127.0.0.1"],
        "provider_sources": [source],
        "provider": [chat, vectors],
        "platform": [link | {"ws_reverse_port": port, "ws_reverse_token": TOKEN}],
        "agent_runner": {"config": chosen},
        "admins_id": ["astrbot", "10001"],
        "wake_prefix": ["/", "阿狸"],
        "kb_names": ["营地"],
        "platform_settings": {"rate_limit": {"count": 1000}},
        "provider_ltm_settings": {"group_message_history_enable": True},
        "content_safety": {"internal_keywords": {"extra_keywords": ["代开发票"]}},
    }


@contextlib.asynccontextmanager
async def astrbot(python, root, model):
    """Yields the address for QQ, and a function that has a backup made."""

    async def refuse(reader, writer):
        print("The proxy refused:", (await reader.readline()).decode().strip())
        writer.write(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n")
        writer.close()

    async def wait_for(word):
        await until(lambda: word in log.read_text("utf-8") or process.returncode is not None, 400)
        assert process.returncode is None, f"see {log}"

    async def back_up():
        process.stdin.close()
        await wait_for("SAVED")
        return next(root.glob("data/backups/*.zip"))

    stub = await asyncio.start_server(refuse, "127.0.0.1", 0)
    proxy = f"http://127.0.0.1:{stub.sockets[0].getsockname()[1]}"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    write(root / "data/skills/camp/SKILL.md", "---\nname: camp\ndescription: 扎营\n---\n先看风向。")
    server = {"command": "no-such-program", "env": {"API_KEY": KEY}, "active": False}
    write(root / "data/mcp_server.json", {"mcpServers": {"maps": server}})
    for name in ("config", "plugins", "temp"):
        (root / "data" / name).mkdir()
    variables = {"PATH": os.environ["PATH"], "HOME": str(root), "ASTRBOT_ROOT": str(root)}
    variables |= {"ASTRBOT_DISABLE_METRICS": "1", "no_proxy": "127.0.0.1"}
    variables |= {"http_proxy": proxy, "https_proxy": proxy}
    with (log := root.parent / "astrbot.log").open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *(python, Path(__file__).with_name("astrbot_side.py")),
            json.dumps(settings(model, proxy, port)),
            stdin=asyncio.subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=variables,
            cwd=root,
        )
    try:
        await wait_for("READY")
        yield f"ws://127.0.0.1:{port}/ws", back_up
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
        stub.close()


async def talk(url, model):
    model.always("好嗷")
    async with FakeQQ(url, TOKEN) as qq:
        await qq.group(100, 20001, OLD_LINE, name="阿青")
        for number in range(70):  # So that the old line is out of the prompt's history.
            await qq.group(100, 20002, f"第{number}次路过", name="老王")
            await asyncio.sleep(0.1)
        for group in (100, 200):
            await qq.group(group, 20003, qq.at(), " 周六去爬山吗", name="小林")
            await qq.next_sent(timeout=120)
        await qq.private(20001, "我下周去杭州出差", name="阿青")
        await qq.next_sent(timeout=120)
        await asyncio.sleep(5)


async def check(source, data, model):
    variables = {"QUNYOU_PASSWORD": PASSWORD}
    for options in (["--dry-run"], [], []):
        status, out, err = await cli(data, "import", source, *options, variables=variables)
        print(f"\n$ qunyou import {source}", *options, f"\n{out}{err}")
        assert status == 0
        assert KEY not in out + err and TOKEN not in out + err
    model.reset()
    async with Process(data, variables=variables) as bot, bot.qq(TOKEN) as qq:
        model.queue(call("query_memory", query="猫叫什么"), call("send_message", content="汤圆嗷"))
        await qq.group(100, 20003, qq.at(), " 阿青的猫叫什么来着", name="小林")
        assert (await qq.next_sent(timeout=120)).text == "汤圆嗷"
        first, second = model.asked("think")
        assert (first.key, first.body["model"]) == (KEY, "old-chat")
        assert "你是狐狸阿狸" in first.text
        assert OLD_LINE in second.results[0]
        await qq.group(200, 20003, qq.at(), " 阿青的猫叫什么来着", name="小林")
        await qq.next_sent(timeout=120)
        other = model.asked("think")[-1].text
        assert "老管家" in other and "汤圆" not in other
    assert KEY not in bot.output
    print("Answered in the old persona through the old provider, and recalled the old line.")


async def main(python, folder):
    async with ScriptedModel() as model:
        model.embed = lambda text: [1, len(text) % 7, text.count("营"), text.count("猫")]
        async with astrbot(python, folder / "astrbot", model) as (url, back_up):
            await talk(url, model)
            backup = await back_up()
            await check(folder / "astrbot", folder / "from-folder", model)
        await check(backup, folder / "from-backup", model)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]).resolve()))
