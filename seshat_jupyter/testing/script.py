"""The steps that a script is made of, and the record of a request."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

Finish = Literal["end_turn", "tool_use", "max_tokens", "refusal", "pause"]


@dataclass(frozen=True)
class RecordedRequest:
    """A request as the server got it. Header names are in lower case."""

    path: str
    headers: dict[str, str] = field(repr=False)
    raw: bytes = field(repr=False)

    @cached_property
    def body(self) -> Any:
        return json.loads(self.raw)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    id: str = ""


@dataclass(frozen=True)
class Reply:
    parts: tuple[str | Call, ...]
    finish: Finish
    usage: tuple[int, int] | None
    chunk_delay: float
    cut: bool | int
    reasoning: str | None


@dataclass(frozen=True)
class Error:
    status: int
    message: str
    headers: Mapping[str, str]


@dataclass(frozen=True)
class RawResponse:
    chunks: tuple[bytes, ...]
    status: int
    headers: Mapping[str, str]


Answer = str | Call | Reply | Error | RawResponse


@dataclass(frozen=True)
class WhenSentBack:
    step: Answer | Callable[[RecordedRequest], Answer]

    def __call__(self, request: RecordedRequest) -> Answer:
        return self.step(request) if callable(self.step) else self.step


Step = Answer | Callable[[RecordedRequest], Answer]


def when_sent_back(step: Step) -> Step:
    """The reply to being sent back for a number with no source, in place of the same answer."""
    return WhenSentBack(step)


def call(name: str, /, **arguments: Any) -> Call:
    """A call of the tool `name`: a whole reply, or one part of a `reply`."""
    return Call(name, json.dumps(arguments))


def raw_call(name: str, arguments: str) -> Call:
    """A call whose arguments are sent exactly as given, valid JSON or not."""
    return Call(name, arguments)


def reply(
    *parts: str | Call,
    finish: Finish | None = None,
    usage: tuple[int, int] | None = None,
    chunk_delay: float = 0.0,
    cut: bool | int = False,
    reasoning: str | None = None,
) -> Reply:
    """A reply made of text and calls. Text is streamed a word at a time.

    Args:
        finish: Why it ends. By default `tool_use` if it has a call, else `end_turn`.
        usage: Input and output tokens. By default, one for every four characters.
        chunk_delay: Seconds to wait before each event of the stream.
        cut: Drop the connection after this many events, or if True, after the last part.
        reasoning: Thinking that comes first, signed where the wire format signs it.
    """
    for part in parts:
        if not isinstance(part, str | Call):
            raise TypeError(f"A reply is made of text and calls, not of {part!r}.")
    if finish is None:
        finish = "tool_use" if any(isinstance(part, Call) for part in parts) else "end_turn"
    if finish not in get_args(Finish):
        raise ValueError(f"finish is one of {', '.join(get_args(Finish))}, not {finish!r}.")
    return Reply(parts, finish, usage, chunk_delay, cut, reasoning)


def error(status: int, message: str, headers: Mapping[str, str] | None = None) -> Error:
    """An HTTP error. Unless `headers` are given, it tells a client that retries not to wait."""
    return Error(status, message, {"retry-after-ms": "1"} if headers is None else headers)


def raw_response(
    *chunks: bytes | str, status: int = 200, headers: Mapping[str, str] | None = None
) -> RawResponse:
    """A response whose body is exactly `chunks`. By default its type is `text/event-stream`."""
    body = tuple(chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks)
    named = {name.lower(): value for name, value in (headers or {}).items()}
    return RawResponse(body, status, {"content-type": "text/event-stream"} | named)
