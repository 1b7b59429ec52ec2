"""Preparation that may not start before its call is approved, such as a download."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple


class Postponed(NamedTuple):
    """`finish` takes the tool's context. It runs in the session, not in a subagent's kernel."""

    finish: Callable[[Any], Awaitable[object]]


async def finished(prepared: Any, context: object) -> Any:
    return await prepared.finish(context) if isinstance(prepared, Postponed) else prepared
