"""Gives each figure of an answer its source, says that it has none, or leaves it alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from seshat_jupyter.core.numbers import Number
from seshat_jupyter.runtime.numbers import arithmetic
from seshat_jupyter.runtime.numbers.arithmetic import Results, Term, term
from seshat_jupyter.runtime.numbers.figures import Figure, Kind
from seshat_jupyter.runtime.numbers.notation import DOWNWARD
from seshat_jupyter.runtime.numbers.passage import Passage, Value, stands_alone, values_in
from seshat_jupyter.runtime.numbers.rounding import Span, is_exact, spans

# How many fits luck alone would give. Up to the first, what fits is named as the source. Up to
# the second, a calculation that fits still spares the figure its mark.
_CONVINCING, _POSSIBLE = 0.1, 4.0
_FAR_FETCHED = 0.2  # The least for numbers that have nothing to do with each other.
_NEIGHBOURS = 8
_OPERANDS = 30
_TABLES = 3
_FEW = 6
_LONE = 2
_MOST_HITS = 200
# As `_words` cuts them.
_FILLERS = {
    "the", "and", "for", "are", "was", "were", "has", "have", "with", "that", "this", "from",
    "than", "but", "not", "its", "about", "each", "per", "what", "how", "which", "print", "step",
    "run", "pytho", "turn", "turns", "earli",
}  # fmt: skip
_MOST_WORKED_OUT = 200


@dataclass(frozen=True)
class Source:
    """A passage, and what a person calls it.

    Attributes:
        current: It is of the turn that the answer ends.
        topic: The prompt and the answer of its turn.
        quotable: The person has it in the same place as the answer, so a line of it may be shown.
    """

    passage: Passage
    name: str
    current: bool = True
    quotable: bool = False
    topic: str = ""


class _Hit(NamedTuple):
    source: Source
    value: Value
    exact: bool
    shared_words: int

    def rank(self) -> tuple[bool, bool, int, bool]:
        role = self.source.passage.role
        return role != "code", self.exact, self.shared_words, role == "output"

    def describe(self) -> str:
        passage, (_, start, end) = self.source.passage, self.value
        shown = passage.around(self.value) if self.source.quotable else passage.text[start:end]
        return f"{self.source.name}\n{shown}"


def trace(figures: Sequence[Figure], sources: Sequence[Source]) -> tuple[Number, ...]:
    """`sources` are the newest first. A figure about which nothing can be said is left out."""
    hits = [_best_hit(figure, sources) for figure in figures]
    sums, open_places = _Sums(figures, hits, sources), []
    found: dict[int, str | None] = {}
    for place, (figure, hit) in enumerate(zip(figures, hits, strict=True)):
        if hit:
            found[place] = hit.describe() if _is_telling(figure, hit) else None
        elif _has_the_wrong_sign(figure, sources):
            found[place] = ""
        elif not (_is_everything(figure) or sums.could_be_counted(figure)):
            found[place] = ""
            open_places.append(place)
    # Twice, as an answer may give a result before the steps that lead to it.
    for place in open_places[:_MOST_WORKED_OUT] * 2:
        if found[place] == "":
            found[place] = sums.work_out(place)
    stated = ((figures[place], source) for place, source in found.items() if source is not None)
    return tuple(Number(f.text, f.start, f.start + len(f.text), source) for f, source in stated)


def _best_hit(figure: Figure, sources: Sequence[Source]) -> _Hit | None:
    sizes = list(spans(figure, (*figure.factors, *figure.unsaid_factors)))
    words = _words(figure.sentence)

    def hits_in(some: Iterable[Source]) -> Iterator[_Hit]:
        for source in some:
            for value, exact in _fitting(figure, sizes, source.passage):
                yield _Hit(source, value, exact, len(words & _words(source.passage.around(value))))

    if best := max(hits_in(s for s in sources if s.current), key=_Hit.rank, default=None):
        return best
    earlier = [source for source in sources if not source.current]
    hits = sorted(islice(hits_in(earlier), _MOST_HITS), key=_Hit.rank, reverse=True)
    # A long conversation has nearly every short number somewhere, so it must be about the same.
    rivals = ((span, sum(s.passage.count_near(span.stated) for s in earlier)) for span in sizes)
    if hits and sum(span.chance_among(count - 1) for span, count in rivals) > _CONVINCING:
        words |= _asked(sources)
        hits = [hit for hit in hits if hit.shared_words or _is_about(hit.source, figure, words)]
    return hits[0] if hits else None


def _is_about(source: Source, figure: Figure, words: set[str]) -> bool:
    said_before = re.search(rf"(?<![\d.,]){re.escape(figure.text)}(?![.,]?\d)", source.topic)
    return bool(said_before or words & _words(f"{source.name} {source.topic}"))


def _fitting(figure: Figure, sizes: list[Span], passage: Passage) -> Iterator[tuple[Value, bool]]:
    for low, stated, high in sizes:
        for value in (*passage.between(low, high), *passage.between(-high, -low)):
            exact = is_exact(value.value, stated)
            if (exact or passage.role != "code") and _signs_agree(figure, value, passage):
                yield value, exact


def _signs_agree(figure: Figure, value: Value, passage: Passage) -> bool:
    if figure.negative == (value.value < 0) or not value.value:
        return True
    if figure.negative:
        return bool(DOWNWARD.search(passage.around(value)))
    return figure.downward


def _has_the_wrong_sign(figure: Figure, sources: Sequence[Source]) -> bool:
    """For one with no source. That slip is far likelier than any calculation that fits."""
    outputs = [s.passage for s in sources if s.current and s.passage.role == "output"]
    return not figure.is_small_count and any(
        passage.between(low, high, 1) or passage.between(-high, -low, 1)
        for low, _, high in spans(figure, figure.factors)
        for passage in outputs
    )


def _words(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[^\W\d_]{3,}", text.lower())} - _FILLERS


def _is_telling(figure: Figure, hit: _Hit) -> bool:
    """Nearly every table has a 3 in it."""
    if not figure.is_small_count:
        return True
    few = len(hit.source.passage) <= _FEW and hit.source.current
    return few or (hit.exact and hit.shared_words > 0)


def _is_everything(figure: Figure) -> bool:
    return figure.kind == "percent" and figure.readings[0] in ((100, 1), (0, 1))


class _Sums:
    """What can be counted in, or worked out from, the numbers that an answer has at hand."""

    def __init__(
        self, figures: Sequence[Figure], hits: Sequence[_Hit | None], sources: Sequence[Source]
    ) -> None:
        self._figures = figures
        self._known = {
            n: _operand(figures[n], hit.value.value) for n, hit in enumerate(hits) if hit
        }
        self._hits = hits
        cited = [hit.source.passage for hit in hits if hit and hit.source.passage.role == "output"]
        outputs = _at_hand(sources)
        given = [s.passage for s in sources if s.current and s.passage.role == "given"]
        self._outputs = list(dict.fromkeys([*cited, *outputs]))[:_TABLES]
        self._given = given
        self._wide: dict[Kind, list[Results]] = {}

    def could_be_counted(self, figure: Figure) -> bool:
        if not figure.is_count:
            return False
        count = figure.readings[0].value
        if figure.is_small_count:
            return any(max(count, 2) <= size for size in self._sizes)
        return any(count <= size <= count + 3 for size in self._sizes)  # A table has a header.

    def work_out(self, place: int) -> str | None:
        """Say how, or return "" if nothing fits and None if what fits may be a coincidence."""
        figure, possible, chance = self._figures[place], False, 0.0
        for results in self._candidates(place):
            fit = results.fit(figure)
            chance += max(fit.chance, results.least_chance)
            if fit.written and chance <= _CONVINCING:
                self._note(place)
                return f"No code computed this. It agrees with\n{fit.written}"
            if possible := bool(fit.written) and chance <= _POSSIBLE:
                break
        if not possible:
            return ""
        self._note(place)
        return None

    def _note(self, place: int) -> None:
        """The next step of a calculation may start from this one."""
        figure = self._figures[place]
        self._known[place] = _operand(figure, figure.readings[0].value)

    def _candidates(self, place: int) -> Iterator[Results]:
        """The fewest come first, as a fit among them says most."""
        kind = self._figures[place].kind
        nearest = sorted(self._known, key=lambda other: abs(other - place))
        # One that was worked out may come again, in another unit.
        yield Results(self._known[n] for n in nearest[:2] if not self._hits[n] and kind == "plain")
        for size in (2, 4, _NEIGHBOURS):
            near = [self._known[other] for other in sorted(nearest[:size])]
            yield Results([*arithmetic.combined(near, kind), *arithmetic.runs(near, kind)])
        for other in nearest[:2]:
            yield Results(arithmetic.combined(self._beside(other), kind))
        if kind not in self._wide:
            columns = self._columns
            self._wide[kind] = [
                Results(t for column in columns for t in arithmetic.summaries(column, kind)),
                Results(
                    t for c in columns for t in arithmetic.combined(_terms(c[:_OPERANDS]), kind)
                ),
                Results(arithmetic.combined(self._operands, kind), _FAR_FETCHED),
            ]
        yield from self._wide[kind]
        worked_out = [self._known[other] for other in nearest[:2] if not self._hits[other]]
        if worked_out and len(self._operands) <= _NEIGHBOURS:
            yield Results(arithmetic.combined([*worked_out, *self._operands], kind))

    def _beside(self, place: int) -> list[Term]:
        """The numbers in the same row as a figure's source."""
        if (hit := self._hits[place]) is None:
            return []
        passage = hit.source.passage
        return [term(found.value) for found in values_in(passage.around(hit.value), passage.role)]

    @cached_property
    def _columns(self) -> list[list[float]]:
        found = (column for p in self._outputs for column in arithmetic.columns_in(p.text))
        return list(found)[:_OPERANDS]

    @cached_property
    def _operands(self) -> list[Term]:
        short = [passage for passage in (*self._outputs, *self._given) if len(passage) <= _OPERANDS]
        values = dict.fromkeys(
            v.value for p in short for v in p.values() if stands_alone(p.text, v)
        )
        totals = [arithmetic.total(column) for column in self._columns[:_TABLES]]
        return [*_terms(list(values)[:_OPERANDS]), *totals]

    @cached_property
    def _sizes(self) -> list[int]:
        """How many lines, and how many items in a line, there are to count."""
        texts = [passage.text for passage in (*self._outputs, *self._given)]
        lines = [text.partition("\n[Changed]")[0].splitlines() for text in texts]
        items = [line.count(",") + 1 for some in lines for line in some]
        items += [len(line.split()) for some in lines for line in some if line.startswith("[")]
        return [*map(len, lines[: len(self._outputs)]), *items]


def _at_hand(sources: Sequence[Source]) -> list[Passage]:
    """This turn's outputs and a lone result before them, or else the likeliest earlier outputs."""
    outputs = [source for source in sources if source.passage.role == "output"]
    if not outputs or outputs[0].current:
        current = [source.passage for source in outputs if source.current]
        before = [source.passage for source in outputs[len(current) :][:1]]
        return current + [passage for passage in before if len(passage) <= _LONE]
    asked = _asked(sources)
    closest = max(outputs[:_MOST_HITS], key=lambda source: len(asked & _words(source.topic)))
    return [closest.passage, outputs[0].passage]


def _asked(sources: Sequence[Source]) -> set[str]:
    return _words(next((source.topic for source in sources if source.current), ""))


def _operand(figure: Figure, value: float) -> Term:
    """A percentage is calculated with as a fraction."""
    in_hundredths = figure.kind == "percent" and abs(value) > figure.readings[0].value / 10
    return term(value / 100 if in_hundredths else value)


def _terms(values: Sequence[float]) -> list[Term]:
    return list(map(term, values))
