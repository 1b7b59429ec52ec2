"""What the wire formats share when they read a reply."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from seshat_jupyter.core.events import Emit, Event, ReasoningChunk, TextChunk
from seshat_jupyter.core.messages import Block, Native, ToolCall, Usage
from seshat_jupyter.core.model import Finish
from seshat_jupyter.core.text import replace_surrogates
from seshat_jupyter.providers.encoded_messages import Json, encode_json
from seshat_jupyter.providers.faults import Fault, fault_from_json
from seshat_jupyter.providers.framing import DONE, Framer

# What reading JSON of the wrong shape raises. Readers index freely and leave the rest to this.
_WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
# Servers name their endings freely, and gateways pass on those of the model behind them.
_FINISHED = (
    *("stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
)
_FINISHES: dict[str, Finish] = {
    "pause_turn": "pause",
    **dict.fromkeys(("length", "model_length", "max_tokens"), "max_tokens"),
    "model_context_window_exceeded": "max_tokens",
    **dict.fromkeys(("refusal", "content_filter", "safety", "recitation", "blocklist"), "refusal"),
    **dict.fromkeys(("prohibited_content", "spii", "sensitive", "guardrail_intervened"), "refusal"),
}


class Reader(ABC):
    """Assembles one reply from the bytes of a response.

    Attributes:
        finish: Set only for an unusual ending. Whether there are calls decides the rest.
        cost: Set when the server itself says what it charged.
        streamed_characters: How much the model has been seen to write so far.
    """

    json_lines: ClassVar[bool] = False

    def __init__(self, origin: str, emit: Emit) -> None:
        self.origin = origin
        self.ended = False
        self.has_emitted = False
        self.finish: Finish | None = None
        self.usage = Usage()
        self.cost: float | None = None
        self.streamed_characters = 0
        self._emit = emit
        self.framer = Framer(json_lines=self.json_lines)
        self._chunks: list[Event] = []

    @abstractmethod
    def read(self, event: Json) -> None: ...

    @abstractmethod
    def blocks(self) -> list[Block]: ...

    def read_done(self) -> None:  # noqa: B027
        """Handle `[DONE]`, which ends only some formats."""

    def read_finish(self, reason: str | None) -> None:
        """Take the reason why the model stopped. One that is not known is a failure."""
        kind = (reason or "stop").partition(":")[0].lower()
        if kind in _FINISHES:
            self.finish = _FINISHES[kind]
        elif kind not in _FINISHED:
            raise Fault("stopped", str(reason))

    def is_complete(self) -> bool:
        return self.ended

    def take(self, chunk: bytes) -> bool:
        """Read more of the body. Return whether the reply has ended."""
        self._read_all(self.framer.feed(chunk))
        return self.ended

    def close(self) -> list[Block]:
        if not self.ended:
            self._read_all(self.framer.close())
        if not self.is_complete():
            raise Fault("cut")
        try:
            return self.blocks()
        except _WRONG_SHAPE:
            raise Fault("garbled", "its parts do not fit together") from None

    def blocks_so_far(self) -> list[Block]:
        try:
            return self.blocks()
        except (Fault, *_WRONG_SHAPE):
            return []

    def show_text(self, text: str) -> str:
        self.streamed_characters += len(text)
        self._chunks.append(TextChunk(replace_surrogates(text)))
        return text

    def show_reasoning(self, text: str) -> str:
        self.streamed_characters += len(text)
        self._chunks.append(ReasoningChunk(replace_surrogates(text)))
        return text

    def native(self, data: Json) -> Native | None:
        return Native(self.origin, json.loads(encode_json(data))) if data else None

    def _read_all(self, events: Iterator[Any]) -> None:
        event = None
        try:
            for event in events:
                if event is DONE:
                    self.read_done()
                elif isinstance(event, list) or event.get("error"):
                    raise fault_from_json(event)
                else:
                    self.read(event)
                if self.ended:
                    break
        except RecursionError:
            raise Fault("garbled", "JSON that is nested too deeply") from None
        except _WRONG_SHAPE:
            raise Fault("garbled", str(event)) from None
        finally:
            # Emitted out here, so that a subscriber's own error is not blamed on the server.
            chunks, self._chunks = self._chunks, []
            for chunk in chunks:
                self.has_emitted = True
                self._emit(chunk)


def joined(pieces: list[str]) -> str:
    """Join streamed text, mending a character whose two UTF-16 halves came apart."""
    text = "".join(pieces)
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def number(value: Any) -> int:
    """Return a count that a server reported, or 0 if it is absent or absurd."""
    return int(value) if isinstance(value, int | float) and 0 < value < 10**15 else 0


def tool_call(call_id: Any, name: Any, arguments: Any, native: Native | None = None) -> ToolCall:
    """Build a call from `arguments`, which are JSON text or already parsed."""
    text = joined([arguments]) if isinstance(arguments, str) else json.dumps(arguments)
    call_id, name = joined([str(call_id or "")]), joined([name or ""])
    try:
        # Not strict, because small models put real line breaks inside strings.
        parsed = json.loads(text.strip() or "{}", strict=False)
        if parsed is None or isinstance(parsed, dict):
            return ToolCall(call_id, name, json.loads(encode_json(parsed or {})), native=native)
    except (ValueError, RecursionError):
        pass
    return ToolCall(call_id, name, {}, malformed=text, native=native)
