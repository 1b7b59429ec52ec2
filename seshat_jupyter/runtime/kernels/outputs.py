"""Turns a kernel's messages into the outputs that Jupyter saves, in bounded memory."""

import json
import re
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from seshat_jupyter.core.editor import Json
from seshat_jupyter.core.messages import Image
from seshat_jupyter.core.text import clip, count, replace_surrogates
from seshat_jupyter.data.displays import Redact
from seshat_jupyter.documents.ipynb.cells import joined
from seshat_jupyter.runtime.execution.capture import as_seen
from seshat_jupyter.system.bounded_text import BoundedText

MAX_STREAM_CHARACTERS = 1_000_000
MAX_CELL_CHARACTERS = 50_000_000
MAX_OUTPUTS = 5_000
MAX_IMAGES = 4

_FIELDS: dict[str, Json] = {
    "stream": {"name": "stdout", "text": ""},
    "display_data": {"data": {}, "metadata": {}},
    "execute_result": {"data": {}, "metadata": {}, "execution_count": None},
    "error": {"ename": "", "evalue": "", "traceback": []},
}
_FIELDS["update_display_data"] = _FIELDS["display_data"]
_REDRAWN = re.compile(r"(?m)^[^\n\r\b]*[\r\b].*")


@dataclass
class Execution:
    """How one piece of code ran. A later one can still update its displays, in place.

    Attributes:
        status: "interrupted" is only seen in `Kernel.last`, after the task was cancelled.
        note: What happened to the kernel, if anything. It holds none of the user's data.
    """

    outputs: list[Json] = field(default_factory=list)
    count: int | None = None
    status: Literal["ok", "error", "timeout", "died", "interrupted"] = "ok"
    seconds: float = 0.0
    note: str = ""


class _Display(dict[str, Any]):
    """An output that can be referred to weakly."""


class Displays:
    """The outputs that have a display id, for as long as anyone holds them."""

    def __init__(self) -> None:
        self._by_id: dict[str, list[weakref.ref[_Display]]] = {}

    def add(self, display_id: str, output: Json) -> Json:
        if len(self._by_id) % MAX_OUTPUTS == MAX_OUTPUTS - 1:
            self._by_id = {k: v for k, v in self._by_id.items() if any(ref() for ref in v)}
        held = _Display(output)
        living = [ref for ref in self._by_id.get(display_id, ()) if ref()]
        self._by_id[display_id] = [*living, weakref.ref(held)]
        return held

    def update(self, display_id: str, output: Json) -> None:
        for reference in self._by_id.get(display_id, ()):
            if held := reference():
                held.update(data=output["data"], metadata=output["metadata"])


class Collector:
    """Gathers the outputs of one request."""

    def __init__(self, displays: Displays) -> None:
        self._displays = displays
        self._capturing: set[str] = set()
        self._clear()

    def _clear(self) -> None:
        self._outputs: list[Json] = []
        self._stream: BoundedText | None = None
        self._size = self._dropped = 0
        self._clear_next = False

    def add(self, kind: str, content: Json) -> Json | None:
        """Take a message, and return the output that it holds, if any."""
        if kind == "comm_msg":
            self._note_capture(content)
        elif kind == "clear_output" and not self._capturing:
            self._clear_next = True
            if not content.get("wait"):
                self._clear()
        if kind not in _FIELDS:
            return None
        fields = {name: content.get(name) or empty for name, empty in _FIELDS[kind].items()}
        if "data" in fields:
            fields["data"] = _storable(fields["data"])
        output: Json = _encodable({"output_type": kind, **fields})
        if display_id := (content.get("transient") or {}).get("display_id"):
            self._displays.update(display_id, output)
        if kind != "update_display_data" and not self._capturing:
            if self._clear_next:
                self._clear()
            self._keep(self._displays.add(display_id, output) if display_id else output)
        return output

    def _note_capture(self, content: Json) -> None:
        # What is printed inside an Output widget belongs to the widget, not to the cell.
        match content:
            case {"comm_id": str(widget), "data": {"state": {"msg_id": request}}}:
                (self._capturing.add if request else self._capturing.discard)(widget)

    def _keep(self, output: Json) -> None:
        if self._stream and self._outputs[-1]["name"] == output.get("name"):
            self._stream.add(output["text"])
            return
        self._end_stream()
        kind = output["output_type"]
        size = 0 if kind == "stream" else len(json.dumps(output))
        # The error that ends a flood is worth a little more room.
        spare = 1.01 if kind == "error" else 1
        if (
            len(self._outputs) >= MAX_OUTPUTS * spare
            or self._size + size > MAX_CELL_CHARACTERS * spare
        ):
            self._dropped += 1
            return
        self._size += size
        self._outputs.append(dict(output) if kind == "stream" else output)
        if kind == "stream":
            self._stream = BoundedText(MAX_STREAM_CHARACTERS, 20_000)
            self._stream.add(output["text"])

    def _end_stream(self) -> None:
        if self._stream:
            text, self._stream = str(self._stream), None
            if "\r" in text or "\b" in text:
                text = _REDRAWN.sub(lambda line: _redraw(line[0]), text)
            self._outputs[-1]["text"] = text
            self._size += len(text)

    def finish(self) -> list[Json]:
        self._end_stream()
        if not self._dropped:
            return self._outputs
        text = f"[… {count(self._dropped, 'output')} left out: too much for one cell …]\n"
        return [*self._outputs, {"output_type": "stream", "name": "stderr", "text": text}]


def _redraw(line: str) -> str:
    """Apply carriage returns and backspaces, as a progress bar expects."""
    shown, cursor = "", 0
    for part in re.split("([\r\b])", line):
        if part == "\r":
            cursor = 0
        elif part != "\b":
            shown, cursor = shown[:cursor] + part + shown[cursor + len(part) :], cursor + len(part)
        elif cursor:
            shown, cursor = shown[: cursor - 1] + shown[cursor:], cursor - 1
    return shown


def _storable(data: Json) -> Json:
    """Only a JSON type may hold anything but text. One that does would invalidate the notebook."""
    return {
        kind: value
        if re.fullmatch(r"application/(.*\+)?json", kind) or isinstance(joined(value), str)
        else json.dumps(value)
        for kind, value in data.items()
    }


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {replace_surrogates(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return replace_surrogates(value) if isinstance(value, str) else value


def render(
    outputs: Sequence[Json],
    limit: int = 12_000,
    most_images: int = MAX_IMAGES,
    redact: Redact = lambda data: data,
) -> tuple[str, tuple[Image, ...]]:
    """Return outputs as a model reads them: about `limit` characters, and the first images."""
    from seshat_jupyter.data.displays.bundles import picture_in
    from seshat_jupyter.documents.images import fit_image

    parts: list[str] = []
    images: list[Image] = []
    for output in outputs:
        if picture := picture_in(output.get("data", {})):
            image = fit_image(*picture) if len(images) < most_images else None
            images += [image] if image else []
            parts.append("[image]" if image else "[image, not attached]")
        else:
            parts.append(as_seen(text_of(output, redact)).removesuffix("\n"))
    return clip(redact("\n".join(parts)), limit), tuple(images)


def text_of(output: Json, redact: Redact) -> str:
    from seshat_jupyter.data.displays.bundles import bundle_text

    if output["output_type"] == "stream":
        return "".join(output["text"])
    if output["output_type"] == "error":
        trace, name = "\n".join(output["traceback"]), output["ename"]
        return trace if name and name in trace else f"{trace}\n{name}: {output['evalue']}".strip()
    return bundle_text(output["data"], redact)
