"""Things that tools start and that must end with their session, such as kernels."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class Resources:
    def __init__(self) -> None:
        self._made: dict[Callable[[], Any], Any] = {}

    def __bool__(self) -> bool:
        return bool(self._made)

    def get(self, factory: Callable[[], T]) -> T:
        """Return the session's one instance. If it has `aclose`, that is awaited at the end."""
        if factory not in self._made:
            self._made[factory] = factory()
        return self._made[factory]  # type: ignore[no-any-return]

    async def aclose(self) -> None:
        made, self._made = self._made.values(), {}
        closing = (resource.aclose() for resource in made if hasattr(resource, "aclose"))
        await asyncio.gather(*closing, return_exceptions=True)
