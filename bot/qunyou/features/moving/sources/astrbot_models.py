"""AstrBot's providers, both before and after they were parted into sources and models."""

import os
import re
from typing import Any

from qunyou.chat.types import UserError
from qunyou.config.providers import USUAL_URLS
from qunyou.features.moving.sources.source import OldModel, Row, at, gemini_url

ANTHROPIC = ("anthropic_chat_completion", "kimi_code_chat_completion")
MEDIA = {"openai_whisper_api": "transcribe", "openai_tts_api": "speech"}


def model_of(own: Row, sources: list[Row], variables: bool) -> OldModel:
    source = next((s for s in sources if s.get("id") == own.get("provider_source_id")), {})
    row = source | own
    kind, protocol = row["type"], "openai"
    if not (source.get("enable", True) and own.get("enable", True)):
        raise UserError("在 AstrBot 里是关着的")
    entry: dict[str, Any]
    if kind in ("openai_embedding", "gemini_embedding"):
        url, keys = at(row, "embedding_api_base", "").strip(), [row.get("embedding_api_key")]
        url = url.removesuffix("/").removesuffix("/embeddings")
        url += "/v1" * bool(url and not re.search(r"/v\d+$", url))
        entry = {"model": row["embedding_model"], "type": "embedding"}
    elif kind in MEDIA:
        url, keys = at(row, "api_base", ""), [row.get("api_key")]
        entry = {"model": row["model"], "type": MEDIA[kind]}
    elif kind.endswith(("_chat_completion", "_token_plan", "_responses")):
        url, keys = at(row, "api_base", ""), at(row, "key", [row.get("key")])
        if kind in ANTHROPIC or kind.endswith("_token_plan"):
            protocol = "anthropic"
        elif kind.endswith("_responses"):
            protocol = "openai_responses"
        entry = {
            "model": row.get("model") or row["model_config"]["model"],
            "type": "chat,image" if "image" in at(row, "modalities", []) else "chat",
            "temperature": at(row, "model_config.temperature"),
            "data": row.get("custom_extra_body") or None,
        }
    else:
        raise UserError("这里没有这种接口")
    if kind.startswith(("googlegenai", "gemini")):
        url = gemini_url(url)
    elif not url and kind.startswith(("openai", "anthropic")):
        url = USUAL_URLS["anthropic" if protocol == "anthropic" else "openai_responses"]
    held = [_key(str(key), variables) for key in keys if key]
    return OldModel(str(own["id"]), str(source.get("id") or own["id"]), protocol, url, held, entry)


def _key(written: str, variables: bool) -> str:
    if not (named := re.fullmatch(r"\$\{?(\w+)\}?", written.strip())):
        return written
    if not (key := variables and os.environ.get(named[1])):
        raise UserError(f"密钥在环境变量 {named[1]} 里：设好它再用命令行导入，或者到“模型”页添加")
    return key
