"""The Messages API as Amazon Bedrock and Google's Vertex AI serve it."""

import base64
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.events import Emit
from seshat_jupyter.core.model import Request
from seshat_jupyter.providers.encoded_messages import Encoded, Json
from seshat_jupyter.providers.faults import Fault, fault_from_body
from seshat_jupyter.providers.framing import Framer
from seshat_jupyter.providers.wires.anthropic import (
    TOOL_BETAS,
    VERSION,
    AnthropicReader,
    AnthropicWire,
)
from seshat_jupyter.providers.wires.base import Facts
from seshat_jupyter.providers.wires.reader import Reader

if TYPE_CHECKING:
    from seshat_jupyter.providers.transport import Transport

_STATUS_OF_EXCEPTION = {
    "validationException": 400,
    "modelTimeoutException": 408,
    "throttlingException": 429,
    "serviceUnavailableException": 503,
}


class _CloudWire(AnthropicWire):
    """The model is named in the path, and the version in the body."""

    old_version: ClassVar[str]
    options: ClassVar[dict[str, str]] = {
        "moving_cache_mark": "^cache_control",
        **AnthropicWire.options,
        "current_version": "anthropic.version|api version",
    }

    def settings(self, request: Request) -> Json:
        settings = super().settings(request)
        del settings["model"]
        if "moving_cache_mark" in self.rejected:
            settings.pop("cache_control", None)
        outdated = "current_version" in self.rejected
        return settings | {"anthropic_version": self.old_version if outdated else VERSION}

    def headers(self, encoded: Encoded | None = None) -> dict[str, str]:
        headers = super().headers(encoded)
        del headers["anthropic-version"]
        return headers


class VertexWire(_CloudWire):
    old_version = "vertex-2023-10-16"

    async def discover(self, transport: "Transport", facts: Facts, *, window_known: bool) -> Facts:
        endpoint, credentials = self.endpoint, transport.credentials
        project = endpoint.project or (credentials.project if credentials else None)
        if not project:
            raise ConfigError(f"{endpoint.label} needs a project. Set ANTHROPIC_VERTEX_PROJECT_ID.")
        project, model = (quote(x, safe=":@", errors="replace") for x in (project, endpoint.name))
        self.path = (
            f"/projects/{project}/locations/{endpoint.region}"
            f"/publishers/anthropic/models/{model}:streamRawPredict"
        )
        return facts


class BedrockWire(_CloudWire):
    old_version = "bedrock-2023-05-31"
    _betas: tuple[str, ...] = ()

    async def discover(self, transport: "Transport", facts: Facts, *, window_known: bool) -> Facts:
        model = quote(self.endpoint.name, safe=":", errors="replace")
        self.path = f"/model/{model}/invoke-with-response-stream"
        if re.search(r"-v\d(:\d)?$", model):  # These older models know only the old version.
            self.rejected.add("current_version")
        return facts

    def body(self, request: Request, encoded: Encoded) -> bytes:
        self._betas = TOOL_BETAS if self.adds_in_place(encoded) else ()
        return super().body(request, encoded)

    def settings(self, request: Request) -> Json:
        settings = super().settings(request)
        del settings["stream"]
        return settings | ({"anthropic_beta": self._betas} if self._betas else {})

    def headers(self, encoded: Encoded | None = None) -> dict[str, str]:
        return super().headers()  # Without the betas, which Bedrock reads from the body.

    def reader(self, emit: Emit) -> Reader:
        reader = AnthropicReader(self.endpoint.label, emit)
        reader.framer = _EventStream()
        return reader


class _EventStream(Framer):
    """AWS's binary frames. A gateway's server-sent events, or a web page, are read as usual."""

    def __init__(self) -> None:
        from botocore.eventstream import EventStreamBuffer

        super().__init__()
        self._frames = EventStreamBuffer()
        self._binary: bool | None = None

    def feed(self, chunk: bytes) -> Iterator[Any]:
        from botocore.eventstream import ParserError

        if self._binary is None and chunk:
            self._binary = chunk[0] == 0  # A frame starts with its length, in four bytes.
        if not self._binary:
            yield from super().feed(chunk)
            return
        self._frames.add_data(chunk)
        try:
            for frame in self._frames:
                if frame.headers.get(":message-type") != "event":
                    status = _STATUS_OF_EXCEPTION.get(frame.headers.get(":exception-type"), 500)
                    said = frame.payload or frame.headers.get(":error-message", "").encode()
                    raise fault_from_body(said, status)
                if frame.headers.get(":event-type") == "chunk":
                    yield json.loads(base64.b64decode(json.loads(frame.payload)["bytes"]))
        except ParserError as error:
            raise Fault("garbled", str(error)) from None
