"""Run by `real_astrbot.py` in AstrBot's own Python: its core, without the dashboard.

It sets itself up as an owner would, says READY, and makes a backup when its input closes.
"""

import asyncio
import json
import socket
import sys

RULES = "\n\n".join(
    f"第{n}条：活动第{n}天在{n}号营地集合，记得带上水和头灯。" for n in range(1, 61)
)


def only_loopback(event, arguments):
    """For any call that ignores the proxy."""
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and arguments[0].family != socket.AF_UNIX:
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1", "localhost", "::1"):
        raise OSError(f"{host} is not on this machine")


async def main(settings):
    from astrbot.core import LogBroker, astrbot_config, db_helper, sp
    from astrbot.core.backup.exporter import AstrBotExporter
    from astrbot.core.core_lifecycle import AstrBotCoreLifecycle

    def lay(target, values):
        for key, value in values.items():
            if isinstance(value, dict):
                lay(target[key], value)
            else:
                target[key] = value

    lay(astrbot_config, settings)
    astrbot_config.save_config()
    core = AstrBotCoreLifecycle(LogBroker(), db_helper)
    await core.initialize()
    running = asyncio.create_task(core.start())
    await core.persona_mgr.create_persona("阿狸", "你是狐狸阿狸，句尾爱加嗷。", ["早", "早嗷"])
    await core.persona_mgr.create_persona("管家", "你是严肃的老管家。")
    rule = {"persona_id": "管家"}
    await sp.session_put("napcat:GroupMessage:200", "session_service_config", rule)
    base = await core.kb_manager.create_kb("营地", embedding_provider_id="vectors")
    await base.upload_document("营规.txt", RULES.encode(), "txt")
    payload = {"session": "napcat:GroupMessage:100", "sender_id": "10001", "note": "说说今天的天气"}
    await core.cron_manager.add_active_job(
        name="天气", cron_expression="30 8 * * mon-fri", payload=payload
    )
    print("READY", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await AstrBotExporter(db_helper, core.kb_manager).export_all()
    print("SAVED", flush=True)
    await running


if __name__ == "__main__":
    sys.addaudithook(only_loopback)
    asyncio.run(main(json.loads(sys.argv[1])))
