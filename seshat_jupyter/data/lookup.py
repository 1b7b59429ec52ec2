"""Finding what a reference such as `df["unit price"]` names, without evaluating anything."""

import ast
from collections.abc import Iterable, Mapping
from typing import Any

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.text import count, shorten, unknown_name
from seshat_jupyter.data.brief import Lens, engine_name, literal, outline, withheld
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.data.kinds import classify, is_lazy, library_of
from seshat_jupyter.data.static import (
    builtin_base,
    instance_attributes,
    is_a,
    stored_items,
    stored_length,
)
from seshat_jupyter.system.attempts import attempt, quietly

_MAX_REFERENCE = 1_000
_MAX_CANDIDATES = 5_000
_ABSENT = object()


class InAnEngine(ToolError):
    """The reference goes into `value`, which is lazy."""

    def __init__(self, message: str, value: object) -> None:
        super().__init__(message)
        self.value = value


def resolve(
    variables: Mapping[str, object], reference: str, disclosure: Disclosure = EVERYTHING
) -> object:
    """Follow a name through columns, keys, indices and stored attributes.

    Raises:
        ToolError: The reference is an expression, or names nothing.
    """
    name, steps = _parse(reference)
    if name not in variables:
        raise ToolError(unknown_name("variable", name, variables))
    value, path, lens = variables[name], name, Lens(name, disclosure)
    for is_attribute, key in steps:
        with quietly():
            found = attempt(lambda: _step(value, key, is_attribute), _ABSENT)  # noqa: B023
        if found is _ABSENT:
            said = _explain(value, path, key, is_attribute, lens)
            raise InAnEngine(said, value) if is_lazy(value) else ToolError(said)
        value = found
        path += f".{key}" if is_attribute else f"[{literal(key, 80)}]"
    return value


def _parse(reference: str) -> tuple[str, list[tuple[bool, Any]]]:
    refusal = ToolError(
        f"{shorten(reference, 80)!r} is not a variable or a part of one. Give a name such as df, "
        "df.amount, df['unit price'] or results['a'][0]; run code to evaluate anything else."
    )
    if len(reference) > _MAX_REFERENCE:
        raise refusal
    steps: list[tuple[bool, Any]] = []
    try:
        with quietly():
            node = ast.parse(reference.strip(), mode="eval").body
        while isinstance(node, ast.Attribute | ast.Subscript):
            if isinstance(node, ast.Attribute):
                steps.append((True, node.attr))
            else:
                key = ast.literal_eval(node.slice)
                hash(key)
                steps.append((False, key))
            node = node.value
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise refusal from None
    if not isinstance(node, ast.Name):
        raise refusal
    return node.id, steps[::-1]


def _step(value: Any, key: Any, is_attribute: bool) -> object:
    kind, library = classify(type(value))
    if is_lazy(value):
        return _ABSENT
    if kind == "frame":
        return _column(value, key, is_attribute)
    if is_attribute:
        return _attributes(value).get(key, _ABSENT)
    if kind == "mapping":
        return dict.get(value, key, _ABSENT)  # A defaultdict gains no key.
    if kind == "series" and library == "pandas":
        by_label = key in value.index or value.index.dtype.kind in "iuf"
        return value.loc[key] if by_label else value.iloc[key]
    if kind == "array":
        return value[key]
    if type(key) is not int:
        return _ABSENT
    if kind in ("series", "index"):
        return value[key].as_py() if library == "pyarrow" else value[key]
    return builtin_base(value).__getitem__(value, key)


def _column(frame: Any, key: Any, is_attribute: bool) -> object:
    is_pandas = library_of(frame) == "pandas"
    if key in (frame.columns if is_pandas else _labels(frame)):
        return frame[key]
    if is_pandas and is_attribute and key in ("index", "columns"):
        return getattr(frame, key)
    return _ABSENT


def _labels(frame: Any) -> list[Any]:
    return list(frame.column_names if library_of(frame) == "pyarrow" else frame.columns)


def _attributes(value: Any) -> dict[str, Any]:
    found = instance_attributes(value)
    if is_a(value, tuple) and (fields := getattr(type(value), "_fields", None)):
        found |= zip(fields, stored_items(value, len(fields)), strict=True)
    if is_a(value, dict) and type(value) is not dict:
        # Results such as scikit-learn's Bunch show their keys as attributes.
        pairs = stored_items(value, _MAX_CANDIDATES)
        found |= {key: item for key, item in pairs if type(key) is str}
    return {name: item for name, item in found.items() if not name.startswith("_")}


def _explain(value: Any, path: str, key: Any, is_attribute: bool, lens: Lens) -> str:
    if is_lazy(value):
        return (
            f"The data of {path} lives in {engine_name(value)}. "
            f"Inspect {path} itself for its schema, or run code for a part of it."
        )
    hint = attempt(lambda: _hint(value, key, is_attribute, lens), None)
    return f"{path} ({outline(value)}): {hint or f'[{literal(key)}] cannot be looked up here.'}"


def _hint(value: Any, key: Any, is_attribute: bool, lens: Lens) -> str | None:
    kind, _ = classify(type(value))
    no_code = " Properties and methods are not evaluated; run code for those."
    if kind == "frame":
        labels = _labels(value)[:_MAX_CANDIDATES]
        shown = [label for label in labels if lens.label(label) is not None]
        hint = _nearest("column", key, shown)
        if len(shown) < len(labels):
            hint += f" It has {withheld(len(labels) - len(shown))}."
        return hint + (no_code if is_attribute and hasattr(type(value), key) else "")
    if is_attribute:
        names = _attributes(value) if lens.values or kind != "mapping" else {}
        return _nearest("attribute", key, filter(lens.label, names)) + no_code
    if kind == "mapping":
        pairs = stored_items(value, _MAX_CANDIDATES) if lens.values else []
        return _nearest("key", key, (stored for stored, _ in pairs))
    if type(key) is int and is_a(value, list, tuple):
        return f"Index {literal(key)} is out of range for {count(stored_length(value), 'item')}."
    return None


def _nearest(noun: str, key: object, candidates: Iterable[object]) -> str:
    def plain(label: Any) -> str:
        return label if type(label) is str and label.isidentifier() else literal(label, 80)

    wanted = key if type(key) is str else literal(key)
    return unknown_name(noun, wanted, [plain(label)[:100] for label in candidates])
