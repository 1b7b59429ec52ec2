"""One call of `statistics`: copy its columns on the main thread, then work on the copies."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seshat_jupyter.core.errors import PlainError, ToolError
from seshat_jupyter.core.text import count, listed, shorten
from seshat_jupyter.tools.math.columns import Coded, Floats, NotNumbers, coded, floats
from seshat_jupyter.tools.math.comparisons import METHODS, Comparison, Method
from seshat_jupyter.tools.math.live import Named, Namespace, matched
from seshat_jupyter.tools.math.report import Refusal, Report
from seshat_jupyter.tools.math.summaries import Figures, Sample, describe, modes

MAX_GROUPS = 50
MAX_PERCENTILES = 101

_SAMPLE = "Spread is that of a sample (n − 1)."
_LINEAR = "Percentiles are interpolated linearly."
_CONVENTIONS = {
    "std_dev": _SAMPLE,
    "variance": _SAMPLE,
    "percentile": _LINEAR,
    "summary": f"{_SAMPLE} {_LINEAR}",
    "confidence_interval": "The interval of the mean is from Student's t.",
}
_SIDES = {"two-sided": "two-sided", "less": "one-sided (less)", "greater": "one-sided (greater)"}


@dataclass(frozen=True)
class StatisticsRequest:
    operation: str
    data: Sequence[float | None] | None
    variable: str | None
    column: str | None
    other: Sequence[float | None] | str | None
    by: str | None
    groups: Sequence[object]
    percentiles: Sequence[float]
    confidence: float
    alternative: str

    @property
    def live(self) -> bool:
        return bool(self.variable or self.by) or isinstance(self.other, str)

    def check(self) -> None:
        name, method, has_other = (
            self.operation,
            METHODS.get(self.operation),
            self.other is not None,
        )
        problems = {
            "Give either data, as numbers, or variable, as a name.": (
                (self.data is None) == (not self.variable)
            ),
            "column needs the table's name in variable.": self.column and not self.variable,
            f"{name} takes one sample. For groups, use by.": not method and has_other,
            f"{name} needs its second column in other, and takes no by.": (
                method and method.paired and (self.by or not has_other)
            ),
            f"{name} needs either a second sample in other, or a grouping column in by.": (
                method and has_other == bool(self.by)
            ),
            "groups names values of the column in by.": self.groups and not self.by,
            f"percentiles takes up to {MAX_PERCENTILES} numbers from 0 to 100.": (
                len(self.percentiles) > MAX_PERCENTILES
                or not all(0 <= p <= 100 for p in self.percentiles)
            ),
            "percentiles goes with the operations percentile and summary.": (
                self.percentiles and name not in ("percentile", "summary")
            ),
            "confidence is a share from 0.5 to 0.999999, such as 0.95.": (
                not 0.5 <= self.confidence <= 0.999999
            ),
        }
        if problem := next((text for text, applies in problems.items() if applies), None):
            raise Refusal(problem)


class Analysis:
    def __init__(self, request: StatisticsRequest, namespace: Namespace) -> None:
        self._request, self._notes = request, list[str]()
        self._method = METHODS.get(request.operation)
        first = Named("data", request.data)
        if request.variable and request.column:
            first = namespace.column(request.variable, request.column)
        elif request.variable:
            first = namespace.find(request.variable)
        self._name = first.name
        self._label: Callable[[int], str] | None = None
        try:
            self._values = floats(first.value, first.name)
            as_labels = request.operation == "mode" and _has_long_numbers(self._values)
        except NotNumbers:
            if not (as_labels := request.operation == "mode"):
                raise
        if as_labels:
            labelled = coded(first.value, first.name)
            self._values, self._label = labelled.codes, lambda n: _shown(labelled.label(n))
        if (given := request.by or request.other) is None:
            return
        second = namespace.beside(first, given) if isinstance(given, str) else Named("other", given)
        if by_row := bool(request.by or (self._method and self._method.paired)):
            second, self._notes = matched(first, second)
        self._second_name = second.name
        if request.by:
            self._grouping = coded(second.value, second.name)
        else:
            self._other = floats(second.value, second.name)
        rows = len(self._grouping.codes if request.by else self._other)
        if by_row and rows != len(self._values):
            raise Refusal(
                f"{first.name} has {count(len(self._values), 'row')} and {second.name} has "
                f"{rows:,}, but they must match row by row."
            )

    def report(self) -> Report:
        try:
            with np.errstate(over="raise"):
                return self._compare(self._method) if self._method else self._describe()
        except (OverflowError, FloatingPointError):
            raise ToolError("The values are too large to work with. Rescale them.") from None

    def _describe(self) -> Report:
        request = self._request
        samples = self._groups() if request.by else [self._clean(self._name, self._values)]
        if not any(sample.n for sample in samples):
            raise Refusal(f"{self._name} has no values to work on. {' '.join(self._notes)}".strip())
        found = [self._figures(sample) for sample in samples]
        title = f"{request.operation.replace('_', ' ').capitalize()} of {self._name}"
        notes = self._finished_notes(_CONVENTIONS.get(request.operation))
        if 0 < max(request.percentiles, default=0) < 1:
            notes.append("Percentiles run from 0 to 100: the median is 50, not 0.5.")
        if not request.by:
            return Report(title, list(found[0].items()), notes=notes)
        names = list({name: None for figures in found for name in figures})
        rows = [[s.name, *map(f.get, names)] for s, f in zip(samples, found, strict=True)]
        return Report(f"{title} by {self._second_name}", rows, ["group", *names], notes)

    def _figures(self, sample: Sample) -> Figures:
        request = self._request
        if request.operation == "mode":
            return modes(sample, self._label)
        return describe(request.operation, sample, request.percentiles, request.confidence)

    def _compare(self, method: Method) -> Report:
        request = self._request
        if method.paired:
            first, second = self._pairs()
        elif request.by:
            first, second = self._groups()
        else:
            first = self._clean(self._name, self._values)
            second = self._clean(self._second_name, self._other)
        if min(first.n, second.n) < 2:
            raise Refusal(
                f"Each sample needs at least 2 values, and they have {first.n:,} and "
                f"{second.n:,}. {' '.join(self._notes)}".strip()
            )
        sizes = [("pairs", first.n)]
        if not method.paired:
            sizes = [("n, first", first.n), ("n, second", second.n)]
        figures = method.run(Comparison(first, second, request.confidence, request.alternative))
        if figures["p-value"] == 0:
            figures["p-value"] = "below 1e-300"
        of = f" of {self._name} by {self._second_name}" if request.by else ""
        title = f"{method.title}{of}: {first.name} (first) and {second.name} (second)"
        said = f"The p-value is {_SIDES[request.alternative]}."
        if request.alternative != "two-sided" and any("CI" in name for name in figures):
            said += " The interval is two-sided."
        if any("difference" in name for name in figures):
            said += " The difference is first minus second."
        return Report(title, [*sizes, *figures.items()], notes=self._finished_notes(said))

    def _clean(self, name: str, values: Floats) -> Sample:
        kept = values[np.isfinite(values)]
        if len(kept) < len(values):
            missing = int(np.isnan(values).sum())
            kinds = (
                (missing, "missing value"),
                (len(values) - len(kept) - missing, "infinite value"),
            )
            dropped = " and ".join(count(n, kind) for n, kind in kinds if n)
            self._notes.append(f"Left out {dropped} of {len(values):,} in {name}.")
        return Sample(name, kept)

    def _pairs(self) -> tuple[Sample, Sample]:
        complete = np.isfinite(self._values) & np.isfinite(self._other)
        first = Sample(self._name, self._values[complete])
        if dropped := len(self._values) - first.n:
            self._notes.append(
                f"Left out {count(dropped, 'pair')} of {len(self._values):,} "
                "with a missing or infinite value."
            )
        return first, Sample(self._second_name, self._other[complete])

    def _groups(self) -> list[Sample]:
        codes, chosen = self._grouping.codes, self._chosen(self._grouping)
        if unlabelled := int(np.isnan(codes).sum()):
            self._notes.append(f"Left out {count(unlabelled, 'row')} with no {self._second_name}.")
        parts = [(label, self._values[codes == code]) for label, code in chosen]
        samples = [Sample(label, part[np.isfinite(part)]) for label, part in parts]
        rows = sum(len(part) for _, part in parts)
        if dropped := rows - sum(sample.n for sample in samples):
            self._notes.append(
                f"Left out {count(dropped, 'missing or infinite value')} of {rows:,} "
                f"in {self._name}."
            )
        return samples

    def _chosen(self, grouping: Coded) -> list[tuple[str, int]]:
        wanted, name, size = self._request.groups, self._second_name, grouping.size
        has = f"{name} has {count(size, 'group')}"
        if len(wanted) > MAX_GROUPS or size > (10_000 if wanted else MAX_GROUPS):
            raise Refusal(f"{has}: too many. Name up to {MAX_GROUPS} in groups, or use code.")
        labels: list[Any] = [grouping.label(code) for code in range(size)]
        try:
            order = sorted(range(size), key=labels.__getitem__)
        except TypeError:
            order = list(range(size))
        known = listed([_shown(labels[code]) for code in order], 12)
        codes = [_code_of(group, labels) for group in wanted] if wanted else order
        if None in codes:
            raise _with_labels(f"{name} lacks a group that groups names.", known)
        if self._method and not len(codes) == len(set(codes)) == 2:
            raise _with_labels(f"{has}, and the test takes two. Name them in groups.", known)
        return [(_shown(labels[code]), code) for code in dict.fromkeys(codes) if code is not None]

    def _finished_notes(self, convention: str | None) -> list[str]:
        complete = not any(note.startswith("Left out") for note in self._notes)
        return [*self._notes, *["No values were missing."] * complete, *filter(None, [convention])]


def _has_long_numbers(values: Floats) -> bool:
    """As floats, different 64-bit ids would count as one."""
    known = Sample("", values[np.isfinite(values)])
    return max(map(abs, known.extremes)) >= 1e15


def _shown(label: object) -> str:
    return shorten(str(label), 60) or "(empty)"


def _code_of(group: object, labels: Sequence[object]) -> int | None:
    """A model may write 1 or "1" for 1.0, and "true" for True."""
    texts = [str(label) for label in labels]
    for form in (str, str.lower, _as_number):
        forms = [form(text) for text in texts]
        if forms.count(wanted := form(str(group))) == 1:
            return forms.index(wanted)
    return None


def _as_number(text: str) -> object:
    try:
        value = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return text
    return text if math.isnan(value) else value


def _with_labels(message: str, labels: str) -> ToolError:
    return PlainError(f"{message} It has: {labels or 'none'}.", message)
