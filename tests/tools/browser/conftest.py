import asyncio
import contextlib
import re
import socket

import pytest
from support.isolation import missing
from support.website import Internet, Site

from seshat_jupyter.system.event_loop import private_loop
from seshat_jupyter.tools.browser import chromium
from seshat_jupyter.tools.browser.chromium import find_program, start


@pytest.fixture(scope="module")
def start_once():
    """Stands in for `start`. Each session still has its own context, proxy and DevTools session."""
    whole, started = contextlib.AsyncExitStack(), []

    async def shared(program, server, ending):
        if not started:
            started.extend(await start(program, f"http://127.0.0.1:{shut.getsockname()[1]}", whole))
        browser, _, folder = started
        devtools = await browser.new_browser_cdp_session()
        ending.push_async_callback(devtools.detach)

        @ending.push_async_callback
        async def close_pages():
            for context in browser.contexts:
                await context.close()

        return browser, devtools, folder

    with socket.socket() as shut:  # Chromium's own services get a proxy that never listens.
        shut.bind(("127.0.0.1", 0))
        yield shared
        asyncio.run_coroutine_threadsafe(whole.aclose(), private_loop()).result(60)


@pytest.fixture
def shared_chromium(start_once, monkeypatch):
    """For tests that are not about how Chromium starts, ends, or behaves by itself."""
    monkeypatch.setattr(chromium, "start", start_once)


@pytest.fixture
def site():
    with contextlib.closing(Site()) as started:
        yield started


@pytest.fixture(autouse=True)
def internet(monkeypatch, site):
    if not find_program(None):
        missing("Chromium on the PATH")
    return Internet(monkeypatch, site)


class Driver:
    """Calls the tools as a model would, with the ids of the last outline that it was shown."""

    def __init__(self, session):
        self.session, self.outline = session, ""

    def __call__(self, verb, **arguments):
        self.result = self.session.call_tool(f"browser_{verb}", arguments)
        if re.search(r"revision \d+\.", self.result.text):
            self.outline = self.result.text
        return self.result.text

    def find(self, name):
        element = re.search(rf'"{name}".*?\[ref=(\w+)\]', self.outline)
        assert element, self.outline
        return {
            "element_id": element[1],
            "revision": int(re.search(r"revision (\d+)", self.outline)[1]),
        }

    def click(self, name, **more):
        return self("click", **self.find(name), **more)

    def type(self, name, text, **more):
        return self("type", **self.find(name), text=text, **more)


@pytest.fixture
def open_browser(open_session):
    return lambda **settings: Driver(open_session(**settings))
