"""The images that an edit starts from: files, figures, or the one image of this turn."""

import asyncio
import base64
from collections.abc import Sequence
from functools import partial

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.messages import Image
from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.documents.images import fit_image
from seshat_jupyter.runtime.execution.assets import Picture, find_asset
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import read_file
from seshat_jupyter.tools.media.media_folder import checksum
from seshat_jupyter.tools.media.pictures import Bitmap, Gallery, decoded
from seshat_jupyter.tools.media.service import MIB

MAX_SOURCES, MAX_SOURCE_BYTES = 8, 32 * MIB

Source = tuple[str, Bitmap]
"""What is uploaded, with a line that says what it was made from."""


async def find_sources(context: ToolContext, names: Sequence[str]) -> list[Source]:
    if len(names) > MAX_SOURCES:
        raise ToolError(f"An edit takes at most {MAX_SOURCES} images, not {len(names):,}.")
    sources: list[Source] = []
    for name in names or [""]:
        name, content = await _content(context, name) if names else _only_image(context)
        sources.append(await asyncio.to_thread(_source, name, content))
        if sum(len(bitmap.content) for _, bitmap in sources) > MAX_SOURCE_BYTES:
            raise ToolError(f"Together the images are past {MAX_SOURCE_BYTES // MIB} MiB.")
    return sources


async def _content(context: ToolContext, name: str) -> tuple[str, bytes]:
    path = context.real_path(name)
    if not name.isidentifier() or path.is_file():
        return name, await asyncio.to_thread(read_file, path, MAX_SOURCE_BYTES)
    figure = await context.on_main_thread(partial(_figure, context, name))
    return name, base64.b64decode(figure.data)


def _figure(context: ToolContext, name: str) -> Image:
    variables = context.privacy.variables()
    if name in variables:
        try:
            if isinstance(found := find_asset(name, variables, context.workspace), Picture):
                return found.image
        except ToolError:
            pass
    raise ToolError(f"{shorten(name, 80)} is neither an image file nor a variable with a figure.")


def _only_image(context: ToolContext) -> tuple[str, bytes]:
    found: list[tuple[str, bytes]] = []
    for record in context.calls:
        if isinstance(view := record.result.view, Gallery):
            found += [(name, bitmap.content) for name, bitmap in view.images.items()]
        for image in record.result.images:
            found.append((f"the image from {record.call.name}", base64.b64decode(image.data)))
    if len(found) != 1:
        raise ToolError(
            f"This turn's tools have given {count(len(found), 'image')}, "
            "so name the file or figure in image_asset_ids."
        )
    return found[0]


def _source(name: str, content: bytes) -> Source:
    said = f"{name} ({checksum(content)})"
    if bitmap := decoded(content):
        return said, bitmap
    # The endpoints take no GIF, BMP or TIFF.
    if (fitted := fit_image(content, "image/*")) and (
        bitmap := decoded(base64.b64decode(fitted.data))
    ):
        return f"{said}, converted to {bitmap.format}", bitmap
    raise ToolError(f"{name} is damaged, or is not a PNG, JPEG, WebP, GIF, BMP or TIFF image.")
