"""Figures and files for a message. They are read once, so what is approved is what is sent."""

import asyncio
import base64
import io
import json
import mimetypes
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.text import replace_surrogates, shorten
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.lookup import resolve
from seshat_jupyter.data.profile import profile
from seshat_jupyter.data.static import is_a
from seshat_jupyter.policy.redaction import Redactor
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.system.decoding import encoding_of
from seshat_jupyter.tools.notify.destinations import NotifyError

MAX_FILES = 10
MAX_BYTES = 10_000_000
MAX_UNPACKED = 50_000_000


class Attachment(NamedTuple):
    name: str
    media_type: str
    data: bytes
    source: str


class _Chart(NamedTuple):
    """A Plotly figure, as it was when its secrets were checked."""

    name: str
    specification: dict[str, Any]


def refuse_secrets(redactor: Redactor, text: str, where: str) -> None:
    if redactor.redact(text) != text:
        raise NotifyError(f"Nothing was sent: {where} holds what looks like a secret. Take it out.")


async def gather(context: ToolContext, names: list[str]) -> list[Attachment]:
    if len(names := list(dict.fromkeys(names))) > MAX_FILES:
        raise NotifyError(f"A message takes at most {MAX_FILES} attachments.")
    redactor, found = context.privacy.redactor, []
    for name in names:
        attachment = await context.on_main_thread(partial(_figure, context, name))
        if isinstance(attachment, _Chart):
            attachment = await asyncio.to_thread(_drawn, attachment)
        elif attachment is None:
            attachment = await asyncio.to_thread(_file, name, context.real_path(name), redactor)
        found.append(attachment)
        if sum(len(each.data) for each in found) > MAX_BYTES:
            raise NotifyError(f"The attachments are over the limit of {MAX_BYTES // 10**6} MB.")
    return found


def _figure(context: ToolContext, name: str) -> Attachment | _Chart | None:
    try:
        value: Any = resolve(context.variables(), name)
    except SeshatError:
        return None
    plotly = sys.modules.get("plotly.basedatatypes")
    if plotly and is_a(value, plotly.BaseFigure):
        chart = _Chart(name, json.loads(value.to_json()))
        words = "\n".join(_strings(chart.specification))
        refuse_secrets(context.privacy.redactor, words, f"the figure {name}")
        return chart
    if kind_of(value) not in ("figure", "axes"):
        if context.real_path(name).is_file():
            return None
        raise NotifyError(
            f"The variable {name} is not a matplotlib or Plotly figure. Save it to a file, and "
            "attach that."
        )
    if not (images := profile(name, value).images):
        raise NotifyError(f"The figure {name} could not be drawn.")
    labels = value.figure.figure.findobj(lambda artist: hasattr(artist, "get_text"))
    words = "\n".join(str(label.get_text()) for label in labels)
    refuse_secrets(context.privacy.redactor, words, f"the figure {name}")
    return _picture(name, images[0].media_type, base64.b64decode(images[0].data))


def _picture(name: str, kind: str, data: bytes) -> Attachment:
    stem = re.sub(r"\W+", "_", name).strip("_")
    return Attachment(f"{stem}.{kind.partition('/')[2]}", kind, data, f"the figure {name}")


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        # Packed numbers are noise that may look like a key.
        yield from _strings([part for key, part in value.items() if key != "bdata"])
    elif isinstance(value, list):
        for part in value:
            yield from _strings(part)


def _drawn(chart: _Chart) -> Attachment:
    instead = f'or attach the file that {chart.name}.write_html("chart.html") saves'
    try:
        from kaleido import calc_fig_sync
        from kaleido.errors import ChromeNotFoundError
    except ImportError:
        raise NotifyError(
            f"Drawing the Plotly figure {chart.name} needs kaleido 1 or later, and Chrome or "
            f"Chromium. Run pip install -U kaleido, {instead}."
        ) from None
    try:
        # Plotly's own to_image would fetch MathJax from the web for every figure.
        data = calc_fig_sync(chart.specification, opts={"format": "png"}, kopts={"mathjax": False})
    except ChromeNotFoundError:
        problem = "kaleido found no Chrome or Chromium. Install one"
    except Exception as error:  # It and the browser have many, whose text may quote the data.
        problem = f"{type(error).__name__}. Run {chart.name}.to_image() to see why"
    else:
        return _picture(chart.name, "image/png", data)
    raise NotifyError(f"The figure {chart.name} was not drawn: {problem}, {instead}.")


def _file(given: str, path: Path, redactor: Redactor) -> Attachment:
    shown = repr(shorten(given, 200))
    try:
        if not path.is_file():
            raise NotifyError(
                f"{shown} is neither a file nor a figure. To attach a table, save it to a file."
            )
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise NotifyError(f"{shown} cannot be read: {error.strerror}.") from None
    if not data:
        raise NotifyError(f"{shown} is empty.")
    if len(data) > MAX_BYTES:
        raise NotifyError(f"{shown} is over the limit of {MAX_BYTES // 10**6} MB.")
    try:
        for content in _contents(data):
            refuse_secrets(redactor, _readable(content), shown)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError):
        raise NotifyError(f"{shown} cannot be unpacked to be checked for secrets.") from None
    # The name goes into a header.
    name = re.sub(r'[\x00-\x1f\x7f\x85\u2028\u2029"\\]', "_", replace_surrogates(Path(given).name))
    kind, packing = mimetypes.guess_type(name)
    # Mail would nest a "message" or "multipart" type.
    if not kind or packing or re.match("message/|multipart/", kind):
        kind = "application/octet-stream"
    return Attachment(name, kind, data, str(path))


def _readable(content: bytes) -> str:
    """Of binary data, keep the runs of text: searching all the noise would take many seconds."""
    if (encoding := encoding_of(content)) and (encoding.bom or b"\0" not in content):
        return encoding.decode(content)
    return b"\n".join(re.findall(rb"[\t\n\r -~]{6,}", content)).decode()


def _contents(data: bytes) -> Iterator[bytes]:
    """Yield the bytes, or what is packed in them: workbooks and Word files are zip archives."""
    too_big = NotifyError(f"An attachment unpacks to over {MAX_UNPACKED // 10**6} MB.")
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                raise too_big
            yield from map(archive.read, archive.infolist())
    elif data.startswith(b"\x1f\x8b"):
        import gzip

        with gzip.open(io.BytesIO(data)) as packed:
            if len(content := packed.read(MAX_UNPACKED + 1)) > MAX_UNPACKED:
                raise too_big
        yield content
    else:
        yield data
