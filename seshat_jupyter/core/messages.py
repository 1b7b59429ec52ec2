"""The conversation, in a form that belongs to no provider. Nothing here changes once made."""

import os
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


@dataclass(frozen=True, slots=True)
class Native:
    """Wire data that only its `origin` (`provider:model`) understands and must get back as is."""

    origin: str
    data: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Text:
    """`examples` has lines of cell values. Only the embedded model gets them; no log keeps them."""

    text: str
    native: Native | None = None
    lists_variables: bool = False
    examples: str = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Image:
    """A PNG, JPEG, GIF or WebP image. `data` is base64 with no line breaks."""

    media_type: str
    data: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Reasoning:
    """Thinking, or any other provider block to replay. `text` is what a person may be shown."""

    text: str
    native: Native | None = None


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that a model asked for.

    Arguments that were no JSON object are kept in `malformed`, and `arguments` is then empty:
    servers fail when broken JSON comes back in the history.
    """

    id: str
    name: str
    arguments: dict[str, Any]
    malformed: str | None = None
    native: Native | None = None


def as_written(call: ToolCall) -> dict[str, Any]:
    """The arguments as the model wrote them, where its code was rewritten before it ran."""
    return call.native.data if call.native and call.native.origin == AS_WRITTEN else call.arguments


def new_call_id() -> str:
    return f"call_{os.urandom(8).hex()}"


# Sets the prompt apart from what precedes it, for a small model.
QUESTION_LABEL = "Question: "
# The origin of a `Native` that keeps a call's code as the model wrote it, where other code ran.
AS_WRITTEN = "seshat:as-written"

ReasonKind = Literal["failed", "repeated", "declined", "denied_before", "only_charts"]


@dataclass(frozen=True, slots=True)
class Reason:
    """What a result amounts to, for code that must not depend on its wording.

    Attributes:
        variable: Holds the data that the failed code tried to load or make up.
    """

    kind: ReasonKind
    variable: str = ""


@dataclass(frozen=True, slots=True)
class CallResult:
    """What the model is told about one call."""

    call_id: str
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    reason: Reason | None = None


class ToolSchema(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ToolsAdded:
    """Tools that the model may call from this point of the conversation on."""

    tools: tuple[ToolSchema, ...]


Block = Text | Image | Reasoning | ToolCall | CallResult | ToolsAdded


@dataclass(frozen=True, eq=False)
class Message:
    """One message. It hashes by identity, so a provider can cache its encoding weakly.

    The results of an assistant's calls come first in the next user message.
    """

    role: Literal["user", "assistant"]
    blocks: tuple[Block, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(b.text for b in self.blocks if isinstance(b, Text) and b.text)

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens and their cost.

    `input_tokens` is the whole prompt, and both cache counts are parts of it. `cost` is in US
    dollars, or None when a price is unknown.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = 0.0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )
