"""Where requests go and with which key, from arguments and the provider's own variables."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, quote, unquote, urlsplit

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.headers import Headers, header_secrets
from seshat_jupyter.providers import clouds
from seshat_jupyter.providers.catalog import PRESETS, Preset, first_set

# The path that a bare host needs, where it is not /v1.
_API_ROOTS = {
    "azure": "/openai/v1",
    "gemini": "/v1beta/openai",
    "openrouter": "/api/v1",
    "bedrock": "",
}
_KEY_HEADERS = ("authorization", "api-key", "x-api-key")
_PROJECT_VARIABLES = ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")


@dataclass(frozen=True, slots=True)
class Proxy:
    source: str
    url: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One model at one address.

    Attributes:
        key_variable: Where the key is from, if known.
        cloud: The provider whose cloud's library signs in, when there is no key.
        identity: The variables that this library reads.
        fetched: Every secret that the command or the library has given so far.
    """

    provider: str
    name: str
    url: SplitResult = field(repr=False)
    key: str | None = field(repr=False)
    key_variable: str | None
    proxy: Proxy | None
    headers: Headers = field(default=(), repr=False)
    key_command: str | None = field(default=None, repr=False)
    region: str | None = None
    project: str | None = None
    cloud: str | None = None
    identity: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    fetched: set[str] = field(default_factory=set, repr=False, compare=False)

    @property
    def preset(self) -> Preset:
        return PRESETS[self.provider]

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def address(self) -> str:
        """The base URL without the password or query that it may hold."""
        return f"{self.url.scheme}://{self.url.netloc.rpartition('@')[2]}{self.url.path}"

    @property
    def is_local(self) -> bool:
        return _is_loopback(self.url.hostname or "")

    def url_of(self, path: str) -> str:
        return self.address + path + (f"?{self.url.query}" if self.url.query else "")

    def redact(self, text: str) -> str:
        """Hide keys, the values of headers, and any password of the address or proxy."""
        proxy_password = urlsplit(self.proxy.url).password if self.proxy else None
        secrets = [self.key, self.url.password, proxy_password, self.key_command, *self.fetched]
        secrets += header_secrets(self.headers)
        for secret in sorted(filter(None, secrets), key=lambda secret: -len(secret)):
            for form in {secret, quote(secret, safe=""), unquote(secret)}:
                # A placeholder key such as "x" must not riddle every word that contains it.
                edge = "" if len(form) >= 8 else r"\b"
                text = re.sub(edge + re.escape(form) + edge, "[hidden]", text)
        return text


def resolve_endpoint(
    provider: str,
    name: str,
    base_url: str | None,
    api_key: str | None,
    headers: Headers = (),
    key_command: str | None = None,
) -> Endpoint:
    preset = PRESETS[provider]
    if provider == "bedrock":  # Its replies need the library too.
        _require_library(provider)
    region = clouds.find_region(provider) if preset.regional else None
    url_variable = None if base_url else first_set(preset.base_url_variables, os.environ)
    address = os.environ[url_variable] if url_variable else base_url or preset.base_url
    if address is None and region:
        address = clouds.regional_address(provider, region)
    if address is None:
        variable = (*preset.base_url_variables, "SESHAT_BASE_URL")[0]
        raise ConfigError(
            f"{provider}:{name} needs the address of its server. "
            f"Enter it with `%agent_model`, or set {variable}."
        )
    url = _parse_address(provider, address, url_variable or "The base URL")

    key_variable = None if key_command else first_set(preset.key_variables, os.environ)
    if key_variable and api_key and api_key.strip() != os.environ[key_variable].strip():
        key_variable = None
    key = _clean_key(os.environ[key_variable] if key_variable else api_key, key_variable)
    signed_in = key or key_command or any(header in _KEY_HEADERS for header, _ in headers)
    cloud = provider if not signed_in and clouds.has_library(provider) else None
    if provider == "vertex" and not signed_in:
        _require_library(provider)
    # A gateway or a server of one's own may need no key, so only the provider's host demands one.
    own_host = preset.base_url is None or url.hostname == urlsplit(preset.base_url).hostname
    if preset.needs_key and own_host and not (signed_in or cloud or headers):
        entra = f" For Entra ID: {clouds.install_hint(provider)}" if provider == "azure" else ""
        raise ConfigError(
            f"{provider}:{name} needs an API key. "
            f"Enter it with `%agent_model`, or set {preset.key_variables[0]}.{entra}"
        )
    project = first_set(_PROJECT_VARIABLES, os.environ) if provider == "vertex" else None
    return Endpoint(
        provider,
        name,
        url,
        key,
        key_variable,
        _find_proxy(url),
        headers=headers,
        key_command=None if key else key_command,
        region=region,
        project=os.environ[project].strip("\"' ") if project else None,
        cloud=cloud,
        identity=clouds.identity(cloud) if cloud else (),
    )


