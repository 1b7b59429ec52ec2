"""Looking at one file, or at two side by side. Everything blocks."""

import functools
import io
import mimetypes
import os
import re
import stat
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip, count, size_text
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.documents.markdown import MAX_BYTES as MAX_DOCUMENT_BYTES
from seshat_jupyter.documents.markdown import Kind, document_text, kind_of
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import open_file, read_file, sha256
from seshat_jupyter.store.workspace.safe_paths import explained
from seshat_jupyter.store.workspace.versions import Versions
from seshat_jupyter.tools.files.file_changes import compare
from seshat_jupyter.tools.files.private_keys import PrivateKeys
from seshat_jupyter.tools.files.replacement import MAX_BYTES
from seshat_jupyter.tools.files.text import Form, form_of
from seshat_jupyter.tools.files.walk import Guard, shown

BUDGET = 10_000
SEEK_SECONDS = 5.0
MAX_IMAGE_BYTES = 50 * 10**6

_LINE_WIDTH = 2_000
_LONGEST_LINE = 1_000_000
_CHUNK = 2**20
_KEY_BYTES = 65_536  # How much of a huge file is searched for private keys.
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")


def read(
    context: ToolContext, path: Path, offset: int, limit: int, column: int, encoding: str | None
) -> ToolResult:
    name = shown(path, context.workspace)
    if offset < 0 or limit < 1 or not 1 <= column <= _LONGEST_LINE:
        raise FileError(f"offset, limit and column count from 1, column up to {_LONGEST_LINE:,}.")
    _require_file(context, path)
    place = (max(offset, 1), limit, column)
    with open_file(path) as file:
        size = os.fstat(file.fileno()).st_size
        whole = file.read(MAX_BYTES + 1 if size <= MAX_BYTES else _KEY_BYTES)
        complete = max(size, len(whole)) <= MAX_BYTES
        facts = [size_text(max(size, len(whole)))]
        digest = f"sha256 {sha256(whole)}" if complete else "too large for a sha256"
        if complete and path.suffix.lower() != ".ipynb":
            context.resource(Versions)[path] = sha256(whole)
        if kind := kind_of(file):
            return _document(context, path, kind, f"{name} ({facts[0]}, {digest})", place)
        file.seek(0)
        if (form := form_of(whole if complete else file, encoding, MAX_BYTES)) is None:
            return _binary(path, f"{name} ({facts[0]}, {digest})")
        redact = context.redact
        (keys := PrivateKeys(redact)).learn(whole, form)
        lines = _Lines(io.BytesIO(whole) if complete else file, form)
        page = _page(lines, *place, lambda text: redact(keys.hide(text)))
    if complete:
        facts.append(count(_Lines(io.BytesIO(whole), form).skip(len(whole) + 1), "line"))
    head = f"{name} ({', '.join(filter(None, [*facts, str(form), digest]))})"
    if form.guessed and not encoding:
        head += "\n[It is not UTF-8. If letters look wrong, pass encoding.]"
    if path.suffix.lower() == ".ipynb":
        head += "\n[This is a notebook's raw JSON. notebook_read shows its cells.]"
    withheld = f"{name} ({', '.join(facts)}). Its text is withheld. For a table, use load_table."
    return ToolResult(f"{head}\n{page}", without_values=withheld)


def _document(
    context: ToolContext, path: Path, kind: Kind, described: str, place: tuple[int, int, int]
) -> ToolResult:
    text = _converted(read_file(path, MAX_DOCUMENT_BYTES), kind)
    lines = _Lines(io.BytesIO(context.redact(text).encode()), Form())
    head = f"{described}\n[This is the text of a {kind.upper()} file. load_table loads a table.]"
    page = _page(lines, *place, context.redact)
    return ToolResult(f"{head}\n{page}", without_values=f"{head} Its text is withheld.")


# A long document is read a page at a time.
_converted = functools.lru_cache(maxsize=1)(document_text)


def _require_file(context: ToolContext, path: Path) -> None:
    name = shown(path, context.workspace)
    with explained("read", path):
        if path.is_dir():
            raise FileError(f"{name} is a folder. Use list_directory.")
        if path.exists() or not (path.parent.is_dir() and path.is_relative_to(context.workspace)):
            return
        from difflib import get_close_matches

        guard, names = Guard(context), os.listdir(path.parent)[:2_000]  # noqa: PTH208
    near = [n for n in get_close_matches(path.name, names) if not guard.rule(path.parent / n)]
    raise FileError(f"{name} does not exist." + f" Did you mean {' or '.join(near)}?" * bool(near))


def _binary(path: Path, described: str) -> ToolResult:
    if path.suffix.lower() not in _IMAGES:
        raise FileError(
            f"{described} is a binary file, not text. Use load_table for a workbook, Parquet or a "
            "compressed table, and run_python for anything else."
        )
    from seshat_jupyter.documents.images import fit_image

    if (image := fit_image(read_file(path, MAX_IMAGE_BYTES), "image/*")) is None:
        raise FileError(f"{described} is damaged, or needs Pillow to be shown: pip install pillow")
    said = f"The image {described}."
    return ToolResult(said, images=(image,), without_values=f"{said} It is withheld.")


