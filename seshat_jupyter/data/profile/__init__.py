"""What a model is told about one variable."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from seshat_jupyter.core.messages import Image
from seshat_jupyter.core.text import CHARS_PER_TOKEN, replace_surrogates, shorten
from seshat_jupyter.data.brief import Lens, brief, literal, outline
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.data.kinds import Kind, kind_of
from seshat_jupyter.data.profile import (
    arrays,
    charts,
    estimators,
    figures,
    fits,
    frames,
    lazy,
    objects,
)
from seshat_jupyter.data.profile.page import Page
from seshat_jupyter.data.static import class_name, stored_items
from seshat_jupyter.data.tables import table_of
from seshat_jupyter.system.attempts import attempt, quietly

__all__ = ["Profile", "headline", "profile"]

_WRITERS: dict[Kind, Callable[[Page, Any], None]] = {
    "frame": frames.write_frame,
    "series": frames.write_series,
    "index": frames.write_series,
    "array": arrays.write_array,
    "sparse": arrays.write_sparse,
    "lazy": lazy.write_lazy,
    "connection": lazy.write_connection,
    "figure": figures.write_figure,
    "axes": figures.write_axes,
    "estimator": estimators.write_estimator,
    "mapping": objects.write_container,
    "collection": objects.write_container,
    "text": objects.write_text,
    "bytes": objects.write_text,
    "function": objects.write_function,
    "class": objects.write_class,
    "module": objects.write_module,
    "other": objects.write_object,
}


@dataclass(frozen=True, slots=True)
class Profile:
    text: str
    images: tuple[Image, ...] = ()


def headline(name: str, value: object, disclosure: Disclosure = EVERYTHING) -> str:
    """Return one line such as `df: pandas DataFrame, 3 rows × 2 columns`, or `n: int = 3`."""
    with quietly():
        return replace_surrogates(f"{shorten(name, 80)}: {brief(value, Lens.on(name, disclosure))}")


def _is_secret(reference: str, value: Any, disclosure: Disclosure) -> bool:
    names = re.findall(r"[^\W\d][\w -]*", reference)[-1:]
    match kind_of(value):
        case "series" | "index":
            samples = table_of(value).head(frames.SECRET_SAMPLE).cells(0)
            names += [own] if type(own := getattr(value, "name", None)) is str else []
        case "collection":
            samples = stored_items(value, frames.SECRET_SAMPLE)
        case "array":
            samples = value.flat[: frames.SECRET_SAMPLE].tolist()
        case _:
            samples = [value]
    return any(disclosure.is_secret(name, samples) for name in names)


def profile(
    name: str, value: object, *, budget: int = 1200, disclosure: Disclosure = EVERYTHING
) -> Profile:
    """Describe a value within `budget` tokens, without changing, consuming or computing it.

    Args:
        name: The variable's name, or a reference that starts with it, such as `df.amount`.
    """
    limit = max(budget, 0) * CHARS_PER_TOKEN
    kind = kind_of(value)
    with quietly():
        if is_secret := attempt(lambda: _is_secret(name, value, disclosure), False):
            disclosure = disclosure._replace(values=False)
    page = Page(Lens.on(name, disclosure), limit)
    with quietly():
        if kind in ("mapping", "collection", "text"):  # Their content follows.
            page.add(f"{shorten(name, 80)}: {outline(value)}")
        else:
            page.add(headline(name, value, disclosure))
        page.add("It holds a secret, so its content is withheld." if is_secret else "")
        if kind == "scalar" and disclosure.values and " = " not in "".join(page.lines):
            page.add(literal(value, 200) if value is not None else "")
        try:
            if fits.is_fit(value):
                fits.write_fit(page, value)
            elif charts.chart_kind(value):
                charts.write_chart(page, value)
            elif kind in _WRITERS:
                _WRITERS[kind](page, value)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            page.add(f"Reading further raised {class_name(type(error))}.")
    return Profile(replace_surrogates("\n".join(page.lines))[:limit], tuple(page.images))
