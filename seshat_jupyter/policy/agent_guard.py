"""Stops the agent's own code from loosening policy through our magics and API.

This keeps a model from taking a short cut. It is no sandbox: Python can reach past it.
"""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar

from seshat_jupyter.core.errors import ConfigError

# Not a global: a host may run other sessions on other threads meanwhile.
_running = ContextVar("agent_code", default=False)


def require_person(action: str) -> None:
    if _running.get():
        raise ConfigError(f"The agent's code cannot {action}. Only the user can.")


@contextlib.contextmanager
def agent_code() -> Iterator[None]:
    """Mark code as the agent's, and take back what it does to our environment variables."""
    before = _ours()
    marker = _running.set(True)
    try:
        yield
    finally:
        _running.reset(marker)
        if (after := _ours()) != before:
            for name in after:
                del os.environ[name]
            os.environ.update(before)


@contextlib.contextmanager
def as_person() -> Iterator[None]:
    """Mark a click as the person's, although it is served while the agent's code is paused."""
    marker = _running.set(False)
    try:
        yield
    finally:
        _running.reset(marker)


def _ours() -> dict[str, str]:
    return {name: os.environ[name] for name in os.environ if name.startswith("SESHAT_")}
