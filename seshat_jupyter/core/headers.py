"""The `headers` setting: what is added to each request to the model."""

import re
from collections.abc import Iterator, Mapping

from seshat_jupyter.core.errors import ConfigError

Headers = tuple[tuple[str, str], ...]

_OF_THE_CONNECTION = ("host", "content-length", "transfer-encoding", "connection")


def parse_headers(value: object) -> Headers:
    """Accept a table, or lines of `Name: value`. No error shows a value, which may be a key."""
    if isinstance(value, str):
        value = dict(line.partition(":")[::2] for line in value.splitlines() if line.strip())
    if not isinstance(value, Mapping):
        raise ConfigError('It must be a table such as {X-Team = "data"}.')
    headers = {}
    for written, content in value.items():
        name = str(written).strip().lower()
        if not re.fullmatch(r"[a-z0-9!#$%&'*+.^_`|~-]+", name) or content == "":
            raise ConfigError("Each header needs a name and a value, as in `X-Team: data`.")
        if name in _OF_THE_CONNECTION:
            raise ConfigError(f"The header {name} cannot be set.")
        if not isinstance(content, str) or not re.fullmatch("[ -~]+", content.strip()):
            raise ConfigError(f"The value of {name} must be one line of ASCII text.")
        headers[name] = content.strip()
    return tuple(headers.items())


def header_secrets(headers: Headers) -> Iterator[str]:
    """Yield each value, and also what follows a scheme such as `Bearer`."""
    for _, value in headers:
        yield value
        if found := re.fullmatch(r"\w+ +(\S+)", value):
            yield found[1]
