"""Turns what a server sends back into a result."""

import asyncio
import base64
import contextlib
import json
import zlib
from collections.abc import Iterable
from typing import Any

from seshat_jupyter.core.messages import Image
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip, count
from seshat_jupyter.documents.images import fit_image
from seshat_jupyter.runtime.state.privacy import WITHHELD
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.system.decoding import encoding_of

MAX_CHARACTERS = 200_000
MAX_IMAGES = 8


async def to_result(
    context: ToolContext, blocks: Iterable[Any], structured: object = None, is_error: bool = False
) -> ToolResult:
    """`blocks` are the content of a tool's answer, or the contents of a resource."""
    text, images = await asyncio.to_thread(_read, list(blocks), structured)
    for image in images:
        context.show({image.media_type: image.data, "text/plain": "An image from an MCP server."})
    outcome = "The server reported an error." if is_error else "The server answered."
    return ToolResult(
        text or "(No content.)", is_error, images, without_values=f"{outcome} {WITHHELD}"
    )


def _read(blocks: list[Any], structured: object) -> tuple[str, tuple[Image, ...]]:
    images: list[Image] = []
    parts = [_as_text(block, images) for block in blocks]
    texts = [block.text for block in blocks if getattr(block, "type", None) == "text"]
    if structured is not None and not _is_repeated(structured, texts):
        parts.append(json.dumps(structured, ensure_ascii=False))
    return clip("\n".join(filter(None, parts)), MAX_CHARACTERS), tuple(images)


def _is_repeated(structured: object, texts: list[str]) -> bool:
    if any(_says(text, structured) for text in texts):
        return True
    if not isinstance(structured, dict) or len(structured) != 1:
        return False
    # SDKs wrap what is no object under one key, and send a list's items as a text each.
    ((key, inner),) = structured.items()
    if key == "result" and isinstance(inner, list) and 0 < len(inner) == len(texts):
        return all(map(_says, texts, inner)) or _says(texts[0], inner)
    return (key == "result" or isinstance(inner, str)) and any(_says(t, inner) for t in texts)


def _says(text: str, value: object) -> bool:
    try:  # Compared as JSON, because to Python true is 1.
        return text == value or _canonical(json.loads(text)) == _canonical(value)
    except (ValueError, RecursionError):
        return False


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _as_text(block: Any, images: list[Image]) -> str:
    kind = getattr(block, "type", None)
    if kind == "resource":
        return f"{block.resource.uri}:\n{_as_text(block.resource, images)}"
    if kind == "resource_link":
        return f"A resource, for mcp_read_resource: {describe_resource(block)}"
    if (text := getattr(block, "text", None)) is not None:
        return str(text)
    data = getattr(block, "data", None) or getattr(block, "blob", "")
    media_type = getattr(block, "mime_type", None) or "binary data"
    if len(images) < MAX_IMAGES and (image := _image(data, media_type)):
        images.append(image)
        return f"[Image {len(images)}]"
    if kind is None:  # Servers often send a text file as a blob.
        with contextlib.suppress(ValueError):
            content = base64.b64decode(data)
            encoding = encoding_of(content)
            if encoding and (media_type.startswith("text/") or not encoding.guessed):
                return encoding.decode(content)
    size = count(len(data.rstrip("=")) * 3 // 4, "byte")
    return f"[{media_type}, {size}, which cannot be shown]"


def _image(data: str, media_type: str) -> Image | None:
    """Browsers skip a PNG's damaged optional chunks, so servers ship such files unawares."""
    if (image := fit_image(data, media_type)) or media_type != "image/png":
        return image
    try:
        content = base64.b64decode(data)
    except ValueError:
        return None
    kept, start = [content[:8]], 8
    while start + 12 <= len(content):
        chunk = content[start : start + 12 + int.from_bytes(content[start : start + 4])]
        if chunk[4:5].isupper() or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept.append(chunk)
        start += len(chunk)
    return fit_image(b"".join(kept), media_type)


def describe_resource(resource: Any) -> str:
    uri = getattr(resource, "uri", None) or resource.uri_template
    facts = (resource.name, resource.mime_type, " ".join((resource.description or "").split()))
    return f"{uri} ({'; '.join(fact[:200] for fact in facts if fact)})"
