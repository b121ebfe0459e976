import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from qunyou.chat.types import UserError
from qunyou.features.vision.pictures import read_picture
from tests.pictures import opened, picture


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", "RGBA"), ("PNG", "P"), ("GIF", "P"), ("WEBP", "RGB"), ("BMP", "RGB"), ("JPEG", "RGB")],
)
def test_every_usual_format_becomes_a_jpeg(kind, mode):
    read = read_picture(picture("red", kind=kind, mode=mode))
    view = opened(read.view)
    assert (read.mime, view.format) == (f"image/{kind.lower()}", "JPEG")
    assert view.getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=4)


def test_transparency_becomes_white_and_a_photo_is_turned_upright():
    assert opened(read_picture(picture((0, 0, 0, 0), mode="RGBA")).view).getpixel((0, 0))[0] > 250
    exif = Image.Exif()
    exif[0x0112] = 6
    assert opened(read_picture(picture(size=(40, 20), kind="JPEG", exif=exif)).view).size == (
        20,
        40,
    )


def test_sixteen_bit_grey_stays_grey():
    assert opened(read_picture(picture(0x8000, mode="I;16")).view).getpixel((0, 0))[0] == 128


def test_a_photo_shrinks_and_a_long_screenshot_stays_legible():
    assert opened(read_picture(picture(size=(3000, 3000), kind="JPEG")).view).size == (1280, 1280)
    assert opened(read_picture(picture(size=(600, 4000))).view).width > 480


@pytest.mark.parametrize("side", [8000, 14_000])
def test_a_small_file_of_very_many_pixels_is_refused(side):
    with pytest.raises(UserError, match="像素太多"):
        read_picture(picture(0, (side, side), mode="1"))


@pytest.mark.parametrize(
    "data",
    [b"", b"<svg xmlns='http://www.w3.org/2000/svg'/>", picture()[:60], picture(kind="TIFF")],
    ids=["empty", "svg", "cut off", "tiff"],
)
def test_anything_else_is_refused(data):
    with pytest.raises(UserError, match="已损坏"):
        read_picture(data)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sampled_from(["PNG", "GIF", "JPEG", "WEBP"]), st.integers(0, 60), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(kind, place, junk):
    data = picture(kind=kind)
    with contextlib.suppress(UserError):
        assert opened(read_picture(data[:place] + junk + data[place + 2 :]).view).format == "JPEG"