def _require_library(provider: str) -> None:
    if not clouds.has_library(provider):
        raise ConfigError(
            f"{provider} needs {clouds.CLOUDS[provider].title}'s library. "
            f"Install with: {clouds.install_hint(provider)}"
        )


def _clean_key(text: str | None, variable: str | None) -> str | None:
    # `%env KEY="..."` keeps the quotes, and a key read from a file ends in a line break.
    key = (text or "").strip().strip("\"'")
    if key and not re.fullmatch("[!-~]+", key):
        raise ConfigError(
            f"{variable or 'The API key'} holds a space, a line break or a character that is not "
            "ASCII, so it was probably copied wrongly. Enter it again with `%agent_model`."
        )
    return key or None


def _parse_address(provider: str, address: str, source: str) -> SplitResult:
    text = address.strip().strip("\"'")
    bare_host = "://" not in text and provider == "ollama"
    try:
        url = urlsplit(f"http://{text}" if bare_host else text)
        if bare_host:
            host = url.hostname or "127.0.0.1"
            host = f"[{host}]" if ":" in host else host
            url = url._replace(netloc=f"{host}:{url.port or 11434}")
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or not text.isprintable() or " " in text:
        # The value is not shown: a key pasted into the wrong field would end up in the notebook.
        raise ConfigError(
            f"{source} is not an address such as https://example.com/v1. "
            "Correct it, or enter another with `%agent_model`."
        )
    if url.hostname == "0.0.0.0":  # What a server listens on, as OLLAMA_HOST often is.
        url = url._replace(netloc=url.netloc.replace("0.0.0.0", "127.0.0.1"))
    url = url._replace(path=_api_root(provider, url.path))
    if provider == "azure" and url.path.endswith("/openai/v1"):  # It takes no dated version.
        kept = (pair for pair in url.query.split("&") if not re.match(r"api-version=\d", pair))
        url = url._replace(query="&".join(kept))
    return url


def _api_root(provider: str, path: str) -> str:
    path = re.sub("/(chat/completions|responses|messages|api/chat)$", "", path.rstrip("/"))
    if provider == "ollama":
        return path.removesuffix("/v1").removesuffix("/api")
    if provider == "anthropic":  # Its SDK takes an address without the version.
        return path.removesuffix("/v1") + "/v1"
    if provider == "azure" and path.endswith("/openai"):
        return f"{path}/v1"
    return path or _API_ROOTS.get(provider, "/v1")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _find_proxy(url: SplitResult) -> Proxy | None:
    if _is_loopback(url.hostname or ""):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    kind = next((kind for kind in (url.scheme, "all") if proxies.get(kind)), None)
    if kind is None or proxy_bypass(url.netloc.rpartition("@")[2]):
        return None
    source = first_set((f"{kind}_proxy", f"{kind.upper()}_PROXY"), os.environ)
    address = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
    proxy = Proxy(source or "the system's settings", address)
    try:
        parts = urlsplit(address)
        if parts.scheme in ("http", "https", "socks5", "socks5h") and parts.hostname:
            _ = parts.port  # raises if it is no number
            return proxy
    except ValueError:
        pass
    raise ConfigError(
        f"The proxy in {proxy.source} is not an http://, https:// or socks5:// address. "
        f"Correct it, or add {url.hostname} to NO_PROXY."
    )
