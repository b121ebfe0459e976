"""Sound for the fakes: a real WAV, and SILK turned into one as a client does it."""

import io
import math
import struct
import wave

RATE = 24_000


def tone(seconds: float = 0.2, hertz: int = 440) -> bytes:
    """16-bit mono samples."""
    period = [round(9000 * math.sin(math.tau * hertz * n / RATE)) for n in range(RATE // 10)]
    return struct.pack(f"<{len(period)}h", *period) * round(seconds * 10)


def wav(samples: bytes) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as made:
        made.setparams((1, 2, RATE, 0, "NONE", ""))
        made.writeframes(samples)
    return file.getvalue()


def silk(samples: bytes) -> bytes:
    import pysilk

    pysilk.encode(io.BytesIO(samples), encoded := io.BytesIO(), RATE, RATE)
    return encoded.getvalue()


def converted(data: bytes) -> bytes:
    """Raises `ValueError` for what is neither."""
    import pysilk

    if data.startswith(b"RIFF"):
        return data
    try:
        pysilk.decode(io.BytesIO(data), samples := io.BytesIO(), RATE)
    except pysilk.SilkError as error:
        raise ValueError("语音转换失败") from error
    return wav(samples.getvalue())
