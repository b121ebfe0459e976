"""What each provider refuses, and in which words. From documents and reports, not recordings."""

from qunyou.testing._vendors import compatible
from qunyou.testing._vendors.anthropic import Anthropic
from qunyou.testing._vendors.chat import Lenient
from qunyou.testing._vendors.responses import Responses

VENDORS: dict[str, type[Lenient]] = {
    "anthropic": Anthropic,
    "ark": compatible.Ark,
    "dashscope": compatible.DashScope,
    "deepseek": compatible.DeepSeek,
    "gemini": compatible.Gemini,
    "kimi": compatible.Kimi,
    "llama.cpp": compatible.LlamaCpp,
    "new-api": compatible.NewApi,
    "openai": compatible.OpenAi,
    "openai_responses": Responses,
    "openrouter": compatible.OpenRouter,
    "siliconflow": compatible.SiliconFlow,
    "vllm": compatible.Vllm,
    "zhipu": compatible.Zhipu,
}
