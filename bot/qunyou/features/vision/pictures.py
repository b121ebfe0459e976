"""Picture files, judged by their bytes. These functions block, so call them on a thread."""

import io
from typing import NamedTuple

from qunyou.chat.types import UserError

MAX_BYTES = 20 * 2**20
MAX_PIXELS = 50_000_000
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP")
VIEW_PIXELS = 1280 * 1280
VIEW_SIDE = 4096


class Picture(NamedTuple):
    mime: str
    view: bytes
    """A JPEG that any image model accepts: upright, opaque, one frame, of modest size."""


def read_picture(data: bytes) -> Picture:
    from PIL import Image, ImageOps

    too_many = UserError(f"图片的像素太多，最多 {MAX_PIXELS // 10_000} 万像素")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise too_many
        mime = "image/jpeg" if image.format == "MPO" else Image.MIME[image.format or ""]
        # By area rather than by side, so that a long screenshot stays legible.
        scale = (VIEW_PIXELS / (image.width * image.height)) ** 0.5
        side = min(VIEW_SIDE, round(max(image.size) * scale))
        small = image.convert("RGBA") if image.mode in ("P", "1") else image
        small.thumbnail((side, side))
        if small.mode.startswith("I"):  # 16-bit grey, which would be clipped to white
            small = small.point(lambda value: value / 256)
        upright = ImageOps.exif_transpose(small).convert("RGBA")
    except Image.DecompressionBombError:
        raise too_many from None
    except UserError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        raise UserError("文件已损坏，或者不是 JPEG、PNG、GIF、WebP、BMP 图片") from error
    page, view = Image.new("RGB", upright.size, "white"), io.BytesIO()
    page.paste(upright, mask=upright)
    page.save(view, "JPEG", quality=85)
    return Picture(mime, view.getvalue())
