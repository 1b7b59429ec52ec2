"""Profiles of scikit-learn style estimators and pipelines."""

import inspect
from collections.abc import Iterator
from typing import Any

from seshat_jupyter.data.brief import (
    Lens,
    is_fitted,
    learned_attributes,
    literal,
    number,
    outline,
    withheld,
)
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.profile.page import Page
from seshat_jupyter.data.static import instance_attributes, is_a
from seshat_jupyter.system.attempts import attempt

_MAX_DEPTH = 4
_MAX_STEPS = 30


def write_estimator(page: Page, estimator: Any) -> None:
    if settings := _settings(estimator, page.lens):
        page.add(f"Parameters that differ from the defaults: {settings}")
    steps = list(_steps(estimator, page.lens, depth=0))
    page.add_lines(steps, len(steps), "step", reserve=page.room // 3)
    if not is_fitted(estimator):
        return
    # A pipeline has these as properties, which read its first step.
    if is_a(features := attempt(lambda: estimator.n_features_in_, None), int):
        page.add(f"Input features: {features:,}")
    names = attempt(lambda: list(estimator.feature_names_in_), [])
    shown = [label for name in names if (label := page.lens.label(name))]
    page.add_listing("Feature names", shown, len(shown))
    if len(shown) < len(names):
        page.add(f"Fitted on {withheld(len(names) - len(shown))}.")
    while is_a(chain := instance_attributes(estimator).get("steps"), list) and chain:
        estimator = chain[-1][1]
    learned = learned_attributes(estimator)
    learned.pop("feature_names_in_", None)
    learned.pop("n_features_in_", None)
    if learned:
        page.add(f"Learned by {type(estimator).__name__}:")
        lines = (f"- {name}: {_learned(item, page.lens)}" for name, item in learned.items())
        page.add_lines(lines, len(learned), "attribute")


def _learned(value: Any, lens: Lens) -> str:
    if not lens.values:
        return outline(value)
    if kind_of(value) == "array" and value.size:
        start = ", ".join(map(number, value.flat[:10].tolist()))
        return f"shape {value.shape}, [{start}{', …' if value.size > 10 else ''}]"
    return number(value) if is_a(value, float) else literal(value, 100)


def _settings(estimator: Any, lens: Lens) -> str:
    signature = attempt(lambda: inspect.signature(type(estimator).__init__), None)
    stored = instance_attributes(estimator)
    nested = {name for name, _, _ in _parts(estimator)}
    changed = [
        name
        for name, parameter in (signature.parameters.items() if signature else ())
        if name in stored
        and name not in nested
        and literal(stored[name], 100) != literal(parameter.default, 100)
    ]
    return ", ".join(f"{n}={literal(stored[n], 80)}" if lens.values else n for n in changed[:20])


def _parts(estimator: Any) -> Iterator[tuple[str, str, Any]]:
    """Yield the parameter, name and value of each estimator inside another."""
    stored = instance_attributes(estimator)
    for name, value in stored.items():
        if name.startswith("_") or name.endswith("_"):
            continue
        # Ensembles and column transformers fit clones, which they keep under `name_`.
        fitted: Any = stored.get(f"{name}_")
        if kind_of(value) == "estimator":
            yield name, name, value
        elif _is_named_list(value):
            for step in (fitted if _is_named_list(fitted) else value)[:_MAX_STEPS]:
                yield name, step[0], step[1:]


def _is_named_list(value: Any) -> bool:
    return (
        type(value) is list
        and all(type(step) is tuple and len(step) > 1 for step in value[:_MAX_STEPS])
        and any(kind_of(step[1]) == "estimator" for step in value[:_MAX_STEPS])
    )


def _steps(estimator: Any, lens: Lens, depth: int) -> Iterator[str]:
    for position, (parameter, name, part) in enumerate(_parts(estimator)):
        step, *columns = part if type(part) is tuple else (part,)
        # Steps are often named after the columns that they handle.
        label = parameter if name == parameter else lens.label(name) or f"step {position}"
        line = f"{'  ' * depth}- {label}: "
        if kind_of(step) != "estimator":
            yield line + (literal(step) if lens.values else outline(step))
            continue
        line += f"{type(step).__name__}({_settings(step, lens)})"
        if columns and type(columns[0]) is list:
            shown = [text for column in columns[0][:12] if (text := lens.label(column))]
            more = [f"… {len(columns[0]) - len(shown):,} more"] * (len(shown) < len(columns[0]))
            line += f" on {', '.join(shown + more)}"
        yield line
        if depth < _MAX_DEPTH:
            yield from _steps(step, lens, depth + 1)
