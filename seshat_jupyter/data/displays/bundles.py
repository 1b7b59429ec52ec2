"""One MIME bundle as text. Every tool that passes on an output uses this."""

import html
import json
import re
from collections.abc import Mapping
from typing import Any

from seshat_jupyter.data.displays import Redact
from seshat_jupyter.data.displays.html_text import html_text
from seshat_jupyter.data.displays.plotly import plotly_text
from seshat_jupyter.data.displays.vega import vega_text
from seshat_jupyter.data.static import class_member
from seshat_jupyter.documents.ipynb.cells import joined
from seshat_jupyter.system.attempts import attempt

MAX_HTML = 2_000_000

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_JSON = re.compile(r"application/((?!vnd\.jupyter\.widget).*\+)?json")
_BARE_REPR = re.compile(r"<[^\n]*>|alt\.\w+\(\.\.\.\)")
_EMBEDDED = re.compile(r";base64,[A-Za-z0-9+/=\n]+")
_SCRIPT = re.compile(r"(?s)<(script|style)\b.*?(?:</\1>|\Z)")
# How each library's HTML hands a chart to its script.
_PLOTLY_CALL = re.compile(r"""Plotly\.newPlot\(\s*["'][^"']*["'],\s*(?=\[)""")
_VEGA_CALL = re.compile(r'(?:\}\)\(|\bspec = )(?=\{\s*")')
_METHODS = {
    "text/markdown": "_repr_markdown_",
    "text/html": "_repr_html_",
    "text/latex": "_repr_latex_",
    "application/json": "_repr_json_",
}


def picture_in(bundle: Mapping[str, Any]) -> tuple[str, str] | None:
    """Return the data and the type of its image."""
    images = ((joined(bundle.get(kind)), kind) for kind in _IMAGES)
    return next(((data, kind) for data, kind in images if isinstance(data, str)), None)


def bundle_text(bundle: Mapping[str, Any], redact: Redact) -> str:
    """Say what the person reads in an output. Whatever is cut has been redacted first."""
    texts = {k: text for k, value in bundle.items() if isinstance(text := joined(value), str)}
    plain = texts.get("text/plain", "")
    if charts := attempt(lambda: _charts(bundle, texts, redact), "[A chart that cannot be read]"):
        return charts
    rich = attempt(lambda: _rich(bundle, texts, redact), "")
    if not plain.strip() or _BARE_REPR.fullmatch(plain):
        others = [kind for kind in bundle if kind != "text/plain"]
        unread = f"[{', '.join(others)} not shown]" if others and not picture_in(bundle) else ""
        return rich or f"{plain}\n{unread}".strip()
    # A library's own text is laid out best, so it stays unless it says less.
    if "text/markdown" not in texts and _words(rich) <= _words(plain):
        return plain
    return rich if "\n" in plain or "text/markdown" in texts else f"{plain}\n{rich}"


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-zA-Z0-9]+|[^\W\da-zA-Z_]", text))


def _rich(bundle: Mapping[str, Any], texts: dict[str, str], redact: Redact) -> str:
    if markdown := texts.get("text/markdown"):
        return _EMBEDDED.sub(";base64,[left out]", markdown)
    page = _slim(texts.get("text/html") or texts.get("image/svg+xml", ""))
    plain = html.escape(texts.get("text/plain", ""))
    # scikit-learn and xarray put their repr beside a folded diagram of the same.
    if plain and re.search(rf"<pre[^<>]*>{re.escape(plain[:500])}", page) and "fallback" in page:
        return ""
    if text := _page_text(page, redact) or texts.get("text/latex"):
        return text
    if kind := next(filter(_JSON.fullmatch, bundle), None):
        return json.dumps(redact(bundle[kind]), ensure_ascii=False, default=str)
    return next((texts[kind] for kind in ("text/csv", "text/vnd.mermaid") if kind in texts), "")


def _slim(page: str) -> str:
    def kept(found: re.Match[str]) -> str:
        """Styles are slow to apply, so only those that hide something stay."""
        return found[0] if found[1] == "style" and re.search(r"display:\s*none", found[0]) else ""

    return _EMBEDDED.sub("", _SCRIPT.sub(kept, page))


def _page_text(page: str, redact: Redact) -> str:
    if len(page) <= MAX_HTML:
        return html_text(page, redact)
    whole_tags = page[:MAX_HTML].rpartition("<")[0]
    return f"{html_text(whole_tags, redact)}\n[The rest is left out.]".lstrip()


def _charts(bundle: Mapping[str, Any], texts: dict[str, str], redact: Redact) -> str:
    for kind, spec in bundle.items():
        if kind.startswith(("application/vnd.plotly.", "application/vnd.vegalite.")):
            describe = plotly_text if "plotly" in kind else vega_text
            return describe(json.loads(texts[kind]) if kind in texts else spec, redact)
    page, read = texts.get("text/html", ""), json.JSONDecoder().raw_decode
    found = []
    for call in _PLOTLY_CALL.finditer(page):
        traces, end = read(page, call.end())
        layout, _ = read(page, page.index("{", end))
        found.append(plotly_text({"data": traces, "layout": layout}, redact))
    for call in _VEGA_CALL.finditer(page) if "vega-lite" in page else ():
        found.append(vega_text(read(page, call.end())[0], redact))
    around = [_page_text(_slim(page), redact)] if found else []
    return "\n".join(filter(None, [*around, *found]))


def bundle_of(value: Any) -> dict[str, Any]:
    """Ask a value for its rich forms, as a notebook would, where there is no IPython to do it."""

    def asked(method: str, **options: None) -> Any:
        if class_member(type(value), method) is None:
            return None
        answer = attempt(lambda: getattr(value, method)(**options), None)
        return answer[0] if isinstance(answer, tuple) else answer

    bundle = dict(asked("_repr_mimebundle_", include=None, exclude=None) or {})
    for kind, method in _METHODS.items():
        if kind not in bundle and (answer := asked(method)) is not None:
            bundle[kind] = answer
    return bundle
