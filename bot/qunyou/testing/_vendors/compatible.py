"""Vendors that speak Chat Completions, each with one current model."""

from collections.abc import Mapping
from typing import Any, ClassVar

from qunyou.testing._script import Asked, Fault, Json
from qunyou.testing._vendors.chat import Failures, Strict, Tokens, assistants, refuse_if, schemas

QUOTA = "You exceeded your current quota, please check your plan and billing details."
ALTERNATE = "onversation roles must alternate user/assistant/user/assistant/..."


class Thinking(Strict):
    """Thinks unless it is told not to."""

    def thinks(self, body: Json) -> bool:
        return body.get("thinking") != {"type": "disabled"}

    def answer(self, asked: Asked, message: Json, finish: str) -> tuple[Json, Tokens]:
        thought = {"reasoning_content": "想一想"} if self.thinks(asked.body) else {}
        return super().answer(asked, thought | message, finish)


class DeepSeek(Thinking):
    model = "deepseek-flash"
    embedding_paths = ()
    failures: ClassVar[Failures] = {
        "auth": (401, "invalid_request_error", "Authentication Fails, Your api key is invalid"),
        "balance": (402, "invalid_request_error", "Insufficient Balance"),
        "limit": (429, None, "Rate limit reached for TPM"),
        "refused": (400, "invalid_request_error", "Content Exists Risk"),
        "overflow": (400, None, "This model's maximum context length is 1048576 tokens."),
        "outage": (503, "service_unavailable_error", "Service is too busy."),
    }

    def check(self, body: Json) -> None:
        super().check(body)
        refuse_if(
            self.thinks(body)
            and body.get("tools")
            and any("reasoning_content" not in message for message in assistants(body)),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )


class Kimi(Thinking):
    model = "kimi-k2.6"
    embedding_paths = ()
    failures: ClassVar[Failures] = {
        "auth": (401, "invalid_authentication_error", "Invalid Authentication"),
        "balance": (
            429,
            "exceeded_current_quota_error",
            "Your account is suspended due to insufficient balance",
        ),
        "limit": (429, "rate_limit_reached_error", "Your account reached max request"),
        "overflow": (400, None, "Invalid request: Your request exceeded model token limit: 262144"),
        "outage": (429, "engine_overloaded_error", "The engine is currently overloaded"),
    }

    def error(self, status: int, code: Any, message: str) -> Fault:
        error = {"message": message, "type": code or "invalid_request_error"}
        return Fault({"error": error}, status)

    def check(self, body: Json) -> None:
        super().check(body)
        fixed = 1 if self.thinks(body) else 0.6
        for name, value in {"temperature": fixed, "top_p": 0.95, "frequency_penalty": 0}.items():
            only = f"invalid {name}: only {value} is allowed for this model"
            refuse_if(body.get(name, value) != value, only)
        calling = [message for message in assistants(body) if message.get("tool_calls")]
        refuse_if(
            self.thinks(body) and not all(m.get("reasoning_content") for m in calling),
            "thinking is enabled but reasoning_content is missing in assistant tool call message",
        )
        refuse_if(
            any(("type" in node) == ("anyOf" in node) for node in schemas(body)),
            "tools.function.parameters is not a valid moonshot flavored json schema",
        )


class Zhipu(Thinking):
    model = "glm-5.3-flash"
    failures: ClassVar[Failures] = {
        "auth": (401, "401", "令牌已过期或验证不正确"),
        "balance": (429, "1113", "余额不足或无可用资源包,请充值。"),
        "limit": (429, "1302", "您当前使用该API的并发数过高，请降低并发"),
        "refused": (400, "1301", "系统检测到输入或生成内容可能包含不安全或敏感内容"),
        "overflow": (400, "1261", "Prompt 超长"),
        "outage": (500, "500", "内部错误"),
    }

    def error(self, status: int, code: Any, message: str) -> Fault:
        return Fault({"error": {"code": code or "1214", "message": message}}, status)

    def check(self, body: Json) -> None:
        super().check(body)
        refuse_if(all(m["role"] != "user" for m in body["messages"]), "messages 参数非法。")
        refuse_if(not self.thinks(body), "该模型始终思考，不支持关闭思考", "1210")
        refuse_if(body.get("temperature", 1) > 1, "temperature参数非法：限制数值范围[0,1]", "1210")


