"""What every source of expiring credentials does."""

import asyncio
from abc import ABC, abstractmethod

from seshat_jupyter.providers.endpoint import Endpoint


class Credentials(ABC):
    """A failure comes out as a `Fault` of the kind `sign_in`.

    Attributes:
        renewals: How often they were given up, so that requests in parallel renew them once.
        project: The cloud project that they name, if any.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.renewals = 0
        self.project: str | None = None
        self._lock = asyncio.Lock()

    @abstractmethod
    async def fetch(self) -> str:
        """Return the secret, which is fetched anew only once it has expired."""

    @abstractmethod
    def forget(self) -> None: ...

    async def current(self) -> str:
        async with self._lock:
            secret = await self.fetch()
        self.endpoint.fetched.add(secret)
        return secret

    async def authorize(self, method: str, url: str, headers: dict[str, str], body: bytes) -> None:
        """Add the credentials to `headers`."""
        key = await self.current()
        if headers.get("x-api-key") == "":  # Left blank for a server that wants the key there.
            headers["x-api-key"] = key
        elif "authorization" not in dict(self.endpoint.headers):
            headers["authorization"] = f"Bearer {key}"

    def expire(self, renewals: int) -> None:
        """Give up what a server refused, unless that was done since `renewals` was read."""
        if renewals == self.renewals:
            self.renewals += 1
            self.forget()
