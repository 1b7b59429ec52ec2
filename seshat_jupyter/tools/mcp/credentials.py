"""Finds the secrets in a server's configuration."""

import shlex
from urllib.parse import parse_qsl

from seshat_jupyter.core.mcp_servers import McpServer
from seshat_jupyter.policy.redaction import Redactor, is_secret_name
from seshat_jupyter.policy.redaction.names import looks_random
from seshat_jupyter.runtime.state.models import without_credentials

_CARRIERS = ("authorization", "cookie")


def shown_address(server: McpServer) -> str:
    """Its command or URL as written, fit to be saved in a notebook."""
    learn_secrets(server, redactor := Redactor())
    address = without_credentials(server.url) or shlex.join([server.command, *server.args])
    return redactor.redact(address)


def learn_secrets(server: McpServer, redactor: Redactor) -> None:
    address, _, query = server.url.partition("?")
    pairs = [*server.env, *parse_qsl(query)]
    pairs += [("url", part) for part in (address, *address.split("/")[3:])]
    for before, word in zip(("", *server.args), server.args, strict=False):
        name, equals, value = word.partition("=")
        name, value = (name, value) if equals and "://" not in name else (before, word)
        if is_secret_name(name.lstrip("-")) or "://" in value:
            pairs.append((name.lstrip("-") or "argument", value))
    for name, value in server.headers:
        token = value.rpartition(" ")[2]  # Without its scheme, such as Bearer.
        pairs.append((name, token))
        if "${" not in value and (is_secret_name(name) or name.lower().endswith(_CARRIERS)):
            redactor.learn(name, token)
    for name, value in pairs:
        redactor.learn_environment({name: value})
        if looks_random(value) and "/" not in value:
            redactor.learn(name, value)
