"""A notebook as text for a model, within a budget."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.messages import Image
from seshat_jupyter.core.text import clip, count, replace_surrogates, shorten, strip_ansi
from seshat_jupyter.data.displays import Redact
from seshat_jupyter.documents.ipynb import Document, Json, joined
from seshat_jupyter.runtime.execution.capture import as_seen

BUDGET = 10_000
MAX_IMAGES = 4

_OUTPUT_BUDGET = 1_500
_LINE = 85


def select(document: Document, references: Sequence[str | int]) -> list[int]:
    """Turn indices, ids and ranges into indices. A range may reach past the end."""
    chosen: dict[int, None] = {}
    for reference in references:
        span = re.fullmatch(r"([0-9]{1,9}) *[-–] *([0-9]{0,9})", str(reference).strip())
        if span is None or reference in document.handles:
            chosen[document.index_of(reference)] = None
            continue
        first, last = document.index_of(int(span[1])), int(span[2] or len(document.cells))
        if last < first:
            raise FileError(f"The range {reference} ends before it starts.")
        chosen |= dict.fromkeys(range(first, min(last + 1, len(document.cells))))
    return list(chosen)


@dataclass
class Reading:
    """One result.

    Attributes:
        source_of: A cell's source as it may be shown.
        redact: Applied before any text is cut, since half a secret is not recognised.
    """

    document: Document
    source_of: Callable[[Json], str]
    redact: Callable[[str], str]
    redact_data: Redact
    include_outputs: bool

    def text(self, chosen: list[int] | None, offset: int) -> tuple[str, list[Image]]:
        """Without `chosen`, give all cells if they fit, and otherwise an outline."""
        document = self.document
        head = (
            f"{shorten(document.name, 200)}: {count(len(document.cells), 'cell')}, kernel "
            f"{shorten(document.kernel_name or 'not set', 60)}, language "
            f"{shorten(document.language or 'not set', 30)}, "
            f"format {document.version[0]}.{document.version[1]}"
        )
        indices = list(range(len(document.cells))) if chosen is None else chosen
        blocks: list[str] = []
        pictures: list[tuple[int, str, str]] = []
        room = BUDGET - len(head)
        for index in indices:
            block, found = self._cell(index, 0 if blocks else offset, alone=len(indices) == 1)
            if blocks and len(block) > room:
                break
            blocks.append(block)
            pictures += found
            room -= len(block) + 2
        if rest := indices[len(blocks) :]:
            if chosen is None:
                return replace_surrogates(f"{head}\n{self._outline(BUDGET - len(head))}"), []
            blocks.append(
                f"[No room for {count(len(rest), 'more cell')}. Go on from index {rest[0]}.]"
            )
        images, notes = _fitted(pictures)
        return replace_surrogates("\n\n".join([head, *blocks, *notes])), images

    def _title(self, index: int) -> str:
        cell = self.document.cells[index]
        kind, id = shorten(cell["cell_type"], 20), self.document.handles[index]
        title = f"Cell {index + 1}, {kind} index={index} id={id}"
        if isinstance(number := cell.get("execution_count"), int):
            title += f" In[{number}]"
        return title + (" ERROR" if _failed(cell) else "")

    def _source(self, index: int) -> str:
        source = self.source_of(self.document.cells[index])
        return self.redact(re.sub(r";base64,[A-Za-z0-9+/=]{200,}", ";base64,[left out]", source))

    def _cell(self, index: int, offset: int, alone: bool) -> tuple[str, list[tuple[int, str, str]]]:
        source, limit = self._source(index), BUDGET - 2 * _OUTPUT_BUDGET
        if offset and not 0 < offset < len(source):
            raise FileError(
                f"Cell {index + 1} has {len(source):,} characters. Give a lower offset."
            )
        lines = [self._title(index), source[offset : offset + limit]]
        if len(source) > offset + limit:
            lines.append(f"[Cut. For the rest, read cells=[{index}], offset={offset + limit}.]")
        outputs = _outputs(self.document.cells[index]) if self.include_outputs else []
        shown = [_shown(output, self.redact_data) for output in outputs]
        if shown:
            budget = BUDGET - 600 - len(lines[1]) if alone else _OUTPUT_BUDGET
            text = self.redact(strip_ansi("\n".join(text for text, _ in shown)))
            lines += ["[Output]", clip(text, budget)]
        return "\n".join(lines), [(index, *picture) for _, picture in shown if picture]

    def _outline(self, room: int) -> str:
        """Every cell's first line, or failing that the headings and errors, thinned to fit."""
        cells = self.document.cells
        everything = list(range(len(cells)))
        marks = [n for n in everything if _failed(cells[n]) or self._is_heading(n)]
        picked = everything if len(cells) <= room // _LINE else marks or everything
        step = -(-len(picked) // (room // _LINE))
        lines = [(n, self._outline_line(n)) for n in picked[::step]]
        while sum(len(line) + 1 for _, line in lines) > room - 400:
            lines = lines[::2]
        failed = [str(n + 1) for n in everything if _failed(cells[n])]
        return "\n".join(
            [
                f"Too long to show whole. This outline lists {len(lines):,} of its cells. "
                'Read cells by index, with cells=["0-20"].',
                *([f"Cells with errors: {shorten(', '.join(failed), 200)}"] if failed else []),
                *(line for _, line in lines),
            ]
        )

    def _is_heading(self, index: int) -> bool:
        cell = self.document.cells[index]
        return cell["cell_type"] == "markdown" and self.source_of(cell).lstrip().startswith("#")

    def _outline_line(self, index: int) -> str:
        first = self._source(index).strip().partition("\n")[0]
        return f"{self._title(index)}: {shorten(first, _LINE - 35)}"


def _outputs(cell: Json) -> list[Json]:
    outputs = cell.get("outputs")
    return [each for each in outputs if isinstance(each, dict)] if isinstance(outputs, list) else []


def _failed(cell: Json) -> bool:
    return any(output.get("output_type") == "error" for output in _outputs(cell))


def _shown(output: Json, redact: Redact) -> tuple[str, tuple[str, str] | None]:
    """Return an output's text, and the data and type of its picture."""
    from seshat_jupyter.data.displays.bundles import bundle_text, picture_in

    if output.get("output_type") == "error":
        frames = output.get("traceback")
        trace = strip_ansi("\n".join(map(str, frames))) if isinstance(frames, list) else ""
        last = f"{output.get('ename')}: {output.get('evalue')}"
        return trace if trace.rstrip().endswith(last) else f"{trace}\n{last}".strip(), None
    if not isinstance(bundle := output.get("data"), dict):
        return as_seen(str(joined(output.get("text", ""))).rstrip()), None
    if picture := picture_in(bundle):
        return f"[{picture[1]}]", picture
    return bundle_text(bundle, redact), None


def _fitted(pictures: list[tuple[int, str, str]]) -> tuple[list[Image], list[str]]:
    from seshat_jupyter.documents.images import fit_image

    images, notes = [], []
    for index, data, kind in pictures[:MAX_IMAGES]:
        if image := fit_image(data, kind):
            images.append(image)
            notes.append(f"Image {len(images)} is from cell {index + 1}.")
        else:
            notes.append(f"An image in cell {index + 1} is damaged or too large to show.")
    if rest := pictures[MAX_IMAGES:]:
        notes.append(f"Not shown: {count(len(rest), 'more image')}, from cell {rest[0][0] + 1} on.")
    return images, [" ".join(notes)] if notes else []
