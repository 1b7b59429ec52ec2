"""What a response holds. Its content decides, because servers often name the wrong type."""

import re

from seshat_jupyter.documents.charsets import page_text
from seshat_jupyter.tools.web.fetch import Fetched


def text_of(fetched: Fetched) -> str | None:
    """None means binary data."""
    text = page_text(fetched.content, fetched.headers.get("content-type", ""))
    return None if text is None or "\0" in text[:8192] else text


def is_html(fetched: Fetched, text: str) -> bool:
    if "html" in fetched.media_type:
        return bool(re.search(r"<[A-Za-z!]|&#?\w+;", text))
    if re.search(r"^text/|[/+](json|xml)$", fetched.media_type):
        return False
    return bool(re.match(r"(?is)\s*(<[?!].*?>\s*)?<(!doctype html|html|table)", text[:1024]))
