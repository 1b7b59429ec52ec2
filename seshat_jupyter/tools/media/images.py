"""Making and editing images."""

import asyncio
import base64
import re
from dataclasses import dataclass

from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.core.value_free import in_range
from seshat_jupyter.policy.addresses import WebError, parse_url
from seshat_jupyter.providers.endpoint import Endpoint
from seshat_jupyter.providers.faults import Fault
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.media import estimates, service
from seshat_jupyter.tools.media.media_folder import checksum, require_folder, save
from seshat_jupyter.tools.media.needs import file_stem
from seshat_jupyter.tools.media.pictures import SUFFIXES, Bitmap, Gallery, decoded
from seshat_jupyter.tools.media.service import MIB, MediaError
from seshat_jupyter.tools.media.sources import Source, find_sources
from seshat_jupyter.tools.web.fetch import fetch

MAX_PROMPT, MAX_COUNT, MAX_EDGE, MAX_IMAGE_BYTES = 8_000, 4, 4_096, 12 * MIB


@dataclass(frozen=True)
class Order:
    endpoint: Endpoint
    prompt: str
    count: int
    size: str | None
    sources: list[Source]


async def prepare(context: ToolContext, arguments: Arguments) -> Prepared:
    prompt = service.checked_text(context, "prompt", arguments["prompt"], MAX_PROMPT)
    in_range("count", wanted := arguments["count"], 1, MAX_COUNT)
    size = _checked_size(arguments["size"])
    model = arguments["model"] or context.settings.image_model
    endpoint = service.endpoint_for(context, model)
    await asyncio.to_thread(require_folder, context)
    sources = []
    if "image_asset_ids" in arguments:
        sources = await find_sources(context, arguments["image_asset_ids"] or ())
    asked = count(wanted, "image") + (f" of size {size}" if size else "")
    card = [prompt, "", f"Asks {endpoint.name} at {endpoint.address} for {asked}."]
    card += [f"Uploads {said}." for said, _ in sources]
    return Prepared(
        Preview("\n".join(card), "text"), Order(endpoint, prompt, wanted, size, sources)
    )


def _checked_size(given: str | None) -> str | None:
    size = re.sub(r"\s*[×*x]\s*", "x", (given or "")[:40].strip().lower())
    if size in ("", "auto"):
        return size or None
    edges = re.fullmatch("([1-9][0-9]*)x([1-9][0-9]*)", size)
    if not edges or max(map(int, edges.groups())) > MAX_EDGE:
        raise MediaError(f"size is auto, or such as 1536x1024, with no edge past {MAX_EDGE}.")
    return size


async def make(context: ToolContext, order: Order) -> ToolResult:
    try:
        reply = await _request(context, order)
        entries = await asyncio.to_thread(service.field_of, reply, "data", list)
    except Fault as fault:
        raise service.explained(fault, order.endpoint) from None
    lines, kept = [], {}
    for number, entry in enumerate(entries[: order.count], 1):
        try:
            bitmap = await _bitmap(context, entry)
        except (MediaError, WebError) as error:
            lines.append(f"Image {number} was not kept. {error}")
            continue
        stem, suffix = file_stem(order.prompt), SUFFIXES[bitmap.format]
        path = await asyncio.to_thread(save, context, stem, suffix, bitmap.content)
        lines.append(
            f"Saved {path} ({bitmap.size[0]}x{bitmap.size[1]}, {checksum(bitmap.content)})."
        )
        kept[path] = bitmap
    if len(entries) < order.count:
        model = shorten(order.endpoint.name, 80)
        lines.append(f"{model} returned {count(len(entries), 'image')} of {order.count}.")
    if not kept:
        raise MediaError("\n".join(lines))
    text = "\n".join([*lines, *(f"Made from {said}." for said, _ in order.sources)])
    # The model gets paths and not pixels, which would put base64 in the conversation's log.
    return ToolResult(text, view=await asyncio.to_thread(Gallery, kept), without_values=text)


async def _request(context: ToolContext, order: Order) -> bytes:
    field = "image[]" if len(order.sources) > 1 else "image"
    uploads = [
        (field, (f"{n}.{SUFFIXES[image.format]}", image.content, f"image/{image.format.lower()}"))
        for n, (_, image) in enumerate(order.sources, 1)
    ]
    path = "/images/edits" if uploads else "/images/generations"
    fields = {"prompt": order.prompt, "n": order.count, "size": order.size}
    limit = order.count * MAX_IMAGE_BYTES * 4 // 3 + MIB
    estimate = estimates.of_images(order.prompt, order.count, order.size, len(uploads))
    # GPT image models always send base64, and refuse to be asked for it. A gateway may rename one.
    if "gpt-image" not in order.endpoint.name:
        try:
            inline = fields | {"response_format": "b64_json"}
            return await service.post(
                context, order.endpoint, path, inline, estimate, limit, uploads
            )
        except Fault as fault:
            if not (fault.is_rejection and fault.says("response_format")):
                raise
    return await service.post(context, order.endpoint, path, fields, estimate, limit, uploads)


async def _bitmap(context: ToolContext, entry: object) -> Bitmap:
    given = (entry.get("b64_json") or entry.get("url")) if isinstance(entry, dict) else None
    if not isinstance(given, str):
        raise MediaError("The reply has no content for it.")
    if given.startswith(("http://", "https://")):
        # The server chose this address, so it gets no key, and the web's address rules hold.
        fetched = await fetch(context, parse_url(given), max_bytes=MAX_IMAGE_BYTES, seconds=60)
        if fetched.status != 200:
            raise MediaError(f"{fetched.url.host} answered with HTTP {fetched.status}.")
        content = fetched.content
    else:
        try:
            content = base64.b64decode(given.rpartition(",")[2])
        except ValueError:
            content = b""
    if len(content) > MAX_IMAGE_BYTES:
        raise MediaError(f"It is past the limit of {MAX_IMAGE_BYTES // MIB} MiB.")
    if bitmap := await asyncio.to_thread(decoded, content):
        return bitmap
    raise MediaError("It does not decode as PNG, JPEG or WebP.")
