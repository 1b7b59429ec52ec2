"""Collects what running code prints, in bounded memory."""

import contextlib
import contextvars
import re
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from seshat_jupyter.core.text import replace_surrogates, strip_ansi
from seshat_jupyter.policy.redaction.pieces import Pieces
from seshat_jupyter.system.bounded_text import BoundedText

SHOWN_CHARACTERS = 200_000

_captured = contextvars.ContextVar("captured", default=True)
_OVERWRITTEN = re.compile(r"(?m)^[^\n]*\r(?=[^\n])")


def uncaptured() -> contextvars.Context:
    """Return this context, in which output is not a step's. A pause shows its card there."""
    context = contextvars.copy_context()
    context.run(_captured.set, False)
    return context


def is_captured() -> bool:
    return _captured.get()


def as_seen(output: str) -> str:
    """Reduce terminal output to what a reader ends up seeing: no colours, no redrawn lines."""
    return _OVERWRITTEN.sub("", strip_ansi(replace_surrogates(output)).replace("\r\n", "\n"))


@contextlib.contextmanager
def capture_streams(
    collect: Callable[[str, bool], object], redact: Callable[[str], str], *, echo: bool
) -> Iterator[None]:
    """Hand `collect` each write, and whether it went to stdout. `echo` prints a bounded part."""
    with contextlib.ExitStack() as stack:
        for stream in {id(s): s for s in (sys.stdout, sys.stderr) if s is not None}.values():
            stack.enter_context(_tap(stream, collect, redact, echo))
        yield


@contextlib.contextmanager
def _tap(
    stream: Any, collect: Callable[[str, bool], object], redact: Callable[[str], str], echo: bool
) -> Iterator[None]:
    # The stream object stays in place, so loggers that hold it are captured, and loggers made
    # meanwhile keep working afterwards.
    original, own_write = stream.write, "write" in vars(stream)
    shown, thread = BoundedText(SHOWN_CHARACTERS, 2_000), threading.get_ident()
    active, is_stdout, pieces = True, stream is sys.stdout, Pieces(redact)

    def write(text: str) -> int:
        # A host's other threads keep their output to themselves.
        ours = echo or threading.get_ident() == thread
        if not (active and ours and isinstance(text, str) and _captured.get()):
            return original(text)  # type: ignore[no-any-return]
        collect(text, is_stdout)
        if echo and (ready := pieces.add(shown.add(text))):
            original(replace_surrogates(ready))
        return len(text)

    stream.write = write
    try:
        yield
    finally:
        active = False
        if stream.write is write:
            if own_write:
                stream.write = original
            else:
                del stream.write
        if ending := pieces.add(shown.ending(), last=True):
            original(replace_surrogates(ending))
