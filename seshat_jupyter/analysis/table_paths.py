"""What the `path` of `load_table` can be besides a file."""

import re


def is_url(path: str) -> bool:
    return bool(re.match(r"(?i)\s*https?://", path))


def browser_page(path: str) -> str | None:
    """Return the id in "browser:p2", or "" for the active page."""
    return found[1] if (found := re.fullmatch(r"browser:((?:p\d+)?)", path.strip())) else None
