"""Resumable, verified downloads from a Hugging Face hub.

huggingface_hub is not used: it starts over after a kill, and a task cannot cancel it.
"""

import asyncio
import hashlib
import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import httpx

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.providers.local import shared_cache
from seshat_jupyter.system.certificates import trusted_certificates

RETRY_DELAYS = (1.0, 3.0, 8.0)
_MAX_REDIRECTS = 10
_HASH_BLOCK = 8 << 20

T = TypeVar("T")
OnBytes = Callable[[int], None]


class RefusedError(ModelError):
    """The hub does not give out this file, and asking again will not change that."""


class _TransientError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class RemoteFile:
    """`checksum` is a SHA-256, a git blob's SHA-1, or empty where a mirror gives neither."""

    name: str
    url: str
    size: int
    checksum: str

    def partial(self, folder: Path) -> Path:
        # Named after the content, so the start of one revision never gets the end of another.
        return folder / f"{self.name}.{self.checksum[:16] or self.size}.part"


def endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def shown_endpoint() -> str:
    """The hub's address without its scheme or a mirror's password."""
    return re.sub(r"^(\w+://)?([^/]*@)?", "", endpoint())


def connect() -> httpx.AsyncClient:
    if not endpoint().startswith(("http://", "https://")):
        raise ModelError("HF_ENDPOINT must start with http:// or https://.")
    headers = {"Accept-Encoding": "identity"}
    if token := shared_cache.token():
        if not re.fullmatch("[!-~]+", token):
            raise ModelError("HF_TOKEN holds a space or a character that is not ASCII. Correct it.")
        headers["Authorization"] = f"Bearer {token}"  # httpx drops it on a redirect to storage.
    try:
        return httpx.AsyncClient(
            timeout=httpx.Timeout(60, connect=15), headers=headers, verify=trusted_certificates()
        )
    except OSError as error:
        raise ModelError(
            f"The certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be read: {error}"
        ) from None
    except (ValueError, ImportError, httpx.InvalidURL) as error:
        names = [name for name in os.environ if name.upper().endswith("_PROXY")]
        raise ModelError(
            f"The model cannot be downloaded through the proxy in {', '.join(sorted(names))}. "
            "Use an http:// proxy, or socks5:// after: pip install 'httpx[socks]'"
        ) from error


def size_on_disk(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


async def look_up(client: httpx.AsyncClient, repository: str, name: str) -> RemoteFile:
    url = f"{endpoint()}/{repository}/resolve/main/{name}"

    async def attempt() -> RemoteFile:
        response = await client.head(url)
        # For a large file the hub's redirect has the facts: the ETag of its storage is no SHA-256.
        for _ in range(_MAX_REDIRECTS):
            if "x-linked-size" in response.headers or response.next_request is None:
                break
            response = await client.send(response.next_request)
        headers = response.headers
        if not (response.is_redirect and "x-linked-size" in headers):
            _check_status(response)
        size = headers.get("x-linked-size") or headers.get("content-length", "")
        if not size.isdecimal() or "text/html" in headers.get("content-type", ""):
            raise ModelError(
                f"{shown_endpoint()} did not answer with the file {name}. "
                "Check HF_ENDPOINT, and whether this network needs you to sign in."
            )
        tag = headers.get("x-linked-etag") or headers.get("etag", "")
        checksum = re.fullmatch(r'(?:W/)?"?([0-9a-f]{64}|[0-9a-f]{40})"?', tag)
        return RemoteFile(name, url, int(size), checksum[1] if checksum else "")

    return await _with_retries(attempt, name, lambda: 0)


async def download(
    client: httpx.AsyncClient, file: RemoteFile, target: Path, on_bytes: OnBytes
) -> None:
    """Complete `target`, keeping what it already holds."""

    async def attempt() -> None:
        have = size_on_disk(target)
        if have >= file.size:
            return
        headers = {"Range": f"bytes={have}-"} if have else {}
        async with client.stream("GET", file.url, headers=headers, follow_redirects=True) as reply:
            _check_status(reply)
            if reply.status_code != httpx.codes.PARTIAL_CONTENT:
                have = 0
            with target.open("ab" if have else "wb") as output:
                async for chunk in reply.aiter_bytes():
                    have += output.write(chunk)
                    if have > file.size:
                        return  # verify() rejects it
                    on_bytes(have)
        if have < file.size:
            raise _TransientError("the connection closed early")

    await _with_retries(attempt, file.name, lambda: size_on_disk(target))


async def verify(file: RemoteFile, target: Path, on_bytes: OnBytes) -> None:
    """Raise, and delete `target`, unless it is the file that the hub described."""
    intact = size_on_disk(target) == file.size
    if intact and file.checksum:
        digest = (
            hashlib.sha256()
            if len(file.checksum) == 64
            else hashlib.sha1(b"blob %d\0" % file.size, usedforsecurity=False)
        )
        with target.open("rb") as source:
            while block := source.read(_HASH_BLOCK):
                await asyncio.to_thread(digest.update, block)
                on_bytes(source.tell())
        intact = digest.hexdigest() == file.checksum
    if not intact:
        await asyncio.to_thread(target.unlink)
        raise ModelError(
            f"{file.name} arrived damaged: its size or checksum is not what {shown_endpoint()} "
            "gave. It was deleted. Try again to download it afresh."
        )


def _check_status(response: httpx.Response) -> None:
    status = response.status_code
    if status in (408, 429) or response.is_server_error:
        raise _TransientError(f"HTTP {status}")
    if status == 401 and response.request.headers.get("authorization", "").startswith("Bearer"):
        # Not a refusal of this model, so no weaker one is fetched in its place.
        raise ModelError(
            f"{shown_endpoint()} rejected the token in HF_TOKEN, or from `hf auth login`. "
            "Renew it, or set HF_HUB_DISABLE_IMPLICIT_TOKEN=1 to download without one."
        )
    if not response.is_success:
        raise RefusedError(f"{shown_endpoint()} answered HTTP {status}")


async def _with_retries(
    attempt: Callable[[], Awaitable[T]], name: str, progress: Callable[[], int]
) -> T:
    """Retry until several attempts in a row have got no further."""
    failures, furthest = 0, progress()
    while True:
        try:
            return await attempt()
        except (httpx.RequestError, httpx.InvalidURL, _TransientError) as error:
            if progress() > furthest:
                failures, furthest = 0, progress()
            if failures == len(RETRY_DELAYS):
                raise ModelError(
                    f"Could not download {name} from {shown_endpoint()}: "
                    f"{str(error).rstrip('.') or type(error).__name__}. Check the connection "
                    "and try again: the download continues where it stopped."
                ) from error
            await asyncio.sleep(RETRY_DELAYS[failures])
            failures += 1
