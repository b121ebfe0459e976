"""Invented folders of AstrBot, and of each generation of MaiBot, in their tables and keys."""

import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime
from hashlib import md5

from tests.harness import write
from tests.pictures import picture

KEY, TOKEN, MCP_KEY = "sk-old-0123456789abcdef", "old-napcat-token", "mcp-0123456789abcdef"
SECRETS = (KEY, TOKEN, MCP_KEY)
OLD_LINE, PRIVATE_LINE = "我家的猫叫汤圆，上个月刚满三岁", "我下周去杭州出差"
THEN = 1_750_000_000
GENERATIONS = ("0.10", "0.11", "0.12", "1.2")


def fill(path, **tables):
    """Each table's columns are those of its first row. A list or a dict is stored as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode = WAL")
        for table, rows in tables.items():
            for number, row in enumerate(rows):
                names = ", ".join(f'"{name}"' for name in row)
                if not number:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({names})")
                values = [json.dumps(v) if isinstance(v, list | dict) else v for v in row.values()]
                marks = ", ".join("?" * len(row))
                database.execute(f"INSERT INTO {table} ({names}) VALUES ({marks})", values)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def said(number, text, user="20001", name="阿青", umo="napcat:GroupMessage:100", kind="user"):
    content = {"type": kind, "message": [{"type": "plain", "text": text}]}
    row = {"id": number, "user_id": umo, "sender_id": user, "sender_name": name}
    return row | {"content": content, "created_at": "2025-06-15 15:00:00.000000"}


def job(cron, note="说说今天的天气", **payload):
    payload |= {"session": "napcat:GroupMessage:100", "note": note}
    return {"name": note, "cron_expression": cron, "run_once": 0, "payload": payload}


def _astrbot(url, early, **changes):
    access = {"type": "openai_chat_completion", "key": [KEY], "api_base": url}
    link = {"id": "napcat", "type": "aiocqhttp", "ws_reverse_token": TOKEN}
    config = {
        "platform": [link, {"id": "tg", "type": "telegram"}],
        "admins_id": ["astrbot", "10001"],
        "wake_prefix": ["/", "阿狸"],
        "kb_names": ["营地"],
        "platform_settings": {"enable_id_white_list": True, "id_whitelist": []},
        "content_safety": {"internal_keywords": {"extra_keywords": ["代开发票"]}},
    }
    if early:
        config["provider"] = [access | {"id": "relay", "model_config": {"model": "old-chat"}}]
        chosen = {"default_provider_id": "relay", "default_personality": "阿狸"}
        config["provider_settings"] = chosen
    else:
        model = {"id": "relay/old-chat", "provider_source_id": "relay", "model": "old-chat"}
        config |= {"provider_sources": [access | {"id": "relay"}], "provider": [model]}
        chosen = {"model": {"provider_id": model["id"]}, "persona": {"persona_id": "阿狸"}}
        config["agent_runner"] = {"config": chosen}
    clock = "<system_reminder>Current datetime: 2025-06-16 20:00 (CST)</system_reminder>"
    turns = [
        {"role": "user", "content": [{"type": "text", "text": t} for t in (PRIVATE_LINE, clock)]},
        {"role": "tool", "content": "工具的结果"},
        {"role": "assistant", "content": "一路顺风嗷"},
    ]
    talk = {"conversation_id": "c1", "user_id": "napcat:FriendMessage:20001", "content": turns}
    rule = {"scope_id": "napcat:GroupMessage:200", "key": "session_service_config"}
    tables = {
        "personas": [
            {
                "persona_id": "阿狸",
                "system_prompt": "你是狐狸阿狸。",
                "begin_dialogs": ["早", "早嗷"],
            },
            {"persona_id": "管家", "system_prompt": "你是严肃的老管家。"},
        ],
        "preferences": [rule | {"value": {"val": {"persona_id": "管家"}}}],
        "conversations": [talk | {"created_at": "2025-06-16 11:00:00"}],
        "platform_message_history": [
            said(1, OLD_LINE),
            said(2, "好可爱嗷", "10000", "bot", kind="bot"),
            said(3, "电报上说的", umo="tg:GroupMessage:100"),
            *(said(n, f"第{n}次路过", "20002", "老王") for n in range(4, 80)),
        ],
        "cron_jobs": [job("30 8 * * mon-fri", sender_id="20002"), job("*/5 * * * *", "报时")],
    }
    bases = {
        "knowledge_bases": [{"kb_id": "b", "kb_name": "营地"}],
        "kb_documents": [{"doc_id": "d", "kb_id": "b", "doc_name": "营规.txt"}],
    }
    pieces = [(1, "晚上十点熄灯，垃圾自己带走。"), (0, "营地不许生火。晚上十点熄灯，")]
    chunks = [{"text": t, "metadata": {"kb_doc_id": "d", "chunk_index": n}} for n, t in pieces]
    return "\ufeff" + json.dumps(config | changes), tables, bases, {"documents": chunks}


SERVERS = {"mcpServers": {"maps": {"command": "no-such", "env": {"K": MCP_KEY}, "active": True}}}
SKILL = "---\nname: camp\ndescription: 扎营\n---\n先看风向。"


def astrbot(root, url, early=False, **changes):
    """`early` is before 4.10. `changes` replace keys of its configuration."""
    config, tables, bases, chunks = _astrbot(url, early, **changes)
    write(root / "data/cmd_config.json", config)
    write(root / "data/mcp_server.json", SERVERS)
    write(root / "data/skills/camp/SKILL.md", SKILL)
    write(root / "data/plugins/meme/main.py", "")
    fill(root / "data/data_v4.db", **tables)
    fill(root / "data/knowledge_base/kb.db", **bases)
    fill(root / "data/knowledge_base/b/doc.db", **chunks)
    return root


def astrbot_backup(path, url, history=None):
    """`history` replaces its groups' messages, and may be too long to hold."""
    config, tables, bases, chunks = _astrbot(url, False)
    usual = tables.pop("platform_message_history")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("config/cmd_config.json", config)
        archive.writestr("config/mcp_server.json", json.dumps(SERVERS))
        archive.writestr("directories/skills/camp/SKILL.md", SKILL)
        archive.writestr("databases/kb_metadata.json", json.dumps(bases))
        archive.writestr("databases/kb_b/documents.json", json.dumps(chunks))
        with archive.open("databases/main_db.json", "w") as file:
            file.write(f'{json.dumps(tables)[:-1]}, "platform_message_history": ['.encode())
            for number, row in enumerate(history or usual):
                file.write(b"," * bool(number) + json.dumps(row).encode())
            file.write(b"]}")
    return path