class _Lines:
    """Reads in bounded pieces, however long a line is."""

    def __init__(self, file: BinaryIO, form: Form) -> None:
        file.seek(len(form.bom))
        self._stop = "\r" if form.newline == "\r" else "\n"
        self._text = io.TextIOWrapper(file, form.name, "replace", self._stop)
        self._held, self._at = "", 0

    def more(self) -> bool:
        if self._at == len(self._held):
            self._held, self._at = self._text.read(_CHUNK), 0
        return bool(self._held)

    def skip(self, lines: int) -> int:
        """Pass that many lines, or all that there are, and return how many that was."""
        passed, deadline, open_line = 0, time.monotonic() + SEEK_SECONDS, False
        while passed < lines and self.more():
            if passed + (here := self._held.count(self._stop, self._at)) >= lines:
                for _ in range(lines - passed):
                    self._at = self._held.index(self._stop, self._at) + 1
                return lines
            passed, self._at = passed + here, len(self._held)
            open_line = not self._held.endswith(self._stop)
            if time.monotonic() > deadline:
                raise FileError(
                    f"Only line {passed + 1:,} was reached in {SEEK_SECONDS:g} s. To go further "
                    "into this file, use run_python."
                )
        return passed + open_line

    def line(self, most: int) -> tuple[str, bool]:
        """Return the next line, or about `most` characters of it, and whether it ended."""
        line = ""
        while self.more():
            end = self._held.find(self._stop, self._at) + 1
            line += self._held[self._at : end or None]
            self._at = end or len(self._held)
            if end:
                return line[:-1].removesuffix("\r"), True
            if len(line) > most:
                return line, False
        return line, True


def _page(lines: _Lines, first: int, limit: int, column: int, redact: Callable[[str], str]) -> str:
    if (passed := lines.skip(first - 1)) < first - 1 or not lines.more():
        if first > 1:
            raise FileError(f"offset {first:,} is past the end: it has {count(passed, 'line')}.")
        return "[The file is empty.]"
    found: list[str] = []
    left, ended, width = BUDGET, True, BUDGET if limit == 1 or column > 1 else _LINE_WIDTH
    while ended and len(found) < limit and lines.more():
        line, ended = lines.line(_LONGEST_LINE + 2 * BUDGET)
        line = re.sub("\0{8,}", "[NUL bytes]", line).replace("\0", "␀")
        start = 0 if found else column - 1
        if start or len(line) > width:
            # A secret that is cut in two would no longer be recognised.
            line = redact(line[: start + width + BUDGET])[start:]
        if len(line) > width:
            rest = f"offset={first + len(found)}, column={start + width + 1}"
            line = f"{line[:width]}… [cut: go on with {rest}]"
        if (left := left - len(line) - 8) < 0 and found:
            break
        found.append(line)
    # Numbers in front would hide from the redactor where a line starts.
    clean = redact("\n".join(found)).split("\n")
    page = "\n".join(f"{number}\t{line}" for number, line in enumerate(clean, first))
    if not ended and left >= 0:
        return f"{page}\n[That line has over {_LONGEST_LINE:,} characters. Use run_python.]"
    more = (left < 0 and len(found) < limit) or lines.more()
    return page + f"\n[More follows: go on with offset={first + len(found)}.]" * more


def metadata(context: ToolContext, given: str) -> str:
    path, named = context.real_path(given), Place.of(given, context.workspace, False).named
    with explained("read", path):
        status = path.lstat()
    kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFIFO: "pipe"}
    facts = {
        "path": shown(named, context.workspace),
        "leads to": shown(path, context.workspace) if path != named else "",
        "type": kinds.get(stat.S_IFMT(status.st_mode), "socket, device or broken link"),
        "permissions": f"{stat.filemode(status.st_mode)} ({stat.S_IMODE(status.st_mode):o})",
        "modified": datetime.fromtimestamp(status.st_mtime).astimezone().isoformat(" ", "seconds"),
    }
    if stat.S_ISREG(status.st_mode):
        facts["size"] = f"{size_text(status.st_size)} ({count(status.st_size, 'byte')})"
        media, packed = mimetypes.guess_type(path.name)
        facts["media type"] = ", ".join(filter(None, [media, packed]))
    return "\n".join(f"{key}: {value}" for key, value in facts.items() if value)


def difference(
    context: ToolContext, one: tuple[str | None, str | None], other: tuple[str | None, str | None]
) -> ToolResult:
    """Each side is a path or a text."""
    names, contents, keys = [], [], PrivateKeys(context.redact)
    for (path, text), label in ((one, "text"), (other, "other_text")):
        if (path is None) == (text is None):
            raise FileError("Give path or text, and other_path or other_text.")
        names.append(label if path is None else path)
        content = (text or "").encode(errors="replace")
        contents.append(content if path is None else read_file(context.real_path(path), MAX_BYTES))
        keys.learn(contents[-1])
    if contents[0] == contents[1]:
        return plain("They are identical.")
    lines = compare(*contents) or ["@@ they differ only in line endings or in invalid bytes @@"]
    added, removed = (sum(line[0] == sign for line in lines) for sign in "+-")
    summary = f"They differ: {count(added, 'line')} added, {removed:,} removed."
    body = "\n".join([f"--- {names[0]}", f"+++ {names[1]}", *lines])
    body = context.redact(keys.hide(clip(body, 20 * BUDGET)))
    return ToolResult(f"{summary}\n{clip(body, BUDGET)}", without_values=summary)
