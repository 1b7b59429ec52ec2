"""Making an image acceptable to every provider before it enters a conversation."""

import base64
import io
import struct
import zlib
from importlib.util import find_spec
from typing import Any

from seshat_jupyter.core.messages import Image
from seshat_jupyter.system.attempts import attempt, quietly

MAX_EDGE = 1568
# Base64 adds a third, and a conversation holds many images.
MAX_BYTES = 1_500_000
MAX_INPUT_BYTES = 100_000_000
MAX_INPUT_PIXELS = 100_000_000

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_JPEG_FRAME_MARKERS = frozenset({0xC0, 0xC1, 0xC2})


def fit_image(data: bytes | str, media_type: str) -> Image | None:
    """Return a PNG or JPEG within the limits above, or None if there cannot be one.

    Args:
        data: The file's bytes, or their base64, which may hold line breaks.
        media_type: What the sender called it. The content decides between image formats.
    """
    if len(data) > MAX_INPUT_BYTES or not media_type.lower().startswith("image/"):
        return None
    fit = _fit_with_pillow if attempt(lambda: find_spec("PIL"), None) else _pass_through
    with quietly():
        return attempt(lambda: fit(_decode(data)), None)


def _decode(data: bytes | str) -> bytes:
    if isinstance(data, bytes) and not data[:64].isascii():
        return data
    if isinstance(data, bytes) and data.startswith((b"GIF8", b"RIFF", b"BM", b"II*\0", b"MM\0*")):
        return data
    encoded = data.encode("ascii") if isinstance(data, str) else data
    if encoded.startswith(b"data:"):
        encoded = encoded.partition(b",")[2]
    encoded = encoded.translate(None, b" \t\r\n").rstrip(b"=")
    return base64.b64decode(encoded + b"=" * (-len(encoded) % 4), validate=True)


def _image(content: bytes, subtype: str) -> Image:
    return Image(f"image/{subtype.lower()}", base64.b64encode(content).decode("ascii"))


def _fit_with_pillow(content: bytes) -> Image | None:
    from PIL import Image as pillow
    from PIL import ImageOps

    # Other formats can start programs: Pillow hands EPS to Ghostscript.
    formats = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
    with pillow.open(io.BytesIO(content), formats=formats) as source:
        if source.width * source.height > MAX_INPUT_PIXELS:
            return None
        small = max(source.size) <= MAX_EDGE and len(content) <= MAX_BYTES
        if small and source.format in ("PNG", "JPEG") and source.mode in ("RGB", "RGBA", "L", "P"):
            source.load()  # Only decoding finds a cut or damaged file.
            if source.getexif().get(0x0112, 1) == 1:  # Stored the right way up.
                return _image(content, source.format)
        picture = _with_plain_channels(source)
        picture.thumbnail((MAX_EDGE, MAX_EDGE), pillow.Resampling.LANCZOS)
        picture = ImageOps.exif_transpose(picture).convert("RGBA")
        flat = pillow.new("RGB", picture.size, "white")
        flat.paste(picture, mask=picture)
        is_photo = source.format == "JPEG"
    attempts = [("JPEG", 85), ("JPEG", 60), ("JPEG", 30)]
    for subtype, quality in attempts if is_photo else [("PNG", 0), *attempts]:
        buffer = io.BytesIO()
        flat.save(buffer, subtype, quality=quality)
        if buffer.tell() <= MAX_BYTES:
            return _image(buffer.getvalue(), subtype)
    return None


def _with_plain_channels(picture: Any) -> Any:
    """Convert the modes that Pillow would resize badly or clip to white."""
    if picture.mode.startswith(("I", "F")):
        picture = picture.convert("F")
        low, high = picture.getextrema()
        scale = 255 / ((high - low) or 1)
        return picture.point(lambda level: (level - low) * scale).convert("L")
    if picture.mode == "1":
        return picture.convert("L")
    return picture.convert("RGBA") if picture.mode == "P" else picture


def _pass_through(content: bytes) -> Image | None:
    if len(content) > MAX_BYTES:
        return None
    is_png = content.startswith(_PNG_SIGNATURE)
    size = _png_size(content) if is_png else _jpeg_size(content)
    if size is None or min(size) < 1 or max(size) > MAX_EDGE:
        return None
    return _image(content, "png" if is_png else "jpeg")


def png_chunks(content: bytes) -> dict[bytes, list[bytes]] | None:
    """Return a PNG's chunks by name, if they are all there and intact. A short file raises."""
    offset = len(_PNG_SIGNATURE)
    chunks: dict[bytes, list[bytes]] = {}
    while content.startswith(_PNG_SIGNATURE) and b"IEND" not in chunks:
        (length,) = struct.unpack_from(">I", content, offset)
        chunk = content[offset + 4 : offset + 8 + length]
        if struct.unpack_from(">I", content, offset + 8 + length) != (zlib.crc32(chunk),):
            return None
        chunks.setdefault(chunk[:4], []).append(chunk[4:])
        offset += length + 12
    return chunks if next(iter(chunks), None) == b"IHDR" and b"IDAT" in chunks else None


def _png_size(content: bytes) -> tuple[int, ...] | None:
    return struct.unpack_from(">II", content, 16) if png_chunks(content) else None


def _jpeg_size(content: bytes) -> tuple[int, ...] | None:
    if not content.startswith(b"\xff\xd8") or not content.rstrip(b"\0").endswith(b"\xff\xd9"):
        return None
    offset = 2
    while content[offset] == 0xFF:
        marker, length = struct.unpack_from(">BH", content, offset + 1)
        if marker in _JPEG_FRAME_MARKERS:
            return struct.unpack_from(">HH", content, offset + 5)
        offset += length + 2
    return None