def _id(key):
    return md5(f"qq_{key}".encode()).hexdigest()


GROUP, OTHER, PRIVATE, QING = _id(100), _id(200), _id("20001_private"), _id(20001)
BOT_CONFIG = """
[bot]
qq_account = 10000
nickname = "麦麦"
alias_names = ["小麦"]
[personality]
personality = "是一个爱爬山的大学生"
reply_style = "说话简短"
[message_receive]
ban_words = ["代开发票"]
ban_msgs_regex = ['加\\s*微信', '(']
"""
BOT_CONFIG_1 = f"""
[plugin]
permission = ["qq:10001"]
[[chat.reply_style.chat_prompts]]
platform = "qq"
item_id = "200"
rule_type = "group"
prompt = "这个群只聊工作"
[[mcp.servers]]
name = "maps"
enabled = true
transport = "streamable_http"
url = "http://127.0.0.1:1/mcp"
authorization = {{ mode = "bearer", bearer_token = "{MCP_KEY}" }}
"""
MODEL_CONFIG = """
api_providers = [
  {{ name = "relay", base_url = "{url}", api_key = "{key}", client_type = "openai" }},
  {{ name = "unused", base_url = "{url}", api_key = "your-api-key" }},
]
models = [
  {{ name = "main", model_identifier = "old-chat", api_provider = "relay", price_in = 2.0 }},
  {{ name = "spare", model_identifier = "spare", api_provider = "unused" }},
]
[model_task_config]
replyer.model_list = ["main"]
planner.model_list = ["spare", "main"]
"""
ADAPTER = f"""
[napcat_server]
token = "{TOKEN}"
[chat]
group_list_type = "{{kind}}"
group_list = {{groups}}
private_list_type = "whitelist"
private_list = [20001]
ban_user_id = [20009]
"""


