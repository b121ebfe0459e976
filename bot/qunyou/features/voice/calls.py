"""The two calls to a model: sound to words, and words to sound."""

from qunyou.chat.types import Chat, UserError
from qunyou.features.voice import audio
from qunyou.llm.media import RAW, Post
from qunyou.llm.models import Models
from qunyou.llm.types import Request

SECONDS = 40


async def transcribe(
    models: Models, data: bytes, chat: Chat | None, *, background: bool = False, name: str = ""
) -> str:
    """Empty if it heard no words. `name` is a model in place of the role's."""
    model, file = models.model("transcribe", name), await audio.for_model(data)
    request = Request("transcribe", "语音识别", (), chat, background=background, deadline=SECONDS)
    post = Post("/audio/transcriptions", {"model": model.entry.model} | model.entry.data, file)
    if not isinstance(text := (await models.post(model, request, post)).get("text"), str):
        raise UserError("语音识别模型返回的不是文字")
    return text


async def synthesise(
    models: Models, text: str, voice: str, chat: Chat | None, *, name: str = ""
) -> bytes:
    """With no `voice`, the one in the model's extra parameters, else the provider's usual one."""
    model = models.model("speech", name)
    known_as = model.entry.model
    usual = f"{known_as}:alex" if "/" in known_as else "alloy"  # SiliconFlow's, and OpenAI's.
    fields = {"model": known_as, "voice": usual, "response_format": "wav"} | model.entry.data
    fields |= {"input": text, "voice": voice or fields["voice"]}
    request = Request("speech", "语音合成", (), chat, deadline=SECONDS)
    data = (await models.post(model, request, Post("/audio/speech", fields, raw=True))).get(RAW)
    if not (isinstance(data, bytes) and audio.format_of(data)):
        raise UserError("语音合成模型返回的不是声音文件")
    return audio.for_qq(data)
