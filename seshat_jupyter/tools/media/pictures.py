"""Images that are known to decode, and how a cell shows them. Every function blocks."""

import io
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec

from seshat_jupyter.documents.images import MAX_INPUT_PIXELS, png_chunks
from seshat_jupyter.system.attempts import attempt, quietly

SUFFIXES = {"PNG": "png", "JPEG": "jpg", "WEBP": "webp"}

_SHOWN_EDGE, _GAP = 768, 8
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}


@dataclass(frozen=True, slots=True)
class Bitmap:
    content: bytes = field(repr=False)
    format: str
    size: tuple[int, int]


def decoded(content: bytes) -> Bitmap | None:
    """Return a PNG, JPEG or WebP as it is, if all of its pixels can be read."""
    if not find_spec("PIL"):
        return attempt(lambda: _decoded_png(content), None)
    from PIL import Image

    def read() -> Bitmap | None:
        with Image.open(io.BytesIO(content), formats=tuple(SUFFIXES)) as image:
            if image.width * image.height > MAX_INPUT_PIXELS:
                return None
            image.load()
            # Phones save JPEG with a second picture inside.
            return Bitmap(
                content, "JPEG" if image.format == "MPO" else str(image.format), image.size
            )

    with quietly():
        return attempt(read, None)


def _decoded_png(content: bytes) -> Bitmap | None:
    """Without Pillow only a PNG can be checked: its chunks, and that its data fills every row."""
    if not (chunks := png_chunks(content)):
        return None
    width, height, depth, colour, _, _, interlaced = struct.unpack(">2I5B", chunks[b"IHDR"][0])
    if interlaced or not 0 < width * height <= MAX_INPUT_PIXELS:
        return None
    row = 1 + -(-width * depth * _CHANNELS[colour] // 8)
    pixels = zlib.decompressobj().decompress(b"".join(chunks[b"IDAT"]), row * height + 1)
    whole = len(pixels) == row * height and max(pixels[::row]) <= 4  # A row starts with its filter.
    return Bitmap(content, "PNG", (width, height)) if whole else None


class Gallery:
    """The saved images by their paths. It shows as one small sheet, to keep the notebook small."""

    def __init__(self, images: dict[str, Bitmap]) -> None:
        self.images = images
        self._sheet = _sheet(list(images.values()))

    def _repr_png_(self) -> bytes:
        return self._sheet

    def __repr__(self) -> str:
        return f"[image: {', '.join(self.images)}]"


def _sheet(bitmaps: Sequence[Bitmap]) -> bytes:
    if not find_spec("PIL"):
        return bitmaps[0].content
    from PIL import Image

    columns = min(2, len(bitmaps))
    tiles = [Image.open(io.BytesIO(bitmap.content)).convert("RGBA") for bitmap in bitmaps]
    for tile in tiles:
        tile.thumbnail((_SHOWN_EDGE // columns,) * 2)
    width, height = (max(tile.size[axis] for tile in tiles) + _GAP for axis in (0, 1))
    sheet = Image.new("RGBA", (width * columns - _GAP, height * -(-len(tiles) // columns) - _GAP))
    for position, tile in enumerate(tiles):
        sheet.paste(tile, (position % columns * width, position // columns * height))
    sheet.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
