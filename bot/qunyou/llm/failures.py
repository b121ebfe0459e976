"""What went wrong with one try, told in plain words and without keys."""

import re
from collections.abc import Iterable
from typing import Any

from qunyou.llm.types import Failure

REGION = r"unsupported_country|location is not supported|^request not allowed"
SIGNS: dict[Failure, str] = {
    # Worded like an empty balance, or under the status of a bad key, but neither.
    "unavailable": rf"#token-limit|{REGION}",
    "balance": r"insufficient[ _](?:\w+[ _])?(?:balance|quota|credits)|balance is insufficient"
    r"|credit balance is too low|setlimitexceeded|api usage limits|billing_error"
    r"|arrearage|overdue|余额不足|额度不足|额度已用尽|欠费|\[(?:1113|30001|30011)\]",
    "refused": r"content exists risk|data_?inspection_?failed|riskdetection|sensitive(?:content|\])"
    r"|content[ _](?:filter|policy|management)|high risk|flagged|moderation|prohibited_content"
    r"|sensitive[ _]words|敏感|\[1301\]",
    "overflow": r"context[ _](?:length|size|window|limit)|range of input length|model token limit"
    r"|(?:prompt|input) is too long|exceeds the maximum number of tokens|max_seq_len|\[1261\]",
    "auth": r"(?:invalid|incorrect)[ _](?:api[ _-]?key|token\b)|api[ _]key (?:not valid|is invalid)"
    r"|valid api key|authentication|无效的令牌",
}
STATUSES: dict[int, Failure] = {401: "auth", 402: "balance", 403: "auth", 413: "overflow"}
CAUSES: dict[Failure, str] = {
    "balance": "余额不足或到了消费上限，请到服务商那里充值或调高上限",
    "refused": "内容被服务商的审核拦下了",
    "overflow": "内容超过了模型的上下文长度",
    "auth": "密钥不对、已失效，或者无权使用这个模型",
}
HINTS = {
    REGION: "服务商不接受来自这个地区的请求，请检查代理，或者改用中转站",
    r"not a vlm|(?:not support|unsupported).{0,30}(?:image|vision)|image_url": "这个模型不能看图",
    r"model.{0,80}(?:not exist|not found)|model_not_found|模型不存在|无可用渠道": "没有这个模型",
}
WEB_PAGE = "对方返回的是网页而不是接口，地址多半写错了（常见的是少了 /v1）"
KEY_LIKE = re.compile(
    r"\b(?:sk|ak|org|tvly)-[\w*.-]{6,}|\bAIza[\w-]{10,}|[\w-]{0,12}\*{3,}[\w-]*", re.A
)
MAX_DETAIL_CHARS = 300


class TryError(Exception):
    """`detail` is the provider's own text, and may hold a key until it is scrubbed."""

    def __init__(
        self, cause: str, detail: str = "", kind: Failure = "unavailable", status: int = 0
    ) -> None:
        super().__init__(cause)
        self.cause, self.detail, self.kind, self.status = cause, detail, kind, status
        self.wait = 0.0

    @property
    def passing(self) -> bool:
        """Whether the same request may succeed a moment later."""
        lasting = 300 <= self.status < 500 and self.status not in (408, 409, 429)
        return self.kind == "unavailable" and not lasting

    def explain(self, keys: Iterable[str]) -> str:
        detail = re.sub(r"(https?://[^\s?]*)\?\S*", r"\1", scrub(self.detail, keys, shortest=1))
        detail = " ".join(KEY_LIKE.sub("***", detail).split())[:MAX_DETAIL_CHARS]
        said = " ".join(filter(None, [f"HTTP {self.status}" if self.status > 200 else "", detail]))
        return f"{self.cause}（{said}）" if said else self.cause


def scrub(text: str, keys: Iterable[str], shortest: int = 8) -> str:
    """Shorter keys are stand-ins such as `ollama`, and ordinary words too."""
    for key in sorted(keys, key=len, reverse=True):
        if len(key) >= shortest:
            text = text.replace(key, "***")
    return text


def failure(status: int, body: Any, retry_after: str = "") -> TryError:
    """Vendors disagree on statuses, so the text decides first."""
    if isinstance(body, str) and body.lstrip().startswith("<"):
        cause = WEB_PAGE if status in (200, 404, 405) else _by_status(status)
        return TryError(cause, status=status)
    detail = _detail(body)[:4000]
    signed = (kind for kind, sign in SIGNS.items() if re.search(sign, detail, re.I))
    kind = next(signed, STATUSES.get(status, "unavailable"))
    hints = (hint for sign, hint in HINTS.items() if re.search(sign, detail, re.I))
    error = TryError(CAUSES.get(kind) or next(hints, _by_status(status)), detail, kind, status)
    asked = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)", retry_after.strip())
    if asked := asked or re.search(r"(?:after|in) (\d{1,9}(?:\.\d+)?) ?s", detail):
        error.wait = float(asked[1])
    return error


def _by_status(status: int) -> str:
    if status == 429:
        return "请求太频繁，被服务商限流了"
    if status in (404, 405):
        return "找不到这个接口或模型，请检查地址、接口类型和模型名"
    if 300 <= status < 400:
        return "这个地址被转到了别处，请改填最终的地址（例如把 http 换成 https）"
    return "服务商不接受这个请求" if 400 <= status < 500 else "服务商那边出错了"


def _detail(body: Any, depth: int = 0) -> str:
    """The message and codes of an error, in whichever shape it came."""
    if depth > 5 or body is None:
        return ""
    if isinstance(body, list):
        return _detail(body[0], depth + 1) if body else ""
    if not isinstance(body, dict):
        return str(body)
    texts = [_detail(body.get(key), depth + 1) for key in ("error", "message", "msg", "detail")]
    if isinstance(metadata := body.get("metadata"), dict):
        texts.append(_detail(metadata.get("raw"), depth + 1))
    codes = [f"[{body[key]}]" for key in ("code", "type", "param") if body.get(key)]
    return " ".join(filter(None, texts + codes))