def message(version, number, text, user="20001", name="阿青", chat=GROUP):
    row = {"message_id": str(number % 50), "user_id": user, "user_nickname": name}
    row |= {"user_cardname": "", "processed_plain_text": text, "is_command": text == "/help"}
    if version == "1.2":
        return row | {"session_id": chat, "timestamp": str(datetime.fromtimestamp(THEN + number))}
    return row | {"chat_id": chat, "time": THEN + number + 0.5}


def maibot(root, url, version, groups=(100, 200), kind="whitelist"):
    new = version == "1.2"
    write(root / "config/bot_config.toml", BOT_CONFIG + BOT_CONFIG_1 * new)
    write(root / "config/model_config.toml", MODEL_CONFIG.format(url=url, key=KEY))
    adapter = (root / "plugins" if new else root.parent) / "MaiBot-Napcat-Adapter/config.toml"
    write(adapter, ADAPTER.format(groups=[*groups], kind=kind))
    write(sticker := root / "data" / ("emoji" if new else "emoji_registed") / "a.png", "")
    sticker.write_bytes(picture())
    quoting = "[回复了阿青的消息: 猫] @阿青" if new else "[回复<阿青:20001>：猫]，说：@<阿青:20001>"
    lines = [
        (OLD_LINE,),
        (f"{quoting} 好可爱", "10000", "麦麦"),
        ("/help",),
        (PRIVATE_LINE, "20001", "阿青", PRIVATE),
        ("收到", "20001", "阿青", OTHER),
        *((f"第{n}次路过", "20002", "老王") for n in range(76)),
    ]
    where, status = "session_id" if new else "chat_id", {"is_registered": 1, "is_banned": 0}
    base = {"platform": "qq", "user_id": "20001", "user_nickname": "阿青", "group_name": "爬山群"}
    chats = [
        base | {"session_id" if new else "stream_id": key, "group_id": group}
        for key, group in ((GROUP, "100"), (OTHER, "200"), (PRIVATE, None))
    ]
    person = {"person_id": QING, "platform": "qq", "user_id": "20001"}
    spoken = {"situation": "表示惊叹", "style": "绝绝子", "count": 3, where: GROUP}
    tables = {
        "chat_sessions" if new else "chat_streams": chats,
        "mai_messages" if new else "messages": [
            message(version, n, *x) for n, x in enumerate(lines)
        ],
        "person_info": [person | {"memory_points": ["健康:对花生过敏:0.9"]}],
        "expressions" if new else "expression": [spoken],
    }
    slang = {"content": "上山", "meaning": "去加班", "is_jargon": 1, "is_global": 1}
    episode = {"summary": "阿青给大家看了她的猫"}
    if new:
        tables["jargons"] = [slang | {"session_id_dict": {GROUP: 4}, "created_by": "AI"}]
        image = {"image_type": "EMOJI", "full_path": "/srv/data/emoji/a.png", "description": "开心"}
        tables["images"] = [status | image]
        episode |= {"source": f"chat_summary:{GROUP}", "title": "晒猫", "event_time_start": THEN}
        claim = {"scope_type": "person", "scope_id": QING, "value_text": "住在月球"}
        fill(
            root / "data/a-memorix/metadata/metadata.db",
            episodes=[episode | {"event_time_end": THEN + 2}],
            fact_claims=[claim | {"status": "retracted"}],
        )
    else:
        tables["emoji"] = [
            status | {"full_path": r"D:\mai\emoji_registed\a.png", "emotion": "开心"}
        ]
    if version == "0.10":
        tables["graph_nodes"] = [{"concept": "猫", "memory_items": "有人养猫"}]
    elif not new:
        tables["jargon"] = [slang | {"chat_id": GROUP if version == "0.11" else [[GROUP, 4]]}]
        episode |= {"chat_id": GROUP, "theme": "晒猫", "start_time": THEN, "end_time": THEN + 2}
        tables["chat_history"] = [episode]
    fill(root / "data/MaiBot.db", **tables)
    return root
