"""The contract between the loop and a model provider."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from seshat_jupyter.core.events import Emit
from seshat_jupyter.core.messages import Message, ToolSchema, Usage

Confirm = Callable[[str], Awaitable[bool]]
"""Asks the person a yes or no question. With nobody there, the answer is no."""

Finish = Literal["end_turn", "tool_use", "max_tokens", "refusal", "pause"]


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def cost(self, usage: Usage) -> float:
        fresh = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
        return (
            fresh * self.input
            + usage.cache_read_tokens * self.cache_read
            + usage.cache_write_tokens * self.cache_write
            + usage.output_tokens * self.output
        ) / 1e6


class ModelInfo(NamedTuple):
    """What the loop needs to know about a model.

    Attributes:
        label: `provider:name`, as shown to the person.
        price: None when unknown, and all zeros for a model on this computer.
        small: The model gets a short prompt, few tools, and help with its slips.
        calls_tools: False when the model writes code fences in place of tool calls.
        provisional: The price and the window are still being looked up. `prepare` has them.
    """

    label: str
    context_window: int
    max_output_tokens: int
    price: Price | None = None
    sees_images: bool = True
    small: bool = False
    calls_tools: bool = True
    provisional: bool = False


async def _unchanged(request: "Request") -> "Request":
    return request


class Request(NamedTuple):
    """One request. `tools` is the starting set; later ones are `ToolsAdded` blocks.

    Attributes:
        on_send: Is handed the exact bytes of each attempt.
        on_lost: Is handed what an attempt that gave no reply may be billed for.
        before_retry: Returns the request to send next, or raises to stop the attempts.
        counted_tokens: The prompt's size, where that rests on a count of the provider's.
        thinks: False asks the model to answer at once, where its API has a way to say so.
    """

    system: str
    messages: Sequence[Message]
    tools: tuple[ToolSchema, ...] = ()
    max_output_tokens: int | None = None
    cache_key: str | None = None
    on_send: Callable[[bytes], None] = lambda body: None
    on_lost: Callable[[Usage], None] = lambda usage: None
    before_retry: Callable[["Request"], Awaitable["Request"]] = _unchanged
    counted_tokens: int = 0
    thinks: bool = True


class Reply(NamedTuple):
    """A complete reply. `pause` asks to be sent again as it is."""

    message: Message
    finish: Finish
    usage: Usage


class Provider(Protocol):
    """One model at one endpoint. Creating it does no I/O; its methods run on the private loop."""

    async def prepare(self, emit: Emit, confirm: Confirm) -> ModelInfo:
        """Get ready to answer. Called before every turn, so it is cheap after the first."""

    async def complete(self, request: Request, emit: Emit) -> Reply:
        """Stream a reply as events and return it whole, or raise `ModelError`."""

    async def aclose(self) -> None: ...
