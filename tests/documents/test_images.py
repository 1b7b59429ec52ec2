import base64
import io
import random
import struct
import sys
import zlib

import pytest
from PIL import Image

from seshat_jupyter.documents.images import MAX_BYTES, fit_image


def encode(picture, subtype="PNG", **options):
    buffer = io.BytesIO()
    picture.save(buffer, subtype, **options)
    return buffer.getvalue()


def red(size=(40, 20), subtype="PNG"):
    return encode(Image.new("RGB", size, (255, 0, 0)), subtype)


def opened(image):
    return Image.open(io.BytesIO(base64.b64decode(image.data, validate=True)))


SMALL = {"png": red(), "jpeg": red(subtype="JPEG")}


@pytest.fixture(params=["with Pillow", "without Pillow"])
def any_install(request, monkeypatch):
    if request.param == "without Pillow":
        monkeypatch.setitem(sys.modules, "PIL", None)


@pytest.mark.parametrize("subtype", ["png", "jpeg"])
def test_a_small_image_passes_unchanged_under_its_true_type(any_install, subtype):
    content = SMALL[subtype]
    wrapped = base64.encodebytes(content)
    for data in (content, wrapped, wrapped.decode(), f"data:image/png;base64,{wrapped.decode()}"):
        image = fit_image(data, "image/png")
        assert image.media_type == f"image/{subtype}"
        assert image.data == base64.b64encode(content).decode()


def test_what_does_not_decode_is_refused(any_install):
    png, jpeg = SMALL.values()
    damaged = png[:45] + bytes(8) + png[53:]
    for data in (b"", "", "not base64!", "é", b"<svg/>", png[:60], jpeg[:-30], damaged):
        assert fit_image(data, "image/png") is None


def test_a_9000_pixel_image_is_scaled():
    picture = opened(fit_image(red((9000, 900)), "image/png"))
    assert (picture.size, picture.getpixel((5, 5))) == ((1568, 157), (255, 0, 0))


def test_without_pillow_a_large_image_is_refused(monkeypatch):
    content = red((1569, 1))
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert fit_image(content, "image/png") is None


def test_noise_is_compressed_until_it_fits():
    noise = Image.frombytes("RGB", (1000, 1000), random.Random(0).randbytes(3_000_000))
    image = fit_image(encode(noise), "image/png")
    assert image.media_type == "image/jpeg"
    assert len(base64.b64decode(image.data)) <= MAX_BYTES


def test_a_bomb_is_refused_before_it_is_decoded(monkeypatch):
    png = red()
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + png[24:29]
    bomb = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    assert Image.open(io.BytesIO(png)).size == (40, 20)
    allocations = []
    monkeypatch.setattr(Image.core, "new", lambda *arguments: allocations.append(arguments))
    assert fit_image(bomb, "image/png") is None
    assert allocations == []


@pytest.mark.parametrize("subtype", ["GIF", "WEBP", "BMP", "TIFF"])
def test_other_formats_become_png(subtype):
    assert opened(fit_image(red(subtype=subtype), f"image/{subtype}")).format == "PNG"


def test_transparency_becomes_white_when_scaled():
    content = encode(Image.new("RGBA", (2000, 10)))
    assert opened(fit_image(content, "image/png")).getpixel((0, 0)) == (255, 255, 255)


def test_16_bit_levels_are_not_clipped():
    picture = Image.frombytes("I;16", (3, 1), struct.pack("<3H", 1000, 2000, 3000))
    assert opened(fit_image(encode(picture), "image/png")).getpixel((1, 0)) == (127, 127, 127)


def test_a_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    content = encode(Image.new("RGB", (40, 20)), "JPEG", exif=exif)
    assert opened(fit_image(content, "image/jpeg")).size == (20, 40)