class DashScope(Thinking):
    model = "qwen3-32b"
    failures: ClassVar[Failures] = {
        "auth": (401, "invalid_api_key", "Incorrect API key provided."),
        "balance": (400, "Arrearage", "Access denied, please make sure your account is in good"),
        "limit": (
            429,
            "insufficient_quota",
            f"{QUOTA} For details, see: "
            "https://help.aliyun.com/zh/model-studio/error-code#token-limit",
        ),
        "refused": (400, "data_inspection_failed", "Input data may contain inappropriate content."),
        "overflow": (400, "invalid_parameter_error", "Range of input length should be [1, 98304]"),
        "outage": (500, "internal_error", "An internal error has occured"),
    }

    def thinks(self, body: Json) -> bool:
        return bool(body.get("enable_thinking", True))

    def check(self, body: Json) -> None:
        super().check(body)
        refuse_if(
            self.thinks(body) and not body.get("stream"),
            "parameter.enable_thinking must be set to false for non-streaming calls",
            "invalid_parameter_error",
        )

    def texts(self, path: str, body: Json) -> list[str]:
        large = "batch size is invalid, it should not be larger than 10."
        refuse_if(len(body["input"]) > 10, large, "InvalidParameter")
        return super().texts(path, body)


class Ark(Thinking):
    model = "doubao-seed-2-0-pro"
    embedding_paths = ("/embeddings", "/embeddings/multimodal")
    failures: ClassVar[Failures] = {
        "auth": (401, "AuthenticationError", "The API key in the request is missing or invalid."),
        "balance": (
            429,
            "SetLimitExceeded",
            "Your account has reached the set inference limit for the model, and the model service "
            "has been paused.",
        ),
        "limit": (429, "AccountRateLimitExceeded", "Requests are too frequent."),
        "refused": (400, "InputTextRiskDetection", "The request could not be processed."),
        "outage": (500, "InternalServiceError", "The service encountered an internal error."),
    }

    def texts(self, path: str, body: Json) -> list[str]:
        """Its embedding models are multimodal: all of a request's inputs make one vector."""
        refuse_if(
            not path.endswith("/multimodal"),
            f"the requested model {body['model']} does not support this api",
            "InvalidParameter",
        )
        parts = body["input"]
        refuse_if(str in map(type, parts), "we could not parse the JSON body", "InvalidParameter")
        return ["".join(part["text"] for part in parts)]

    def vectors(self, path: str, vectors: list[list[float]]) -> Any:
        return {"object": "embedding", "embedding": vectors[0]}

    def listing(self, names: list[str], query: Mapping[str, str]) -> Json:
        listing = super().listing([*names, "doubao-lite-4k"], query)
        listing["data"][-1]["status"] = "Shutdown"
        return listing


class Gemini(Strict):
    model = "gemini-3-flash"
    failures: ClassVar[Failures] = {
        "auth": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
        "limit": (429, "RESOURCE_EXHAUSTED", f"{QUOTA} Please retry in 0.01s."),
        "overflow": (
            400,
            "INVALID_ARGUMENT",
            "The input token count exceeds the maximum number of tokens allowed (1048576).",
        ),
        "outage": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    }
    SIGNED: Mapping[str, Any] = {"google": {"thought_signature": "c2lnbmVk"}}

    def error(self, status: int, code: Any, message: str) -> Fault:
        error = {"code": status, "message": message, "status": code or "INVALID_ARGUMENT"}
        return Fault([{"error": error}], status)

    def check(self, body: Json) -> None:
        super().check(body)
        refuse_if(body.get("reasoning_effort") == "none", "Request contains an invalid argument.")
        penalties = body.keys() & {"frequency_penalty", "presence_penalty"}
        refuse_if(penalties, "Penalty is not enabled for this model")
        for name in body.keys() & {"top_k", "thinking", "enable_thinking"}:
            refuse_if(True, f'Invalid JSON payload received. Unknown name "{name}"')
        for node in schemas(body):
            for name in node.keys() & {"$schema", "$ref", "additionalProperties"}:
                refuse_if(True, f'Invalid JSON payload received. Unknown name "{name}"')
            refuse_if(node.get("type") == "array" and "items" not in node, "items: missing field.")
            empty = node.get("type") == "object" and not node.get("properties")
            refuse_if(empty, "parameters.properties: should be non-empty for OBJECT type.")
        for calls in filter(None, (message.get("tool_calls") for message in assistants(body))):
            refuse_if(
                calls[0].get("extra_content") != self.SIGNED,
                "Function call is missing a thought_signature in functionCall parts.",
            )

    def answer(self, asked: Asked, message: Json, finish: str) -> tuple[Json, Tokens]:
        for made in message.get("tool_calls", ())[:1]:
            made["extra_content"] = self.SIGNED
        return super().answer(asked, message, finish)

    def listing(self, names: list[str], query: Mapping[str, str]) -> Json:
        return super().listing([f"models/{name}" for name in names], query)


