"""Finding known secrets in text, in the forms that displays give them."""

import re
from collections.abc import Iterator, Mapping

from seshat_jupyter.policy.redaction.names import compiled, is_distinctive, looks_random
from seshat_jupyter.policy.redaction.shapes import Span

_LEAST_PIECE = 6
_LEAST_PLAIN = 4
_FIELD_START = r"""(?m)^|(?<=[,;\t|│┆'">\[])|(?<=[ |│┆&] )"""
_FIELD_END = r"""(?m)[,;\t'"<\]]| ?[|│┆&\\]| ?\r?$|  """
_ELLIPSIS = r"\n\[… [\d,]{1,20} characters left out …\]\n|['\"]?…|\.{3,}|&hellip;"


def written_forms(value: str) -> list[str]:
    import html
    import json
    from urllib.parse import quote, quote_plus

    raw = value.encode(errors="replace")
    escaped = [value, repr(value)[1:-1], repr(raw)[2:-1], repr(value + '"')[1:-2]]
    escaped += [json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]]
    forms = [*escaped, quote(raw), quote(raw, safe=""), quote_plus(raw)]
    for form in dict.fromkeys(escaped):
        safe = html.escape(form)
        numeric = safe.replace("&#x27;", "&#39;").replace("&quot;", "&#34;")
        forms += [safe, numeric, html.escape(form, quote=False)]
    # Output is redacted line by line, so a private key's lines must be known one by one.
    forms += [line for line in value.splitlines()[:100] if looks_random(line)]
    return list(dict.fromkeys(forms))


def find_learned(text: str, forms: Mapping[str, str]) -> Iterator[Span]:
    """Find each of `forms`, whole or cut short by an ellipsis."""
    is_cut = "..." in text or "…" in text or "&hellip;" in text
    cuts = [match.span() for match in compiled(_ELLIPSIS).finditer(text)] if is_cut else []
    for form, name in forms.items():
        start = text.find(form)
        while start >= 0:
            yield Span(start, start + len(form), name)
            start = text.find(form, start + len(form))
        if cuts and (form[:_LEAST_PIECE] in text or form[-_LEAST_PIECE:] in text):
            yield from _find_pieces(text, cuts, form, name)


def find_alone(text: str, secrets: Mapping[str, str]) -> Iterator[Span]:
    """Find a plain password where it is a whole line, as when it was printed."""
    for value, name in secrets.items():
        if value in text and len(value) >= (6 if value.isdigit() else _LEAST_PLAIN):
            for match in re.finditer(rf"(?m)^(['\"]?)({re.escape(value)})\1\r?$", text):
                yield Span(*match.span(2), name)


def find_in_fields(text: str, cells: Mapping[str, str]) -> Iterator[Span]:
    """Find a column's plain passwords where they are whole fields, in text that names the column.

    That holds however the table was turned or written.
    """
    named = {name for name in set(cells.values()) if name in text}
    plain = {v: n for v, n in cells.items() if n in named and len(v) >= _LEAST_PLAIN and v != n}
    for span in find_learned(text, plain) if plain else ():
        is_field = compiled(_FIELD_START).match(text, span.start)
        if is_field and compiled(_FIELD_END).match(text, span.end):
            yield span


def _find_pieces(text: str, cuts: list[tuple[int, int]], form: str, name: str) -> Iterator[Span]:
    edges = [(0, 0), *cuts, (len(text), len(text))]
    for (_, low), (start, end), (high, _) in zip(edges, cuts, edges[2:], strict=False):
        head = _overlap(text[max(low, start - len(form)) : start], form)
        tail = _overlap(text[end : min(high, end + len(form))][::-1], form[::-1])
        if is_distinctive(text[start - head : start]):
            yield Span(start - head, start, name)
        if is_distinctive(text[end : end + tail]):
            yield Span(end, end + tail, name)


def _overlap(text: str, form: str) -> int:
    """Return the length of the longest start of `form` that `text` ends with."""
    start = text.find(form[:_LEAST_PIECE])
    while start >= 0 and not form.startswith(text[start:]):
        start = text.find(form[:_LEAST_PIECE], start + 1)
    return len(text) - start if start >= 0 else 0
