"""Profiles of matplotlib figures: what is drawn, in words and as a picture."""

import io
from collections import Counter
from typing import Any

from seshat_jupyter.data.brief import listing, literal, number
from seshat_jupyter.data.profile.page import Page
from seshat_jupyter.data.static import class_name
from seshat_jupyter.documents.images import MAX_EDGE, fit_image
from seshat_jupyter.system.attempts import attempt

_DPI = 100
_PADDING_INCHES = 0.1


def write_figure(page: Page, figure: Any) -> None:
    _attach_picture(page, figure)
    if page.lens.values and (title := figure.get_suptitle()):
        page.add(f"Title: {literal(title, 120)}")
    lines = (f"- {_describe(axes, page.lens.values)}" for axes in figure.axes)
    page.add_lines(lines, len(figure.axes), "plot")


def write_axes(page: Page, axes: Any) -> None:
    _attach_picture(page, axes.figure.figure)  # A subfigure's `figure` is the whole.
    page.add(_describe(axes, page.lens.values))


def _attach_picture(page: Page, figure: Any) -> None:
    if not page.lens.values:
        return
    if image := attempt(lambda: fit_image(_render(figure), "image/png"), None):
        page.images.append(image)
    else:
        page.add("The figure could not be drawn.")


def _render(figure: Any) -> bytes:
    # The box takes in legends outside the axes, and so decides how many pixels fit.
    box = figure.get_tightbbox().padded(_PADDING_INCHES) if figure.axes else figure.bbox_inches
    dpi = min(_DPI, (MAX_EDGE - 1) / max(box.width, box.height))
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, bbox_inches=box, transparent=False)
    return buffer.getvalue()


def _describe(axes: Any, values: bool) -> str:
    drawn = Counter(
        class_name(type(artist))
        for artist in (*axes.lines, *axes.collections, *axes.patches, *axes.images)
    )
    parts = [", ".join(f"{times:,} {name}" for name, times in drawn.most_common(5)) or "empty"]
    if not values:
        return parts[0]
    if title := axes.get_title() or axes.get_title("left"):
        parts.insert(0, f"title {literal(title, 80)}")
    parts += [_axis("x", axes.xaxis), _axis("y", axes.yaxis)]
    if legend := axes.get_legend():
        names = [literal(text.get_text()) for text in legend.get_texts()]
        parts.append(f"legend {listing(names, len(names), 160)}")
    return "; ".join(parts)


def _axis(name: str, axis: Any) -> str:
    label = f" {literal(axis.get_label_text(), 60)}" if axis.get_label_text() else ""
    scale = "" if axis.get_scale() == "linear" else f" ({axis.get_scale()})"
    if class_name(type(axis.get_major_formatter())).startswith(("Scalar", "Log")):
        low, high = map(float, axis.get_view_interval())
        return f"{name}{label}{scale} from {number(low)} to {number(high)}"
    # Dates and categories have coordinates that would mean nothing to a reader.
    ticks = [literal(text) for tick in axis.get_ticklabels() if (text := tick.get_text())]
    return f"{name}{label}{scale} with ticks {listing(ticks, len(ticks), 120) or 'hidden'}"
