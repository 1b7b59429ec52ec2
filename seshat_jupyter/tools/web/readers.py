"""Fetching a page or a document, and turning it into text."""

import asyncio
import io
import re
import zipfile
from dataclasses import dataclass
from functools import partial

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import shorten
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.documents.markdown import DocumentError, Kind, document_parts, page_text
from seshat_jupyter.policy.addresses import Url, WebError, is_named
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import ABSENT, write_file
from seshat_jupyter.tools.web.fetch import Fetched, fetch
from seshat_jupyter.tools.web.markup import to_markdown
from seshat_jupyter.tools.web.outbound import cleared_redirect, outgoing_url
from seshat_jupyter.tools.web.pages import page_of
from seshat_jupyter.tools.web.untrusted import untrusted

MAX_PAGE_BYTES = 5_000_000
MAX_DOCUMENT_BYTES = 50_000_000

_REMEMBERED = 4
_TEXT = r"text/.+|.+[/+](json|xml)|application/(x-)?(ndjson|jsonl|javascript|yaml|toml|csv|sql)|"
_FOR_FILES = "For PDF, Word or Excel use read_document_url, and load data files with code."


@dataclass(frozen=True, slots=True)
class _Text:
    """`is_public` holds for a web page at a public address, which is nobody's private data."""

    url: Url
    text: str
    is_public: bool = False


class _Recent(dict[tuple[str, Url], _Text]):
    """The last texts, so that their later pages fit the first and cost no request."""

    def keep(self, key: tuple[str, Url], text: _Text) -> _Text:
        self.pop(key, None)
        self[key] = text
        for old in list(self)[:-_REMEMBERED]:
            del self[old]
        return text


async def read_page(context: ToolContext, given: str, offset: int) -> ToolResult:
    url, recent = outgoing_url(context, given), context.resource(_Recent)
    if not offset or not (page := recent.get(("page", url))):
        fetched = await fetch(
            context,
            url,
            max_bytes=MAX_PAGE_BYTES,
            check_type=_require_text,
            on_redirect=partial(cleared_redirect, context),
        )
        if fetched.status >= 300:
            return await asyncio.to_thread(_failure, fetched)
        text = await asyncio.to_thread(lambda: context.redact(_as_text(fetched)))
        named = is_named(fetched.url.host, fetched.url.port, context.settings.private_hosts)
        page = recent.keep(("page", url), _Text(fetched.url, text, _is_html(fetched) and not named))
    return _result(context, page, offset)


async def read_document(
    context: ToolContext, given: str, save_path: str | None, offset: int
) -> ToolResult:
    url, recent = outgoing_url(context, given), context.resource(_Recent)
    if save_path and context.real_path(save_path).exists():
        raise WebError(f"{save_path} already exists, and was left as it is. Choose another name.")
    if offset and not save_path and (document := recent.get(("document", url))):
        return _result(context, document, offset)
    fetched = await fetch(
        context,
        url,
        max_bytes=MAX_DOCUMENT_BYTES,
        seconds=120,
        on_redirect=partial(cleared_redirect, context),
    )
    if fetched.status >= 300:
        return await asyncio.to_thread(_failure, fetched)
    kind = await asyncio.to_thread(_kind_of, fetched)
    as_markdown = bool(save_path and save_path.lower().endswith((".md", ".markdown", ".txt")))
    if save_path and kind == "html" and save_path.lower().endswith((".pdf", ".docx", ".xlsx")):
        raise WebError("The URL gave a web page, perhaps a login, so nothing was saved.")
    try:
        text = await asyncio.to_thread(_document_text, fetched, kind)
    except DocumentError as error:
        if not save_path or as_markdown:
            raise
        said = f"{await _save(context, save_path, fetched.content)}It cannot be read. {error}"
        return plain(said)
    redacted = await asyncio.to_thread(context.redact, text)
    result = _result(context, recent.keep(("document", url), _Text(fetched.url, redacted)), offset)
    if not save_path:
        return result
    saved = await _save(context, save_path, text.encode() if as_markdown else fetched.content)
    return ToolResult(saved + result.text, without_values=f"{saved}{result.without_values}")


async def _save(context: ToolContext, path: str, content: bytes) -> str:
    await asyncio.to_thread(write_file, context.real_path(path), content, ABSENT, context.files)
    return f"Saved {path} ({len(content):,} bytes).\n"


def _result(context: ToolContext, page: _Text, offset: int) -> ToolResult:
    text = page.text or "(No text. If the page needs JavaScript, use browser_open.)"
    shown = page_of(context, text, offset, heading=f"URL: {shorten(str(page.url), 300)}")
    withheld = f"It has {len(page.text):,} characters, which are withheld: they may be data."
    return ToolResult(shown, without_values=shown if page.is_public else withheld)


def _failure(fetched: Fetched) -> ToolResult:
    said = f"{fetched.url.host} answered with HTTP {fetched.status}."
    try:
        body = shorten(_as_text(fetched), 500)
    except (WebError, DocumentError):
        body = ""
    return ToolResult(f"{said}\n{untrusted(body)}" if body else said, True, without_values=said)


def _require_text(media_type: str) -> None:
    if not re.fullmatch(_TEXT, media_type):
        named = media_type if re.fullmatch(r"[\w.+-]{1,20}/[\w.+-]{1,80}", media_type) else "binary"
        raise WebError(f"The response is {named}, not text. {_FOR_FILES}")


def _is_html(fetched: Fetched) -> bool:
    if fetched.media_type not in ("", "application/octet-stream"):
        return "html" in fetched.media_type
    return bool(re.search(rb"(?i)<(!doctype html|html)", fetched.content[:1024]))


def _as_text(fetched: Fetched) -> str:
    text = page_text(fetched.content, fetched.headers.get("content-type", ""))
    if text is None or "\0" in text[:8192]:
        raise WebError(f"The response is binary, not text. {_FOR_FILES}")
    return to_markdown(text, str(fetched.url)) if _is_html(fetched) else text


def _kind_of(fetched: Fetched) -> Kind:
    """The content decides, because servers often name the wrong type."""
    content = fetched.content
    if b"%PDF-" in content[:1024]:
        return "pdf"
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        return "docx"  # Old or encrypted Office files, which the reader explains.
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            folders = {name.partition("/")[0] for name in archive.namelist()}
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        folders = set()
    if folders & {"word", "xl"}:
        return "docx" if "word" in folders else "xlsx"
    if _is_html(fetched):
        return "html"
    raise WebError("That is not PDF, DOCX, XLSX or HTML. For plain text, use web_fetch.")


def _document_text(fetched: Fetched, kind: Kind) -> str:
    if kind == "html":
        if len(fetched.content) > MAX_PAGE_BYTES:
            raise DocumentError(f"The page is past the limit of {MAX_PAGE_BYTES // 10**6} MB.")
        return _as_text(fetched)
    parts = document_parts(fetched.content, kind)
    # A section shows its own heading.
    return "\n\n".join(p.text if kind == "docx" else f"[{p.place}]\n{p.text}" for p in parts)
