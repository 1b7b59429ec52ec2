"""Cuts a file into passages, each with the place that a citation names. This blocks."""

import contextlib
import textwrap
from collections.abc import Callable, Iterable, Iterator

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.text import replace_surrogates, strip_ansi
from seshat_jupyter.documents.ipynb.cells import Json
from seshat_jupyter.documents.ipynb.document import Document
from seshat_jupyter.documents.markdown import Kind, document_parts
from seshat_jupyter.system.decoding import decode

Passage = tuple[str, str]
Redact = Callable[[str], str]

DOCUMENTS: dict[str, Kind] = {
    ".pdf": "pdf",
    ".docx": "docx",
    ".xlsx": "xlsx",
    ".html": "html",
    ".htm": "html",
}

# About 200 tokens: the default model was trained on texts of no more than 256.
SIZE = 900
_OVERLAP = 150
_OUTPUT = 2_000


def file_passages(content: bytes, suffix: str, redact: Redact, outputs: bool) -> list[Passage]:
    if suffix in DOCUMENTS:
        parts = [(part.place, part.text) for part in document_parts(content, DOCUMENTS[suffix])]
    elif suffix == ".ipynb":
        parts = list(_cells(Document.parse(content, "It"), outputs))
    elif (whole := decode(content)) is not None:
        return text_passages(whole, redact)
    else:
        raise FileError("It is a binary file, of a kind that cannot be indexed.")
    cut = ((redact(place), text_passages(text, redact)) for place, text in parts)
    return [(place, text) for place, passages in cut for _, text in passages]


def text_passages(text: str, redact: Redact) -> list[Passage]:
    """The whole text is redacted first, since a cut could hide a secret from its pattern."""
    text = replace_surrogates(text).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    passages = []
    for lines in _groups(_numbered(text, redact(text))):
        if filled := [number for number, line in lines if line.strip()]:
            first, last = filled[0], filled[-1]
            place = f"line {first}" if first == last else f"lines {first}-{last}"
            passages.append((place, "".join(line for _, line in lines).strip("\n").rstrip()))
    return passages


def _numbered(text: str, redacted: str) -> Iterator[tuple[int, str]]:
    """Yield lines, and pieces of long ones, under the numbers that they have in the file."""
    original, lines, at = text.split("\n"), redacted.split("\n"), 0
    for position, line in enumerate(lines):
        # A secret of several lines has become one.
        if (lost := len(original) - len(lines) - (at - position)) > 0:
            with contextlib.suppress(ValueError):
                at = original.index(line, at, at + lost + 1)
        at += 1
        if len(line) <= SIZE:
            yield at, f"{line}\n"
            continue
        for start in range(0, len(line), 50 * SIZE):  # textwrap is quadratic in one long word.
            stretch = line[start : start + 50 * SIZE]
            yield from ((at, p) for p in textwrap.wrap(stretch, _OVERLAP, drop_whitespace=False))
        yield at, "\n"


def _groups(lines: Iterable[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    """End a passage at a heading, a definition or a paragraph. Elsewhere, overlap the next."""
    group: list[tuple[int, str]] = []
    size = 0
    for number, line in lines:
        after_gap = bool(group) and not group[-1][1].strip() and bool(line[:1].strip())
        enough = SIZE // 6 if line.startswith(("#", "def ", "class ", "async ", "@")) else SIZE // 2
        if (natural := after_gap and size > enough) or (group and size + len(line) > SIZE):
            yield group
            while group and (natural or size > _OVERLAP):
                size -= len(group.pop(0)[1])
        group.append((number, line))
        size += len(line)
    yield group


def _cells(document: Document, outputs: bool) -> Iterator[Passage]:
    for index, cell in enumerate(document.cells):
        yield f"cell {index}", cell["source"]
        shown = cell.get("outputs") if outputs else None
        if isinstance(shown, list):
            texts = (_output_text(output) for output in shown if isinstance(output, dict))
            yield f"output of cell {index}", "\n".join(texts)


def _output_text(output: Json) -> str:
    data = output["data"] if isinstance(output.get("data"), dict) else {}
    text = output.get("text") or data.get("text/markdown") or data.get("text/plain") or ""
    text = "".join(map(str, text)) if isinstance(text, list) else str(text)
    # Whole lines only, so that no secret is cut before it is redacted.
    return strip_ansi(text if len(text) <= _OUTPUT else text[:_OUTPUT].rpartition("\n")[0])
