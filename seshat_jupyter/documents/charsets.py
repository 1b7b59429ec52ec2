"""Decodes what a server sent, by the labels that it carries."""

import codecs
import contextlib
import re

from seshat_jupyter.system.decoding import encoding_of

_IN_HEADER = re.compile(r"""(?i)charset\s*=\s*["']?([\w.:-]+)""")
_IN_MARKUP = re.compile(
    rb"""(?i)<(?:meta|\?xml)\s[^<>]*(?:charset|encoding)\s*=\s*["']?([\w.:-]+)"""
)


def page_text(content: bytes, content_type: str = "") -> str | None:
    """Return None for binary data. Text that is plainly Unicode is read so, whatever its label."""
    if (encoding := encoding_of(content)) is None:
        return None
    if encoding.guessed or (content.isascii() and b"\x1b" in content):  # As ISO-2022-JP is.
        inside = [label.decode() for label in _IN_MARKUP.findall(content[:4096])]
        labelled = list(filter(None, map(_codec, [*_IN_HEADER.findall(content_type), *inside])))
        # Servers say Latin-1 by default, so the page's own label counts for more than that.
        for codec in sorted(labelled, key=lambda codec: codec.decode(b"\xe9\xfe")[0] == "éþ")[:1]:
            return codec.decode(content, "replace")[0]
    return encoding.decode(content)


def _codec(label: str) -> codecs.CodecInfo | None:
    """A label means more to a browser than to Python: Shift_JIS has ①, and GB2312 all of GBK."""
    import turbohtml.detect  # noqa: F401  It registers the codecs.

    with contextlib.suppress(LookupError):
        return (
            None if "16" in label and "utf" in label.lower() else codecs.lookup(f"whatwg-{label}")
        )
    return None
