"""语音: each character's voice, and trying both models."""

import time
from typing import Any, cast
from zlib import crc32

from fastapi import APIRouter, HTTPException, Response
from starlette.datastructures import UploadFile

from qunyou.chat.types import UserError
from qunyou.config.section import validate
from qunyou.features.voice import VoiceService, audio, calls
from qunyou.features.voice.settings import Voices, VoiceSettings
from qunyou.features.voice.speaking import MAX_CHARS
from qunyou_webui.page import Nav, Page, Visit, url

router = APIRouter(prefix="/models/voice")
NAV = Nav("语音", "/webui/models/voice", order=1, under="/webui/models")
TRIALS = dict.fromkeys(("transcribe", "speech"), NAV.href)


def chosen_card(page: Visit[VoiceService]) -> str:
    cards = page.service.personas.cards
    if not (card := cards.find(page.text("card") or page.config.settings.card)):
        if page.text("card"):
            raise UserError(f"没有角色卡 {page.text('card')}，它可能刚被删掉了")
        return cards.names()[0]
    return card


@router.get("")
async def show(page: Page[VoiceService]) -> Response:
    card = chosen_card(page)
    return page.render(
        "voice/voice.html",
        card=card,
        voices=cast(VoiceSettings, page.config.settings).voices.get(card, Voices()),
        characters=await page.service.speaking.characters(),
        sound=crc32(page.service.spoken),
        limit=audio.MAX_BYTES,
        most=MAX_CHARS,
    )


@router.post("")
async def save(page: Page[VoiceService]) -> Response:
    card = chosen_card(page)
    typed = {key: page.text(key).strip() for key in Voices.model_fields if page.changed(key)}

    def change(raw: dict[str, Any]) -> None:
        voices = raw["voices"] = raw.get("voices") or {}
        voices[card] = (voices.get(card) or {}) | typed

    try:
        if typed:
            validate(Voices, typed, "声音")
            page.config.edit(change)
    except UserError as error:
        return await show(page.reject(error))
    return page.redirect(url(NAV.href, card=card), "已保存，现在就生效")


@router.post("/speak")
async def speak(page: Page[VoiceService]) -> Response:
    service, text, voice = page.service, page.text("text").strip(), page.text("voice").strip()
    if not 0 < len(text) <= MAX_CHARS:
        return await show(page.reject(f"请写一句话，最多 {MAX_CHARS} 字", "text"))
    service.spoken, name = b"", page.text("using")
    try:
        service.spoken = await calls.synthesise(service.models, text, voice, None, name=name)
    except UserError as error:
        return await show(page.reject(error))
    kept = {"card": page.text("card"), "text": text, "voice": voice}
    return page.redirect(url(NAV.href, model=name, **kept))


@router.get("/sound")
async def sound(page: Page[VoiceService]) -> Response:
    if not (data := page.service.spoken):
        raise HTTPException(404)
    return Response(data, media_type=f"audio/{audio.format_of(data)}")


@router.post("/hear")
async def hear(page: Page[VoiceService]) -> Response:
    service, file, began = page.service, page.form.get("file"), time.monotonic()
    service.heard = ""
    model = service.models.model("transcribe", page.text("using"))
    try:
        if not (isinstance(file, UploadFile) and file.filename):
            raise UserError("请先选择文件")
        data = await file.read(audio.MAX_BYTES + 1)
        words = await calls.transcribe(service.models, data, None, name=model.name)
    except UserError as error:
        return await show(page.reject(error, "file"))
    took = f"{model.name}，{time.monotonic() - began:.1f} 秒"
    service.heard = f"{file.filename}（{took}）：{words.strip() or '没有听到话'}"
    return page.back()
