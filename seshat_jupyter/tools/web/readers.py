"""Fetching a page or a document, and turning it into text."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import shorten
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.documents.errors import DocumentError
from seshat_jupyter.documents.markdown import document_text, html_as_markdown, kind_of
from seshat_jupyter.documents.office import OLD_FORMAT
from seshat_jupyter.policy.addresses import Url, WebError, is_named
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import ABSENT, write_file
from seshat_jupyter.tools.web.fetch import Fetched, fetch
from seshat_jupyter.tools.web.outbound import cleared_redirect, outgoing_url
from seshat_jupyter.tools.web.pages import page_of
from seshat_jupyter.tools.web.responses import is_html, text_of
from seshat_jupyter.tools.web.untrusted import untrusted

MAX_PAGE_BYTES = 5_000_000
MAX_DOCUMENT_BYTES = 50_000_000

_REMEMBERED = 4
_NEVER_TEXT = r"(audio|video|font)/.+|image/(?!svg).+|application/(pdf|vnd\.openxmlformats.+)"
_NOT_PAGES = r"(?i).*\.(pdf|docx|xlsx?|ods|[ct]sv|jsonl?|parquet|zip|gz)"
_FOR_FILES = "For PDF, Word or Excel use read_document_url, and for a table load_table."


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
        text, is_page = await asyncio.to_thread(_as_text, fetched)
        text = await asyncio.to_thread(context.redact, text)
        named = is_named(fetched.url.host, fetched.url.port, context.settings.private_hosts)
        # Many an exported "workbook" is an HTML table.
        is_public = is_page and not named and bool(re.search("html|^$", fetched.media_type))
        page = recent.keep(("page", url), _Text(fetched.url, text, is_public))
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
    as_markdown = bool(save_path and save_path.lower().endswith((".md", ".markdown", ".txt")))
    try:
        text, is_page = await asyncio.to_thread(_document_text, fetched)
    except DocumentError as error:
        if not save_path or as_markdown:
            raise
        said = f"{await _save(context, save_path, fetched.content)}It cannot be read. {error}"
        return plain(said)
    is_login = is_page and "html" in fetched.media_type
    if is_login and re.fullmatch(_NOT_PAGES, save_path or ""):
        raise WebError("The URL gave a web page, perhaps a login, so nothing was saved.")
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
        body = shorten(_as_text(fetched)[0], 500)
    except (WebError, DocumentError):
        body = ""
    return ToolResult(f"{said}\n{untrusted(body)}" if body else said, True, without_values=said)


def _require_text(media_type: str) -> None:
    if re.fullmatch(_NEVER_TEXT, media_type):
        named = media_type if re.fullmatch(r"[\w.+-]{1,20}/[\w.+-]{1,80}", media_type) else "binary"
        raise WebError(f"The response is {named}, not text. {_FOR_FILES}")


def _as_text(fetched: Fetched) -> tuple[str, bool]:
    """Also return whether it is a web page."""
    if (text := text_of(fetched)) is None:
        raise WebError(f"The response is binary, not text. {_FOR_FILES}")
    if not is_html(fetched, text):
        return text, False
    if len(fetched.content) > MAX_PAGE_BYTES:
        raise DocumentError(f"The page is past the limit of {MAX_PAGE_BYTES // 10**6} MB.")
    return html_as_markdown(text, str(fetched.url), titled=True), True


def _document_text(fetched: Fetched) -> tuple[str, bool]:
    if kind := kind_of(fetched.content):
        return document_text(fetched.content, kind), False
    if text_of(fetched) is not None:
        return _as_text(fetched)
    what = "is not PDF, DOCX, XLSX or text"
    if fetched.content.startswith(OLD_FORMAT):
        what = "has a password, or is in the format of Office 97"
    raise DocumentError(f"It {what}. save_path saves any file, and load_table loads a table.")
