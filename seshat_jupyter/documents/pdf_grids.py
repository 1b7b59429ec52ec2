"""Finds the tables of a PDF that are drawn as a grid. pdfplumber finds the cells."""

import contextlib
import io
import logging
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import pypdfium2.raw as pdfium

from seshat_jupyter.documents.pdf_columns import Found
from seshat_jupyter.documents.pdf_lines import Phrase, lines_of, phrases_of
from seshat_jupyter.documents.pdf_words import PageText, Word
from seshat_jupyter.documents.tables import Cell, is_figure, joined

Box = tuple[float, float, float, float]

# A page with more shapes is a chart or a map, on which pdfplumber takes minutes.
_MOST_SHAPES = 5_000
_THICKEST_RULE = 3


class Grids:
    """pdfplumber is slow, so it reads only the pages that it is asked about."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    @cached_property
    def _pages(self) -> Any:
        import pdfplumber

        # With no handler, its remarks on each odd file would be printed in the notebook.
        if not (logger := logging.getLogger("pdfminer")).handlers:
            logger.addHandler(logging.NullHandler())
        return pdfplumber.open(io.BytesIO(self._content)).pages

    def tables(self, index: int, page: Any, text: PageText, flow: list[Phrase]) -> Iterator[Found]:
        grids = self._boxes(index, page) if not flow[0].words[0].turns else []
        for boxes in grids:
            bounds = _bounds(boxes)
            beside = [_bounds(other) for other in grids if other is not boxes]
            own = [p for p in flow if _is_in(p, bounds) or not any(_is_in(p, b) for b in beside)]
            if found := _table(boxes, text, own):
                taken = set(found.phrases)
                flow = [phrase for phrase in flow if phrase not in taken]
                yield found

    def _boxes(self, index: int, page: Any) -> list[list[Box]]:
        shapes = islice(page.get_objects([pdfium.FPDF_PAGEOBJ_PATH]), _MOST_SHAPES)
        bounds = [shape.get_bounds() for shape in shapes]
        upright = any(top - bottom > _THICKEST_RULE for _, bottom, _, top in bounds)
        if not upright or len(bounds) == _MOST_SHAPES or page.get_rotation():
            return []
        # It is stricter than PDFium. The columns of a page that it refuses are still found.
        with contextlib.suppress(Exception), contextlib.closing(self._pages[index]) as read:
            return [
                [(x0, y0 - read.height, x1, y1 - read.height) for x0, y0, x1, y1 in table.cells]
                for table in read.filter(_is_rule).find_tables()
            ]
        return []


def _bounds(boxes: list[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _is_in(phrase: Phrase, box: Box) -> bool:
    return box[0] < (phrase.left + phrase.right) / 2 < box[2] and box[1] < phrase.y < box[3]


def _is_rule(shape: dict[str, Any]) -> bool:
    """The edges of a shaded row are no grid: the rows between have none."""
    is_thin = min(shape["width"], shape["height"]) <= _THICKEST_RULE
    return shape["object_type"] in ("line", "rect", "curve") and (is_thin or shape["stroke"])


def _table(boxes: list[Box], text: PageText, flow: list[Phrase]) -> Found | None:
    """Return None unless the grid gives every value a cell of its own."""
    lefts, tops = (sorted({box[side] for box in boxes}) for side in (0, 1))
    right, bottom = (max(box[side] for box in boxes) for side in (2, 3))
    phrases = [phrase for phrase in flow if tops[0] < phrase.y < bottom]
    if min(len(lefts), len(tops)) < 2 or not phrases:
        return None
    owners = {
        (y, x): box
        for box in boxes
        for y in range(bisect(tops, box[1]) - 1, bisect(tops, box[3] - 0.01))
        for x in range(bisect(lefts, box[0]) - 1, bisect(lefts, box[2] - 0.01))
    }
    inside: dict[Box, list[Word]] = defaultdict(list)
    for word in (word for phrase in phrases for word in phrase.words):
        x, y = (word.left + word.right) / 2, word.line - word.size / 3
        if x > right or not (box := owners.get((bisect(tops, y) - 1, bisect(lefts, x) - 1))):
            return None
        inside[box].append(word)
    cells: dict[Box | None, Cell] = {}
    for box, words in inside.items():
        parts = [phrase.text for line in lines_of(phrases_of(words, text)) for phrase in line]
        if sum(map(is_figure, parts)) > 1:
            return None
        cells[box] = Cell(joined(parts))
    rows = [
        [cells.get(owners.get((y, x))) or Cell() for x in range(len(lefts))]
        for y in range(len(tops))
    ]
    rows = [row for row in rows if any(cell.text for cell in row)]
    if sum(len({cell for cell in row if cell.text}) > 1 for row in rows) < 2:
        return None
    return Found(rows, phrases, list(zip(lefts, [*lefts[1:], right], strict=True)))
