"""Sound files, judged by their bytes: QQ names them `.amr` whatever they hold."""

import asyncio
import io
import re
import subprocess
import sys
import wave

from qunyou.chat.types import UserError

MAX_BYTES = 10 << 20
MAX_SILK_SECONDS = 300
DECODING_SECONDS = 20
RATE = 24_000
SIGNATURES = {
    "silk": rb"\x02?#!SILK_V3",
    "wav": rb"RIFF....WAVE",
    "mp3": rb"ID3|\xff[\xe2-\xe3\xf2-\xf3\xfa-\xfb]",
    "m4a": rb"....ftyp",
    "ogg": rb"OggS",
    "flac": rb"fLaC",
    "webm": rb"\x1a\x45\xdf\xa3",
    "amr": rb"#!AMR",
}
TOO_LONG = 3
# In a process of its own, because the decoder is C and the bytes are a stranger's.
# The map is a buffer that cannot grow.
DECODE = f"""
import mmap, sys, pysilk
pcm = mmap.mmap(-1, {MAX_SILK_SECONDS * RATE * 2})
try:
    pysilk.decode(sys.stdin.buffer, pcm, {RATE})
except ValueError:
    sys.exit({TOO_LONG})
sys.stdout.buffer.write(pcm[: pcm.tell()])
"""


def format_of(data: bytes) -> str:
    """The usual suffix, or "" if it is no sound that we know."""
    return next((name for name, start in SIGNATURES.items() if re.match(start, data, re.S)), "")


async def for_model(data: bytes) -> tuple[str, bytes]:
    """A file name and content that a speech API reads. Raises `UserError`."""
    if len(data) > MAX_BYTES:
        raise UserError(f"语音太大，最大 {MAX_BYTES >> 20} MB")
    if not (suffix := format_of(data)):
        raise UserError(f"文件已损坏，或者不是 {'、'.join(SIGNATURES).upper()} 格式的声音")
    if suffix == "silk":
        return "voice.wav", await asyncio.to_thread(_decode, data)
    return f"voice.{suffix}", data


def for_qq(data: bytes) -> bytes:
    """A WAV that was streamed states a wrong length, so it is written afresh."""
    try:
        with wave.open(io.BytesIO(data)) as given:
            shape = given.getnchannels(), given.getsampwidth(), given.getframerate()
            return _wav(given.readframes(len(data)) or data.partition(b"data")[2][4:], *shape)
    except (wave.Error, EOFError, RuntimeError):
        return data


def _decode(silk: bytes) -> bytes:
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", DECODE],
            input=silk.removesuffix(b"\xff\xff"),  # The end mark of SILK that is not Tencent's.
            capture_output=True,
            timeout=DECODING_SECONDS,
        )
    except (subprocess.TimeoutExpired, OSError):
        raise UserError(f"没能在 {DECODING_SECONDS} 秒内解开这条语音") from None
    if done.returncode == TOO_LONG:
        raise UserError(f"语音太长，最长 {MAX_SILK_SECONDS // 60} 分钟")
    if done.returncode or not done.stdout:
        raise UserError("语音文件已损坏")
    return _wav(done.stdout, 1, 2, RATE)


def _wav(frames: bytes, channels: int, width: int, rate: int) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as made:
        made.setparams((channels, width, rate, 0, "NONE", ""))
        made.writeframes(frames)
    return file.getvalue()
