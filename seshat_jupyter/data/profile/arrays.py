"""Profiles of numpy arrays and scipy sparse matrices."""

import math
import sys
from typing import Any

from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import literal, number
from seshat_jupyter.data.kinds import dtype_word
from seshat_jupyter.data.profile.columns import describe, measure
from seshat_jupyter.data.profile.page import Page
from seshat_jupyter.data.tables import is_missing, spread

MAX_NUMBERS = 2_000_000
MAX_OBJECTS = 50_000
MAX_SAMPLE_BYTES = 32_000_000
_FIELDS_READ = 100


def write_array(page: Page, array: Any) -> None:
    numpy = sys.modules["numpy"]
    mask = getattr(array, "mask", None) if hasattr(type(array), "filled") else None
    data = numpy.asarray(array)
    if isinstance(array, numpy.memmap):
        page.add("Mapped from a file.")
    if not data.size:
        return
    wanted = MAX_NUMBERS if data.dtype.kind in "iuf" else MAX_OBJECTS
    runs = spread(data.size, min(wanted, MAX_SAMPLE_BYTES // max(data.itemsize, 1)))
    sample = numpy.concatenate([data.flat[run.start : run.stop] for run in runs])
    if sample.size < data.size:
        page.add(f"Statistics come from a sample of {sample.size:,} elements, spread evenly.")
    if mask is not None:
        mask = numpy.broadcast_to(mask, data.shape)
        mask = numpy.concatenate([mask.flat[run.start : run.stop] for run in runs])
    if data.dtype.names:
        _write_fields(page, sample, mask)
    else:
        page.add(_statistics(sample, mask, page.lens.values))
    if page.lens.values and (not data.dtype.names or all(map(page.lens.label, data.dtype.names))):
        _write_corner(page, data if mask is None else array)


def _write_fields(page: Page, records: Any, mask: Any) -> None:
    names = records.dtype.names

    def line(position: int) -> str:
        # Field names are part of a dtype's text, which schema privacy withholds.
        name = names[position]
        label = (page.lens.values and page.lens.label(name)) or f"field {position}"
        field_mask = None if mask is None else mask[name].ravel()
        word = dtype_word(records.dtype[name])
        if word == "struct":
            return f"- {label}: struct"
        text = _statistics(records[name].ravel(), field_mask, page.lens.values)
        return f"- {label}: {text if text.startswith(word) else f'{word}, {text}'}"

    page.add_lines(map(line, range(min(len(names), _FIELDS_READ))), len(names), "field")


def _statistics(flat: Any, mask: Any, values: bool) -> str:
    masked = "" if mask is None else f", {int(mask.sum()):,} masked"
    if mask is not None:
        flat = flat[~mask]
    if flat.dtype.kind in "iuf":
        return _number_statistics(flat, values) + masked
    cells = [None if is_missing(cell) else cell for cell in _as_objects(flat)]
    return describe(measure(dtype_word(flat.dtype), cells), values) + masked


def _as_objects(flat: Any) -> list[Any]:
    if flat.dtype.kind in "mM" and flat.dtype.name.endswith("[ns]"):
        flat = flat.astype(flat.dtype.name.replace("[ns]", "[us]"))  # Else they become integers.
    return list(flat.tolist())


def _number_statistics(flat: Any, values: bool) -> str:
    numpy = sys.modules["numpy"]
    finite = flat[numpy.isfinite(flat)]
    nans = int(numpy.isnan(flat).sum())
    parts = [f"{nans:,} NaN", f"{numpy.unique(finite).size:,} distinct"]
    if values and (infinite := flat.size - finite.size - nans):
        parts.append(f"{infinite:,} infinite")
    if values and finite.size:
        with numpy.errstate(all="ignore"):
            wide = finite.astype(float)
            moments = {"mean": wide.mean(), "median": numpy.median(wide), "std": wide.std()}
        parts.append(f"finite from {number(finite.min().item())} to {number(finite.max().item())}")
        parts += [f"{name} {number(float(moment))}" for name, moment in moments.items()]
    return ", ".join(parts)


def _write_corner(page: Page, array: Any) -> None:
    def row(cells: Any) -> list[str]:
        return ["null" if cell is None else number(cell) for cell in _as_objects(cells)]

    if array.ndim <= 1:
        page.add_listing("Values", row(array.reshape(-1)[:12]), array.size)
        return
    leading = (0,) * (array.ndim - 2)
    for position, cells in enumerate(array[leading][:5]):
        page.add_listing(literal([*leading, position]), row(cells[:8]), cells.size)


def write_sparse(page: Page, matrix: Any) -> None:
    cells = math.prod(map(int, matrix.shape))
    share = f" ({matrix.nnz / cells * 100:.3g}% of all)" if cells else ""
    page.add(f"{count(matrix.nnz, 'stored value')}{share}. Keep it sparse.")
    if matrix.nnz and matrix.format in ("csr", "csc", "coo", "bsr"):
        page.add("Of the stored values:")
        write_array(page, matrix.data.reshape(-1))