class OpenAi(Strict):
    model = "gpt-5.6"
    failures: ClassVar[Failures] = {
        "auth": (401, "invalid_api_key", "Incorrect API key provided: sk-tes***cdef."),
        "balance": (429, "insufficient_quota", QUOTA),
        "limit": (429, "rate_limit_exceeded", "Rate limit reached. Please try again in 0.01s."),
        "refused": (
            400,
            "invalid_prompt",
            "Invalid prompt: your prompt was flagged as potentially violating our usage policy.",
        ),
        "overflow": (400, "context_length_exceeded", "Your input exceeds the context window."),
        "outage": (500, None, "The server had an error while processing your request."),
    }
    fields = (
        "model messages tools tool_choice stream stream_options max_tokens max_completion_tokens "
        "reasoning_effort temperature top_p frequency_penalty presence_penalty seed stop store"
    )

    def check(self, body: Json) -> None:
        super().check(body)
        self.check_options(body, "reasoning_effort", effort := body.get("reasoning_effort"))
        refuse_if(
            "max_tokens" in body,
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
            "unsupported_parameter",
        )
        refuse_if(
            body.get("tools") and effort != "none",
            f"Function tools with reasoning_effort are not supported for {body['model']} in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'.",
        )

    def check_options(self, body: Json, name: str, effort: str | None) -> None:
        """It reasons by default, and a model named astra cannot stop."""
        for field in body.keys() - self.fields.split():
            refuse_if(True, f"Unknown parameter: '{field}'.", "unknown_parameter")
        refuse_if(
            effort == "none" and "astra" in body["model"],
            f"Unsupported value: '{name}' does not support 'none' with this model.",
            "unsupported_value",
        )
        for field in body.keys() & {"temperature", "top_p", "frequency_penalty"}:
            unsupported = f"Unsupported parameter: '{field}' is not supported with this model."
            refuse_if(effort != "none", unsupported, "unsupported_parameter")


class OpenRouter(Strict):
    model = "vendor/model"
    failures: ClassVar[Failures] = {
        "auth": (401, 401, "No auth credentials found"),
        "balance": (402, 402, "This request requires more credits"),
        "limit": (200, 429, "Provider returned error"),
        "refused": (403, 403, "This model requires moderation. Your input was flagged"),
        "overflow": (400, 400, "This endpoint's maximum context length is 131072 tokens."),
        "outage": (200, 502, "Provider returned error"),
    }

    def error(self, status: int, code: Any, message: str) -> Fault:
        return Fault({"error": {"code": code or status, "message": message}}, status)


class SiliconFlow(Strict):
    model = "Qwen/Qwen3.5-27B"
    failures: ClassVar[Failures] = {
        "auth": (401, 30014, "Token is invalid."),
        "balance": (403, 30001, "Sorry, your account balance is insufficient"),
        "limit": (429, None, "Request was rejected due to rate limiting. TPM limit reached."),
        "outage": (503, 50505, "Model service overloaded. Please try again later."),
    }

    def error(self, status: int, code: Any, message: str) -> Fault:
        return Fault({"code": code, "message": message, "data": None}, status)

    def check(self, body: Json) -> None:
        super().check(body)
        later = [message["role"] for message in body["messages"][1:]]
        refuse_if("system" in later, "System message must be at the beginning.", 20015)


class NewApi(Strict):
    model = "relayed"
    failures: ClassVar[Failures] = {
        "auth": (401, "", "无效的令牌"),
        "balance": (403, "insufficient_user_quota", "用户额度不足"),
        "limit": (429, "", "当前分组上游负载已饱和，请稍后再试"),
        "refused": (500, "sensitive_words_detected", "sensitive_words_detected"),
        "outage": (500, "do_request_failed", "upstream error: do request failed"),
    }

    def error(self, status: int, code: Any, message: str) -> Fault:
        return Fault({"error": {"message": message, "type": "new_api_error", "code": code}}, status)


class Vllm(Strict):
    """Serving Gemma 3, whose template takes users and the assistant in turn, and no result."""

    model = "google/gemma-3-27b-it"
    failures: ClassVar[Failures] = {
        "overflow": (400, 400, "This model's maximum context length is 8192 tokens."),
        "outage": (500, 500, "Internal Server Error"),
    }

    def error(self, status: int, code: Any, message: str) -> Fault:
        return Fault({"object": "error", "message": message, "code": status}, status)

    def check(self, body: Json) -> None:
        super().check(body)
        refuse_if(not _alternate(body["messages"]), f"C{ALTERNATE}")


class LlamaCpp(Strict):
    """Serving Mistral, whose template leaves calls and their results out of the count."""

    model = "mistral-nemo"
    failures: ClassVar[Failures] = {
        "overflow": (400, 400, "the request exceeds the available context size"),
        "outage": (503, 503, "Loading model"),
    }

    def check(self, body: Json) -> None:
        super().check(body)
        turns = [m for m in body["messages"] if m["role"] != "tool" and not m.get("tool_calls")]
        refuse_if(
            not _alternate(turns), f"After the optional system message, c{ALTERNATE}", 500, 500
        )


def _alternate(messages: list[Json]) -> bool:
    turns = messages[messages[0]["role"] == "system" :]
    return all((turn["role"] == "user") == (place % 2 == 0) for place, turn in enumerate(turns))
