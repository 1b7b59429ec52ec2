"""Profiles of containers, text, code and objects of any other class."""

import gc
import inspect
from collections import Counter
from collections.abc import Iterator
from typing import Any

from seshat_jupyter.core.text import clip, shorten, strip_ansi
from seshat_jupyter.data.brief import Lens, brief, literal, outline, type_name
from seshat_jupyter.data.engines import advice
from seshat_jupyter.data.kinds import is_lazy, kind_of
from seshat_jupyter.data.profile.page import Page
from seshat_jupyter.data.static import (
    builtin_base,
    class_field,
    class_member,
    class_members,
    class_name,
    instance_attributes,
    is_a,
    is_proxy,
    stored_items,
    stored_length,
)
from seshat_jupyter.system.attempts import attempt

_ITEMS_COUNTED = 10_000
_ITEMS_SHOWN = 50
_MAX_REACHABLE = 2_000
_MAX_REPR = 1_500
_CLIP_NOTE = 50


def write_container(page: Page, container: Any) -> None:
    lens = page.lens
    if builtin_base(container) is range:
        page.add(literal(container) if lens.values else "")
        return
    total, entries = stored_length(container), stored_items(container, _ITEMS_COUNTED)
    keys: list[Any] | None = None
    if builtin_base(container) is dict:
        keys, entries = [key for key, _ in entries], [item for _, item in entries]
    scope = f" of the first {len(entries):,}" if len(entries) < total else ""
    for title, members in (("Key types", keys or []), ("Item types", entries)):
        types = Counter(map(type_name, members)).most_common()
        page.add_listing(title + scope, (f"{n:,} {name}" for name, n in types), len(types), 200)
    _add_advice(page, entries)
    is_named = keys is not None or class_member(type(container), "_fields") is not None
    if not is_named and all(kind_of(item) in ("scalar", "text") for item in entries):
        if lens.values:
            page.add_listing("Items", (literal(item, 80) for item in entries), total, 1_000)
        return
    names = _item_names(container, keys, lens)
    lines = (f"- {name}: {_item(item, lens)}" for name, item in zip(names, entries, strict=False))
    page.add_lines(lines, total, "item")


def _item_names(container: Any, keys: list[Any] | None, lens: Lens) -> Iterator[str]:
    fields = class_member(type(container), "_fields") or ()
    for position in range(_ITEMS_SHOWN):
        if keys is not None and position < len(keys):
            yield literal(keys[position], 60) if lens.values else f"item {position}"
        else:
            yield (position < len(fields) and lens.label(fields[position])) or f"[{position}]"


def _item(value: Any, lens: Lens) -> str:
    if lens.values and kind_of(value) in ("scalar", "text", "mapping", "collection"):
        text = literal(value, 160)
        return f"{text} ({outline(value)})" if "…" in text else text
    return brief(value, lens)


def _add_advice(page: Page, members: list[Any]) -> None:
    for sentence in dict.fromkeys(advice(member) for member in members if is_lazy(member)):
        page.add(sentence)


def write_text(page: Page, text: Any) -> None:
    if not page.lens.values:
        return
    if kind_of(text) == "bytes":
        page.add(f"Starts with {literal(text, 100)}")
    elif len(quoted := literal(text, 200)) <= page.room and stored_length(text) <= 200:
        page.add(quoted)
    else:
        page.add(clip(str.__str__(text), max(page.room - _CLIP_NOTE, 0)))


def write_function(page: Page, function: Any) -> None:
    if kind_of(plain := getattr(function, "__func__", function)) != "function":
        return
    page.add(f"{shorten(plain.__name__, 80)}{_signature(function, page.lens)}")
    if page.lens.values and is_a(plain.__doc__, str):
        page.add(_docstring(plain.__doc__, page.room // 2))
    if page.lens.values and (source := attempt(lambda: inspect.getsource(plain), "")):
        page.add(clip(source.rstrip(), max(page.room - _CLIP_NOTE, 0)))


def _docstring(text: str, room: int) -> str:
    return shorten(inspect.cleandoc(text[:2_000]).partition("\n\n")[0], max(min(room, 400), 1))


def _signature(function: Any, lens: Lens) -> str:
    """Write parameters without their annotations, which can hold values, as `Literal` does."""
    if (signature := attempt(lambda: inspect.signature(function), None)) is None:
        return "(…)"
    parts = []
    for name, parameter in signature.parameters.items():
        stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(parameter.kind.name, "")
        default = ""
        if parameter.default is not parameter.empty:
            default = f"={literal(parameter.default) if lens.values else '…'}"
        parts.append(f"{stars}{name}{default}")
    return f"({', '.join(parts)})"


def write_class(page: Page, cls: type) -> None:
    bases = ", ".join(map(class_name, class_field(cls, "__bases__")))
    page.add(f"class {class_name(cls)}({bases})")
    if kind_of(initializer := class_member(cls, "__init__")) == "function":
        page.add(f"__init__{_signature(initializer, page.lens)}")
    if page.lens.values and type(text := class_field(cls, "__dict__").get("__doc__")) is str:
        page.add(_docstring(text, page.room // 2))
    _add_methods(page, cls)


def _add_methods(page: Page, cls: type) -> None:
    names = {
        name: None
        for members in class_members(cls)
        for name, member in members.items()
        if not name.startswith("_")
        and (kind_of(member) == "function" or is_a(member, property, classmethod, staticmethod))
    }
    page.add_listing("Methods and properties", names, len(names))


def write_module(page: Page, module: Any) -> None:
    stored = instance_attributes(module)
    facts = (stored.get("__name__"), stored.get("__version__"))
    page.add(" ".join(shorten(fact, 80) for fact in facts if type(fact) is str))


def write_object(page: Page, value: Any) -> None:
    lens = page.lens
    if lens.values and class_member(type(value), "__repr__") and _repr_is_cheap(value):
        text = attempt(lambda: str.__str__(repr(value)), "Its __repr__ raised an error.")
        page.add(strip_ansi(clip(text, min(_MAX_REPR, page.room // 2))))
    stored = {n: item for n, item in instance_attributes(value).items() if not n.startswith("_")}
    _add_advice(page, list(stored.values()))
    shown = [(label, item) for name, item in stored.items() if (label := lens.label(name))]
    lines = (f"- {label}: {_item(item, lens)}" for label, item in shown[:_ITEMS_SHOWN])
    page.add_lines(lines, len(stored), "attribute", reserve=min(200, page.room // 4))
    _add_methods(page, type(value))


def _repr_is_cheap(value: object) -> bool:
    """Tell whether an object is small, and holds nothing that its `repr` might compute or load."""
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        kind = kind_of(item)
        if id(item) in seen or kind in ("scalar", "text", "bytes", "class", "module"):
            continue
        seen.add(id(item))
        if kind == "function" and not inspect.ismethod(item):
            continue
        if kind in ("frame", "series", "index", "array"):
            return False  # Its cells can be anything, and the attribute list says more.
        if kind == "iterator" or is_lazy(item) or is_proxy(item):
            return False
        if builtin_base(item) not in (None, range) and stored_length(item) > _MAX_REACHABLE:
            return False
        pending += gc.get_referents(item)
        if len(seen) > _MAX_REACHABLE:
            return False
    return True
