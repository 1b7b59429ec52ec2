"""OAuth, through the SDK. Only the person starts a sign-in; a connection uses and renews it."""

import asyncio
import concurrent.futures
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth

from seshat_jupyter.core.errors import ConfigError, SeshatError
from seshat_jupyter.core.mcp_servers import McpServer
from seshat_jupyter.core.text import shorten
from seshat_jupyter.system.event_loop import private_loop, refuse_to_block_the_loop
from seshat_jupyter.tools.mcp.tokens import Learn, TokenStore

WAIT_SECONDS = 300

Visit = Callable[[str], object]
"""Sends the person to a page. It may return the address that their browser ended at."""


def auth_for(server: McpServer, learn: Learn) -> oauth.UserAuth | None:
    """None for a program, and for an address that has credentials of its own."""
    has_header = any(name.lower() == "authorization" for name, _ in server.headers)
    if not server.url or has_header or "@" in urlsplit(server.url).netloc:
        return None
    app = oauth.OAuthApp("seshat-jupyter", store=TokenStore(learn))
    try:
        return app.auth(server.url, user_id="local")
    except ValueError:  # No token can be bound to such an address, but it may need none.
        return None


def sign_in(auth: oauth.UserAuth, challenge: Any, visit: Visit) -> None:
    """Wait on this thread until the person has signed in."""
    refuse_to_block_the_loop()
    opened: concurrent.futures.Future[str] = concurrent.futures.Future()

    async def open_url(start: str) -> None:
        opened.set_result(start)

    work = oauth.authorize_in_browser(auth, challenge, open_url=open_url, timeout=WAIT_SECONDS)
    flow = asyncio.run_coroutine_threadsafe(work, private_loop())
    either: list[concurrent.futures.Future[Any]] = [flow, opened]
    try:
        concurrent.futures.wait(either, return_when="FIRST_COMPLETED")
        if not flow.done():
            # The SDK listens on the kernel's loopback, which a browser elsewhere cannot reach.
            # So the person gets the page that it leads to, and we can bring the answer back.
            start = httpx2.URL(opened.result())
            ended_at = visit(httpx2.get(start, trust_env=False).headers["location"])
            if isinstance(ended_at, str) and not flow.done():
                _bring_back(start, ended_at)
        flow.result()
    except oauth.OAuthError as error:
        raise ConfigError(f"Signing in failed: {explain(error)}") from None
    finally:
        flow.cancel()


def _bring_back(listener: httpx2.URL, address: str) -> None:
    origin = f"http://{listener.netloc.decode()}/"
    address = address.strip()
    ours = address.startswith(origin) and address.isprintable()
    if not (ours and httpx2.get(address, trust_env=False).is_success):
        raise ConfigError(f"That is not the address that this sign-in ends at, {origin}…")


def explain(error: oauth.OAuthError) -> str:
    if isinstance(error.__cause__, SeshatError):
        return str(error.__cause__)
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return "It admits only registered programs. Give it a token in an Authorization header."
    detail = f" ({shorten(error.description, 300)})" if error.description else ""
    return f"{shorten(str(error), 500).rstrip('.')}{detail}."
