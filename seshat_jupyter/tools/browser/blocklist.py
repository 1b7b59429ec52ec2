"""What the agent itself has chosen to block. It can only add to the host's rules."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from seshat_jupyter.policy.addresses import WebError

MAX_PATTERNS = 100

_HEAVY = ("Image", "Font", "Media")
_ANALYTICS = (
    *("google-analytics.com", "googletagmanager.com", "doubleclick.net", "googlesyndication.com"),
    *("facebook.net", "hotjar.com", "segment.com", "segment.io", "mixpanel.com", "amplitude.com"),
    *("clarity.ms", "fullstory.com", "scorecardresearch.com", "plausible.io", "nr-data.net"),
)


@dataclass(frozen=True, slots=True)
class Blocking:
    patterns: tuple[str, ...] = ()
    resources: str = "default"

    def __post_init__(self) -> None:
        if len(self.patterns) > MAX_PATTERNS or not all(0 < len(p) <= 500 for p in self.patterns):
            raise WebError(f"blocked_urls has up to {MAX_PATTERNS} globs of 1 to 500 characters.")

    def __bool__(self) -> bool:
        return bool(self.patterns) or self.resources != "default"

    def stops(self, url: str, kind: str = "") -> bool:
        """A glob is tried on the URL with and without its scheme and query, and on its host."""
        if self.resources != "default" and kind in _HEAVY:
            return True
        host = urlsplit(url).hostname or ""
        if self.resources == "aggressive" and kind != "Document" and _is_analytics(host, kind):
            return True
        whole = (url.lower(), url.lower().partition("?")[0])
        forms = {host, *whole, *(form.partition("://")[2] for form in whole)}
        return any(fnmatchcase(form, glob.lower()) for glob in self.patterns for form in forms)

    def stops_host(self, host: str) -> bool:
        """For WebSockets, of which only the host is seen."""
        globs = (glob.lower().split("://")[-1].removesuffix("/*") for glob in self.patterns)
        return any(fnmatchcase(host, glob) for glob in globs)


def _is_analytics(host: str, kind: str) -> bool:
    return kind == "Ping" or any(f".{host}".endswith(f".{name}") for name in _ANALYTICS)
