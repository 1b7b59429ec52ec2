"""The secrets that settings hold: keys, and the tokens and passwords inside URLs."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from seshat_jupyter.core.headers import header_secrets
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.policy.redaction.names import is_secret_name, looks_random


def secrets_in(settings: Settings) -> Iterator[tuple[str, str]]:
    for name in ("api_key", "api_key_command", "completion_api_key", "media_api_key"):
        if key := getattr(settings, name):
            yield name.upper(), key
    yield from (("headers", secret) for secret in header_secrets(settings.headers or ()))
    for _, url in settings.notify:
        yield from (("notify", secret) for secret in (url, unquote(url), *_inside(url)))
    yield from (("web_proxy", secret) for secret in _inside(settings.web_proxy or ""))


def _inside(url: str) -> list[str]:
    address, _, query = url.partition("?")
    pairs = (pair.partition("=") for pair in query.split("&"))
    found = [value for name, _, value in pairs if name == "pass" or is_secret_name(name)]
    found += [part for part in re.split("[/:@]", address) if looks_random(part)]
    found += re.findall(r"^\w+://[^:/]*:(.+)@", address)
    return [*found, *map(unquote, found)]
