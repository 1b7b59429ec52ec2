"""The conversation as request bytes. Each message is encoded once."""

import json
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from seshat_jupyter.core.messages import (
    Block,
    CallResult,
    Image,
    Message,
    Reasoning,
    Text,
    ToolCall,
    ToolsAdded,
    ToolSchema,
)
from seshat_jupyter.core.text import replace_surrogates

Json = dict[str, Any]
EncodeTurn = Callable[[str, Sequence[Block]], list[Json]]

_UNSEEN = "[An image was left out, because this model cannot see images.]"
_dump = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def encode_json(value: Any) -> bytes:
    """Return JSON that any server accepts: no lone surrogates, and NaN as a string."""
    try:
        text = _dump(value)
    except ValueError:
        text = _dump(json.loads(json.dumps(value), parse_constant=str))
    try:
        return text.encode()
    except UnicodeEncodeError:
        return replace_surrogates(text).encode()


@dataclass(slots=True)
class _Turn:
    """One message, or adjacent ones with one role. `longer` is it joined with the next."""

    blocks: tuple[Block, ...]
    data: bytes
    tools: tuple[ToolSchema, ...]
    images: int
    image_bytes: int
    longer: "tuple[weakref.ref[Message], _Turn] | None" = None


class _Sent(NamedTuple):
    """A conversation's last request. Its first message is the weak key, and so is left out."""

    later: tuple[Message, ...]
    parts: list[bytes]
    special: list[_Turn]  # Those with tools or images.
    last: _Turn | None
    role: str


class Encoded(NamedTuple):
    """`parts` are JSON values, to be joined with commas."""

    parts: list[bytes]
    added_tools: list[ToolSchema]
    images: int
    image_bytes: int


class History:
    """Gives a wire format only what it can send.

    Other models' private data is gone, so are empty messages, and roles alternate.
    """

    def __init__(self, origin: str, encode_turn: EncodeTurn) -> None:
        self.call_ids: set[str] = set()
        self._origin = origin
        self._encode_turn = encode_turn
        self._sees_images = True
        self._turns: weakref.WeakKeyDictionary[Message, _Turn] = weakref.WeakKeyDictionary()
        self._sent: weakref.WeakKeyDictionary[Message, _Sent] = weakref.WeakKeyDictionary()
        self._disowned: weakref.WeakSet[Message] = weakref.WeakSet()

    def encode(self, messages: Sequence[Message]) -> Encoded:
        parts: list[bytes] = []
        special: list[_Turn] = []
        last, role, start, later = None, "", 0, tuple(messages[1:])
        sent = self._sent.get(messages[0]) if messages else None
        # Most requests only add to the one before.
        if sent and later[: len(sent.later)] == sent.later:
            parts, special = sent.parts.copy(), sent.special.copy()
            last, role, start = sent.last, sent.role, 1 + len(sent.later)
        for message in messages[start:]:
            turn = self._turns.get(message)
            if turn is None:
                turn = self._turn(message.role, tuple(self._sendable(message)))
                self._turns[message] = turn
            if not turn.data and not turn.tools:
                continue
            if last and message.role == role:
                turn = self._joined(last, message, turn)
                if last.data:
                    parts.pop()
                if last.tools or last.images:
                    special.pop()
            last, role = turn, message.role
            if turn.data:
                parts.append(turn.data)
            if turn.tools or turn.images:
                special.append(turn)
        if messages:
            self._sent[messages[0]] = _Sent(later, parts, special, last, role)
        return Encoded(
            parts,
            [tool for turn in special for tool in turn.tools],
            sum(turn.images for turn in special),
            sum(turn.image_bytes for turn in special),
        )

    def reset(self) -> None:
        """Encode every message again, because the wire format has changed its ways."""
        self._turns.clear()
        self._sent.clear()

    def show_images(self, sees_images: bool) -> None:
        if sees_images != self._sees_images:
            self._sees_images = sees_images
            self.reset()

    def disown_reasoning(self, messages: Sequence[Message]) -> bool:
        """Never replay these messages' reasoning again. Return whether they had any.

        Later reasoning is signed over the history without it, and so stays valid.
        """
        signed = [
            message
            for message in messages
            if message not in self._disowned and any(map(self._is_own, message.blocks))
        ]
        self._disowned.update(signed)
        if signed:
            self.reset()
        return bool(signed)

    def _is_own(self, block: Block) -> bool:
        native = block.native if isinstance(block, Text | Reasoning | ToolCall) else None
        return native is not None and native.origin == self._origin

    def _sendable(self, message: Message) -> Iterator[Block]:
        replay = message not in self._disowned
        for block in message.blocks:
            if isinstance(block, ToolCall):
                self.call_ids.add(block.id)
            if isinstance(block, Text) and not block.text.strip():
                continue
            if replay and self._is_own(block):
                yield block
            elif isinstance(block, Text | ToolCall):
                yield replace(block, native=None) if block.native else block
            elif isinstance(block, Image) and not self._sees_images:
                yield Text(_UNSEEN)
            elif isinstance(block, CallResult) and block.images and not self._sees_images:
                yield replace(block, text=f"{block.text}\n{_UNSEEN}", images=())
            elif not isinstance(block, Reasoning):
                yield block

    def _turn(self, role: str, blocks: tuple[Block, ...]) -> _Turn:
        tools = [t for block in blocks if isinstance(block, ToolsAdded) for t in block.tools]
        images = [block for block in blocks if isinstance(block, Image)]
        images += [i for block in blocks if isinstance(block, CallResult) for i in block.images]
        data = encode_json(self._encode_turn(role, blocks))[1:-1]
        return _Turn(blocks, data, tuple(tools), len(images), sum(len(i.data) for i in images))

    def _joined(self, earlier: _Turn, message: Message, later: _Turn) -> _Turn:
        if earlier.longer is None or earlier.longer[0]() is not message:
            joined = self._turn(message.role, earlier.blocks + later.blocks)
            earlier.longer = weakref.ref(message), joined
        return earlier.longer[1]
