"""What each client does with voice: its speech-to-text, its conversion and QQ's own voices."""

import base64
import hashlib
from collections.abc import Callable, Mapping

from qunyou.testing import _sound
from qunyou.testing._clients import Lenient, RefusedError
from qunyou.testing._onebot import Json, segment

CHARACTERS = {"lucy-voice-laibixiaoxin": "小新", "lucy-voice-suxinjiejie": "酥心御姐"}
FORMATS = ("mp3", "amr", "wma", "m4a", "spx", "ogg", "wav", "flac")
ACTIONS: tuple[str, ...] = (
    "fetch_ptt_text",
    "voice_msg_to_text",
    "get_record",
    "get_ai_characters",
)
ACTIONS += ("send_group_ai_record",)


class Voices:
    def __init__(self, client: Lenient, files: dict[str, bytes]) -> None:
        self._client, self._files = client, files
        self._words: dict[str, str] = {}

    def record(self, words: str, data: bytes | None, link: Callable[[str], str]) -> Json:
        data = _sound.silk(_sound.tone()) if data is None else data
        name = f"{hashlib.md5(data + words.encode()).hexdigest()}.amr"
        self._files[name], self._words[name] = data, words
        place = {"file": name, "path": f"/app/qq/{name}", "url": link(name)}
        return segment("record", **place, file_size=str(len(data)))

    def answer(
        self,
        action: str,
        params: Json,
        messages: Mapping[int, Json],
        send: Callable[[str, Json], Json],
    ) -> object:
        if action == "send_group_ai_record":
            sent = send(action, {"group_id": params["group_id"], "message": self._spoken(params)})
            return sent if self._client.names_ai_records else {"message_id": 0}
        if action == "get_ai_characters":
            int(params["group_id"])
            listed = [
                {"character_id": id_, "character_name": name, "preview_url": _sample(id_)}
                for id_, name in CHARACTERS.items()
            ]
            return [{"type": "推荐", "characters": listed}]
        if action == "get_record":
            return self._converted(params)
        if action != self._client.speech_to_text:
            raise NotImplementedError
        if not (message := messages.get(int(params["message_id"]))):
            raise RefusedError("消息不存在")
        no_voice, no_words = self._client.unheard
        names = [part["data"]["file"] for part in message["message"] if part["type"] == "record"]
        if not names:
            raise RefusedError(no_voice)
        if not (words := self._words.get(names[0])):
            raise RefusedError(no_words)
        return {"text": words}

    def _spoken(self, params: Json) -> Json:
        """The segment that stands for a send in one of QQ's voices."""
        if params["character"] not in CHARACTERS or not params["text"]:
            raise RefusedError("AI 语音生成失败")
        return segment("record", file=_sample(params["character"]), **_said(params))

    def _converted(self, params: Json) -> Json:
        """Always WAV, whichever format was asked for."""
        wanted = params.get("out_format", self._client.record_format)
        if wanted not in FORMATS:
            raise RefusedError("转换失败 out_format 字段可能格式不正确")
        name = f"{params['file']}.{wanted}"
        data = _sound.converted(self._files[params["file"]])
        found = {"file": f"/app/qq/{name}", "url": f"/app/qq/{name}", "file_name": name}
        inline = {"base64": base64.b64encode(data).decode()} if self._client.inlines else {}
        return found | {"file_size": str(len(data))} | inline


def _said(params: Json) -> Json:
    return {"character": params["character"], "text": params["text"]}


def _sample(character: str) -> str:
    return f"https://qq.invalid/voices/{character}.wav"
