"""Small Tavern files and scenes, made up for the tests."""

import base64
import json
import os
import struct
import zlib
from datetime import UTC, datetime
from pathlib import Path

from qunyou.chat.types import Line
from qunyou.prompt.assemble import Assembly
from qunyou.prompt.card import Card
from qunyou.prompt.personas import Persona
from qunyou.prompt.preset import MARKERS, Preset
from qunyou.prompt.profile import Profile
from qunyou.prompt.scene import Scene
from tests.harness import group

BESIDE = Path(__file__).parents[3] / "shared" / "samples"
SAMPLES = Path(os.environ.get("QUNYOU_SAMPLES") or BESIDE)
"""Real Tavern files, which are not ours to ship. Tests over them skip where there are none."""
GROUP = group(1)
NOW = datetime(2030, 5, 6, 7, 8, 9, tzinfo=UTC)
USUAL = ("agentSystemPrompt", "main", "charDescription", "chatHistory")


def card(**fields):
    data = {"name": "阿青", "description": "{{char}}是渡口的船娘", "first_mes": "要过河么"}
    return {"spec": "chara_card_v2", "spec_version": "2.0", "data": data | fields}


def preset(*prompts, **keys):
    """A prompt is a marker's identifier, any other word (its own text), or a dict."""
    pool = [
        {"identifier": p, "marker": p in MARKERS, "content": "" if p in MARKERS else f"【{p}】"}
        if isinstance(p, str)
        else {"identifier": f"own-{at}"} | p
        for at, p in enumerate(prompts or USUAL)
    ]
    order = [{"identifier": p["identifier"], "enabled": p.pop("on", True)} for p in pool]
    return {"prompts": pool, "prompt_order": [{"character_id": 100001, "order": order}]} | keys


def profile(**keys):
    return {"kind": "tauritavern.agentProfile", "schemaVersion": 1, "id": "writer"} | keys


def script(find, replace="", placement=(2,), **keys):
    return {"findRegex": find, "replaceString": replace, "placement": list(placement)} | keys


def as_bytes(data):
    return json.dumps(data, ensure_ascii=False).encode()


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(*chunks, **cards):
    """One grey pixel, followed by a tEXt chunk for each keyword."""
    texts = [key.encode() + b"\0" + base64.b64encode(as_bytes(v)) for key, v in cards.items()]
    picture = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    picture += chunk(b"IDAT", zlib.compress(b"\0\x80"))
    extra = b"".join([*chunks, *(chunk(b"tEXt", text) for text in texts)])
    return b"\x89PNG\r\n\x1a\n" + picture + extra + chunk(b"IEND", b"")


def persona(raw_preset=None, raw_card=None, raw_profile=None, **fields):
    return Persona(
        Card.read(raw_card or card(), "卡"),
        Preset.read(raw_preset or preset(), "预设"),
        Profile.read(raw_profile or profile(), "Profile"),
        **fields,
    )


def scene(*texts, chat=GROUP, asker="小王", **fields):
    """A text that starts with `>` is the bot's."""
    history = [
        Line(at, chat, NOW.timestamp(), "7", asker, text.lstrip(">"), bot=text.startswith(">"))
        for at, text in enumerate(texts or ["在吗"], 1)
    ]
    instructions = {stage: f"〔{stage}〕" for stage in ("planner", "replyer", "plain")}
    return Scene(chat, NOW, "群友", asker, history, instructions=instructions, **fields)


def assemble(who, where, stage):
    """With no template run."""
    return Assembly(who, where, stage).finish()
