"""Embeddings as hosts return them: lists or base64, in any order."""

import base64
import math
from array import array
from typing import Any

from qunyou.llm.failures import TryError


def read_vectors(data: Any, count: int) -> list[list[float]]:
    try:
        ordered = sorted(data, key=lambda item: item.get("index") or 0)
        vectors = [_vector(item["embedding"]) for item in ordered]
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        raise TryError("返回的不是向量，请确认这是一个向量模型") from None
    if len(vectors) != count or not all(v and math.isfinite(sum(v)) for v in vectors):
        raise TryError("返回的向量缺了几条，或者含有无效的数")
    return vectors


def _vector(value: Any) -> list[float]:
    if isinstance(value, str):
        return array("f", base64.b64decode(value)).tolist()
    return array("d", value).tolist()
