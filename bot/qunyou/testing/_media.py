"""The scripted model's endpoints for sound and pictures, and what each vendor refuses there."""

import base64
import io
import re

from aiohttp import web

from qunyou.testing import _sound
from qunyou.testing._script import Asked, Json, Said
from qunyou.testing._vendors.chat import Lenient, refuse_if

PATHS = {
    "/v1/audio/transcriptions": "transcribe",
    "/v1/audio/speech": "speech",
    "/v1/images/generations": "draw",
}
SERVED = {
    **dict.fromkeys(
        ("", "openai", "openai_responses", "new-api", "siliconflow"), (*PATHS.values(),)
    ),
    "ark": ("draw",),
}
STARTS = {
    "wav": rb"RIFF....WAVE",
    "mp3": rb"ID3|\xff[\xe0-\xff]",
    "m4a": rb"....ftyp",
    "ogg": rb"OggS",
    "flac": rb"fLaC",
    "webm": rb"\x1a\x45\xdf\xa3",
}
VOICES = ("alloy", "ash", "coral", "echo", "fable", "nova", "onyx", "sage", "shimmer")


class MediaEndpoints:
    def __init__(self, name: str, vendor: Lenient) -> None:
        self._name, self._vendor = name, vendor
        self.pictures: list[bytes] = []

    async def read(self, request: web.Request) -> Asked:
        """Raises `RefusedError`. Even with no vendor, SILK and a false suffix are refused."""
        role, key = PATHS[request.path], self._vendor.key(request.headers)
        refuse_if(role not in SERVED.get(self._name, ()), "Not Found", status=404)
        kind = "multipart/form-data" if role == "transcribe" else "application/json"
        refuse_if(request.content_type != kind, f"Content-Type must be {kind}")
        body: Json = dict(await request.post()) if role == "transcribe" else await request.json()
        needed = {"transcribe": ("file",), "speech": ("input", "voice"), "draw": ("prompt",)}
        for name in ("model", *needed[role]):
            refuse_if(not body.get(name), f"Missing required parameter: '{name}'.")
        if role == "transcribe":
            with body["file"].file as file:
                body |= {"filename": body["file"].filename, "file": file.read()}
            start = STARTS.get(body["filename"].rpartition(".")[2])
            refuse_if(not (start and re.match(start, body["file"], re.S)), "Invalid file format.")
        elif role == "speech":
            self._check_speech(body)
        elif self._name.startswith("openai"):
            refuse_if("response_format" in body, "Unknown parameter: 'response_format'.")
        text = body.get("input") or body.get("prompt") or ""
        return Asked(body, role, key, {"messages": [{"role": "user", "content": text}]})

    def response(self, asked: Asked, said: Said, base: str) -> web.Response:
        data = said.fields.get("bytes")
        if asked.role == "transcribe":
            return web.json_response({"text": said.text})
        if asked.role == "speech":
            sound = bytearray(_sound.wav(_sound.tone()))
            if self._name:  # It is streamed, so its length is not known in time.
                sound[4:8] = sound[40:44] = b"\xff" * 4
            return web.Response(body=data or bytes(sound), content_type="audio/wav")
        self.pictures.append(data := data or _picture())
        link = [{"url": f"{base}/pictures/{len(self.pictures) - 1}"}]
        if self._name == "siliconflow":
            return web.json_response({"images": link, "seed": 1})
        if self._name == "ark":
            return web.json_response({"data": link, "usage": {"generated_images": 1}})
        usage = {"input_tokens": len(asked.text), "output_tokens": 1056}
        made = [{"b64_json": base64.b64encode(data).decode()}]
        return web.json_response({"created": 0, "data": made, "usage": usage})

    async def download(self, request: web.Request) -> web.Response:
        """Object storage refuses a bearer key beside its own signature."""
        if "Authorization" in request.headers:
            raise web.HTTPBadRequest
        return web.Response(body=self.pictures[int(request.match_info["number"])])

    def _check_speech(self, body: Json) -> None:
        refuse_if(len(body["input"]) > 4096, "input: string too long")
        formats = ("mp3", "opus", "aac", "flac", "wav", "pcm")
        refuse_if(body.get("response_format", "mp3") not in formats, "Invalid response_format")
        if self._name == "siliconflow":
            own = body["voice"].startswith((f"{body['model']}:", "speech:"))
            refuse_if(not own, "Invalid voice.", 20047)
        elif self._name:
            refuse_if(body["voice"] not in VOICES, f"Invalid value: '{body['voice']}'.")


def _picture() -> bytes:
    from PIL import Image

    Image.new("RGB", (64, 64), "orange").save(file := io.BytesIO(), "PNG")
    return file.getvalue()
