"""Gives each figure of an answer its source, says that it has none, or leaves it alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

from seshat_jupyter.core.numbers import Number
from seshat_jupyter.runtime.numbers import arithmetic
from seshat_jupyter.runtime.numbers.arithmetic import Term, across, in_one_step, runs, term
from seshat_jupyter.runtime.numbers.figures import Figure, Kind
from seshat_jupyter.runtime.numbers.notation import DOWNWARD, YEARS
from seshat_jupyter.runtime.numbers.passage import Passage, Value, row_of, sizes_in, stands_alone
from seshat_jupyter.runtime.numbers.rounding import Results, Span, is_a_slip, is_exact, spans

# How many fits luck alone would give. Up to each of these, a calculation that fits
_CONVINCING = 0.1  # is named as the source,
_FAR_FETCHED = 0.2  # spares a figure its mark, however many steps it takes,
_DOUBTED = 0.3  # does so though the figure looks miscopied,
_IN_COMPANY = 2.0  # does so in several steps, beside other figures that were worked out,
_POSSIBLE = 8.0  # or does so in one step.
# Numbers that belong together, those that may not, and calculations of several steps.
_NATURAL, _LOOSE, _DEEP = range(3)
_ROUND = re.compile(r"[15]0+(?:,000)?%?|1,000")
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
        elif not (figure.is_excused or sums.could_be_counted(figure)):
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
    sources = [s for s in sources if figure.is_in_bytes or s.passage.role != "listing"]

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


class _Sums:
    """What can be counted in, or worked out from, the numbers that an answer has at hand.

    With enough operands, some sum fits any figure. So each fit has its odds of being luck.
    """

    def __init__(
        self, figures: Sequence[Figure], hits: Sequence[_Hit | None], sources: Sequence[Source]
    ) -> None:
        self._figures, self._hits = figures, hits
        self._known = {
            n: _operand(figures[n], h.value.value)
            for n, h in enumerate(hits)
            if h and _is_telling(figures[n], h)
        }
        cited = [hit.source.passage for hit in hits if hit and hit.source.passage.role == "output"]
        self._outputs = list(dict.fromkeys([*cited, *_at_hand(sources)]))[:_TABLES]
        self._inputs = [s.passage for s in sources if s.current and s.passage.role != "output"]
        values = (v for p in self._outputs if len(p) <= _MOST_HITS for v in p.values())
        self._uncited = [v.value for v in {*values} - {hit.value for hit in hits if hit}]
        self._wide = cache(self._from_the_outputs)

    def could_be_counted(self, figure: Figure) -> bool:
        count = figure.readings[0].value
        if figure.is_small_count:
            return any(max(count, 2) <= size for size in self._sizes)
        # A table has a header.
        return figure.is_count and any(count <= size <= count + 3 for size in self._sizes)

    def work_out(self, place: int) -> str | None:
        """Say how, or return "" if nothing fits and None if what fits may be a coincidence."""
        figure, chance = self._figures[place], 0.0
        places = sorted(self._known, key=lambda other: abs(other - place))[:_NEIGHBOURS]
        deep = _IN_COMPANY if any(not self._hits[n] for n in places[:4]) else _FAR_FETCHED
        limits = _POSSIBLE, _POSSIBLE, deep
        if any(is_a_slip(figure, value) for value in self._uncited):
            limits = _DOUBTED, _DOUBTED, _CONVINCING / 2
        for tier, results in self._candidates(figure, places):
            fit, odds = results.fit(figure)
            chance += odds if tier == _NATURAL else max(odds, _FAR_FETCHED)
            if fit and odds <= limits[tier]:
                self._known[place] = term(fit.value)  # The next step may start from this one.
                agrees = f"No code computed this. It agrees with\n{fit.written}"
                return agrees if chance <= _CONVINCING else None
        return ""

    def _candidates(self, figure: Figure, places: list[int]) -> Iterator[tuple[int, Results]]:
        """The fewest come first, as a fit among them says most."""
        kind, sentence = figure.kind, figure.sentence
        nearest = [self._known[n] for n in places[:4]]
        stated = [_stated(self._figures[n]) for n in places[:4]]
        steps = [
            t
            for n, *both in zip(places, nearest, stated, strict=False)
            if not self._hits[n]
            for t in both
        ]
        yield _NATURAL, Results(steps[:4])  # It may come again, in another unit.
        for size in (2, 4, _NEIGHBOURS):
            near = [self._known[n] for n in sorted(places[:size])]
            yield _NATURAL, Results([*in_one_step(near, kind), *runs(near, kind)])
        yield _NATURAL, Results(in_one_step(self._rows(sentence, places[:2]), kind))
        yield (
            _NATURAL,
            Results(
                t for column in self._columns for t in arithmetic.spreads(column, kind, sentence)
            ),
        )
        yield _NATURAL, Results(self._periods if figure.conversions else ())
        yield from self._wide(kind)
        # What the sentence takes as given, as in `a 4-year degree` or `a rise of 10%`.
        sizes = sizes_in(sentence) - self._claimed - sizes_in(figure.text)
        supposed = [term(size) for size in sorted(sizes) if size not in YEARS][:_TABLES]
        for operands in (nearest, steps[:1] + self._operands):
            yield (
                _LOOSE,
                Results(arithmetic.by_formula(sentence, supposed + operands + self._periods[:2])),
            )
        yield _LOOSE, Results(across(steps + supposed, self._operands, kind))
        yield _DEEP, Results(in_one_step(stated + supposed, kind))
        yield _DEEP, Results(across(in_one_step(nearest[:3], "plain"), nearest[:3], kind))

    def _from_the_outputs(self, kind: Kind) -> list[tuple[int, Results]]:
        columns, operands = self._columns, self._operands
        totals = list(map(arithmetic.total, columns[:_NEIGHBOURS]))
        in_a_row = (t for column in columns for t in runs(column[:_OPERANDS], kind))
        few = operands if len(operands) <= _FEW else []
        return [
            (
                _NATURAL,
                Results(t for column in columns for t in arithmetic.summaries(column, kind)),
            ),
            (
                _NATURAL,
                Results(t for column in columns for t in in_one_step(column[:_OPERANDS], kind)),
            ),
            (
                _LOOSE,
                Results([*in_one_step(totals, kind), *arithmetic.weighted(columns[:_FEW], kind)]),
            ),
            (_LOOSE, Results(in_one_step(operands, kind))),
            (_DEEP, Results([*in_a_row, *across(totals[:_TABLES], operands, kind)])),
            (_DEEP, Results(across(in_one_step(few, "plain"), few, kind))),
        ]

    def _rows(self, sentence: str, places: list[int]) -> list[Term]:
        """The numbers in the rows that the sentence names, or that its neighbours come from."""
        words = _words(sentence)
        named = (line for line, its in self._lines.items() if words & its)
        lines = nlargest(2, named, key=lambda line: len(words & self._lines[line]))
        lines += [h.source.passage.around(h.value) for n in places if (h := self._hits[n])]
        return [term(value) for line in lines for value in row_of(line)][:_OPERANDS]

    @cached_property
    def _lines(self) -> dict[str, set[str]]:
        lines = (line for passage in self._outputs for line in passage.text.splitlines())
        return {line: _words(line) for line in islice(lines, _MOST_HITS) if row_of(line)}

    @cached_property
    def _claimed(self) -> set[float]:
        claims = (f.text for f in self._figures if not (f.is_small_count or f.is_excused))
        return sizes_in("; ".join(text for text in claims if not _ROUND.fullmatch(text)))

    @cached_property
    def _columns(self) -> list[list[Term]]:
        found = (column for passage in self._outputs for column in passage.columns())
        return [list(map(term, column)) for column in islice(found, _OPERANDS)]

    @cached_property
    def _periods(self) -> list[Term]:
        return [each for passage in self._outputs for each in arithmetic.periods(passage.text)]

    @cached_property
    def _operands(self) -> list[Term]:
        passages = (*self._outputs, *self._inputs)
        short = [p for p in passages if len(p) <= _OPERANDS and p.role != "listing"]
        values = (
            found.value
            for p in short
            for found in p.values()
            if stands_alone(p.text, found) and (p.role != "code" or found.value not in range(4))
        )
        return [term(value) for value in dict.fromkeys(values) if value not in YEARS][:_OPERANDS]

    @cached_property
    def _sizes(self) -> list[int]:
        """How many lines, and how many items in a line, there are to count."""
        texts = [passage.text for passage in (*self._outputs, *self._inputs)]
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


def _stated(figure: Figure) -> Term:
    return _operand(figure, figure.readings[0].value * (-1 if figure.negative else 1))
