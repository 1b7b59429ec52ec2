"""Keeps the SDK's OAuth records in a private file that all of a user's kernels share."""

import asyncio
import json
import time
from collections.abc import Callable
from typing import Any

from seshat_jupyter.store.records import changing_records, read_records

_FILE = "mcp-tokens"
_SECRETS = ("access_token", "refresh_token", "id_token", "client_secret")

Learn = Callable[[str, str], None]


class TokenStore:
    """The SDK's `OAuthStore`. `learn` is told each secret that passes, by name."""

    def __init__(self, learn: Learn) -> None:
        self._learn = learn

    async def get(self, key: object, /) -> str | None:
        records = await asyncio.to_thread(read_records, _FILE)
        self._tell(value := _current(records.get(str(key))))
        return value

    async def compare_and_set(
        self, key: object, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        def change() -> bool:
            with changing_records(_FILE) as records:
                if _current(records.get(str(key))) != expected:
                    return False
                expires = None if ttl is None else time.time() + ttl
                records[str(key)] = {"value": value, "expires": expires}
                for name in [name for name in records if _current(records[name]) is None]:
                    del records[name]
                return True

        self._tell(value)
        return await asyncio.to_thread(change)

    def _tell(self, value: str | None) -> None:
        def look(found: dict[str, Any]) -> None:
            for name in _SECRETS:
                if isinstance(found.get(name), str):
                    self._learn(name, found[name])

        json.loads(value or "null", object_hook=look)


def _current(record: dict[str, Any] | None) -> str | None:
    if record is None or (record["expires"] is not None and record["expires"] <= time.time()):
        return None
    value: str | None = record["value"]
    return value
