"""Finding and starting Chromium so that it can reach nothing but our proxy."""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.async_api import Browser, BrowserContext, CDPSession, Error, async_playwright

from seshat_jupyter.core.keys import without_keys
from seshat_jupyter.core.text import shorten
from seshat_jupyter.policy.addresses import WebError
from seshat_jupyter.system import reaper
from seshat_jupyter.system.launch import Guard
from seshat_jupyter.tools.web.proxy import USER, GuardProxy

WIDTH, HEIGHT = 1280, 800

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge")
_PLACES = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
)
# Without this, Chromium goes straight to loopback and link-local addresses.
_NO_BYPASS = "<-loopback>"


def find_program(configured: str | None) -> str | None:
    """None leaves it to Playwright's own build."""
    if configured is None:
        return next(filter(None, map(shutil.which, (*_NAMES, *_PLACES))), None)
    if found := shutil.which(Path(configured).expanduser()):
        return found
    raise WebError(f"browser_path is {configured}, which is not a program.")


async def launch(
    configured: str | None, proxy: GuardProxy, ending: contextlib.AsyncExitStack
) -> tuple[BrowserContext, CDPSession, Path]:
    """Return a context with no cookies, the browser's own DevTools session, and its downloads."""
    program = find_program(configured)
    ending.push_async_callback(proxy.aclose)
    server = await proxy.start()
    browser, devtools, folder = await start(program, server, ending)
    context = await browser.new_context(
        viewport={"width": WIDTH, "height": HEIGHT},
        proxy={
            "server": server,
            "bypass": _NO_BYPASS,
            "username": USER,
            "password": proxy.password,
        },
    )
    return context, devtools, folder


async def start(
    program: str | None, server: str, ending: contextlib.AsyncExitStack
) -> tuple[Browser, CDPSession, Path]:
    """Start the process. Its own services get the proxy at `server` without the password."""
    staging = tempfile.TemporaryDirectory(prefix="seshat-browser-", ignore_cleanup_errors=True)
    folder = Path(ending.enter_context(staging))
    guard = ending.enter_context(contextlib.ExitStack())
    playwright = await ending.enter_async_context(async_playwright())
    try:
        browser = await playwright.chromium.launch(
            executable_path=program,
            args=_FLAGS,
            proxy={"server": server, "bypass": _NO_BYPASS},
            env={**without_keys(os.environ)},
            downloads_path=folder,
            chromium_sandbox=sys.platform == "win32" or os.geteuid() != 0,
            handle_sigint=False,  # Interrupting the kernel signals its whole process group.
            timeout=45_000,
        )
    except Error as error:
        raise WebError(_why_not(error.message)) from None
    ending.push_async_callback(browser.close)
    devtools = await browser.new_browser_cdp_session()
    for process in (await devtools.send("SystemInfo.getProcessInfo"))["processInfo"]:
        if process["type"] == "browser" and _is_ours(process["id"]):
            guard.callback(Guard(process["id"]).close)
    return browser, devtools, folder


def _is_ours(pid: int) -> bool:
    """In a Flatpak or the like, the id that Chromium reports is not its id out here."""
    with contextlib.suppress(OSError, AttributeError):
        ours = {member.pid for member in reaper.family(os.getsid(0))}
        return os.getsid(pid) == pid != os.getsid(0) and pid in ours
    return False


def _why_not(message: str) -> str:
    if "Executable doesn't exist" in message:
        return (
            "No Chromium was found. Install one, run `playwright install chromium`, "
            "or name one in the browser_path setting."
        )
    if "sandboxing failed" in message or "No usable sandbox" in message:
        return (
            "Chromium's sandbox cannot start here, and pages are not opened without it. Allow "
            "user namespaces, or install the system's sandbox helper (Debian: chromium-sandbox)."
        )
    return f"Chromium could not start: {shorten(message.splitlines()[0], 200)}"
