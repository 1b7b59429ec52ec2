"""Choosing the options of a select."""

from playwright.async_api import Locator

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.text import listed, shorten
from seshat_jupyter.policy.addresses import WebError
from seshat_jupyter.tools.web.untrusted import untrusted

_OPTIONS = "select => [select.multiple, [...select.options].map(one => [one.label, one.value])]"


async def choose(select: Locator, asked: str | list[str]) -> None:
    """Select exactly these, by label or value. One text may name several, between commas."""
    multiple, options = await select.evaluate(_OPTIONS)
    known = {
        str(option[side]).strip(): at
        for side in (1, 0)  # A label counts for more than another option's value.
        for at, option in reversed(list(enumerate(options)))
    }
    names = [asked] if isinstance(asked, str) else asked
    if multiple and isinstance(asked, str) and asked.strip() not in known:
        names = [name for name in asked.split(",") if name.strip()]
    if len(names) != 1 and not multiple:
        raise WebError("This select takes exactly one option.")
    if any(name.strip() not in known for name in names):
        said = "The select has no such option, so nothing changed."
        labels = listed([repr(shorten(str(label), 60)) for label, _ in options], 40)
        raise PlainError(f"{said} It has:\n{untrusted(labels)}", said)
    await select.select_option(index=[known[name.strip()] for name in names], timeout=2_000)
