"""Decides each column's type from its evidence, or refuses to guess."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from seshat_jupyter.core.text import shorten
from seshat_jupyter.data.loading.codes import is_named_as_codes, why_codes
from seshat_jupyter.data.loading.columns import Column
from seshat_jupyter.data.loading.dates import ORDERS, settled_formats
from seshat_jupyter.data.loading.request import LoadError
from seshat_jupyter.data.loading.script import Script

_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_DATE_NAME = re.compile(r"(?i)(?<![a-z])(date|datum|fecha|day)(?![a-z])")
_POINT_SIGNS = re.compile(r"(?<!R)\$|[£¥₹₩₪]")  # Written before numbers with a decimal point.
_COMMA_SIGNS = frozenset({"€", "EUR", "kr", "SEK", "NOK", "DKK", "zł", "Kč", "₽", "₺", "R$"})


class Convention(NamedTuple):
    """The decimal mark that a file's form suggests."""

    mark: str
    reason: str
    only_thousands: bool = False  # Too weak to make 1.234 a fraction.


COMMA_SEPARATED = Convention(".", "since commas separate the fields")
# Too many files with decimal points have semicolons for these to decide alone.
SEMICOLON_SEPARATED = Convention(",", "given the currency and the semicolons")


@dataclass
class Decision:
    column: Column
    kind: str  # "empty", "text", "number", "date", "bool", or "other", which is left alone.
    decimal: str | None = None
    formats: list[str] = field(default_factory=list)

    @property
    def thousands(self) -> str | None:
        other = {".": ",", ",": "."}.get(self.decimal or "")
        return other if other in self.column.examples else None

    @property
    def is_whole(self) -> bool:
        return self.kind == "number" and not {self.decimal, "float"} & self.column.examples.keys()


class Judge:
    """`place` is the word for a position in the file: line, row or record."""

    def __init__(self, script: Script, place: str, convention: Convention | None = None) -> None:
        self.script = script
        self.request = script.request
        self.place = place
        self.convention = convention
        self._has_commas = False  # Some cell has a decimal comma, if only in a column of text.

    def decide(self, columns: list[Column]) -> list[Decision]:
        decisions = [Decision(column, self._kind(column)) for column in columns]
        numbers = [d for d in decisions if d.kind == "number"]
        marks = {mark for d in numbers for mark in _decimals(d.column)}
        self._has_commas = any({"decimal ,", "text with ,"} & c.examples.keys() for c in columns)
        for decision in numbers:
            decision.decimal = self._decimal(decision.column, marks)
        dates = [d for d in decisions if d.kind == "date" and d.column.written]
        shown = {orders[0] for d in dates if len(orders := _orders(d.column)) == 1}
        for decision in dates:
            self._settle_dates(decision, shown)
        return decisions

    def _at(self, column: Column, trait: str) -> str:
        return f"{self.place} {column.examples[trait].line:,}"

    def _as_text(self, column: Column, reason: str) -> str:
        self.script.note(f"kept as text: {reason}", column.name)
        return "text"

    def _kind(self, column: Column) -> str:
        column.take_flags_as_missing(may_be_codes=is_named_as_codes(column))
        kinds = column.kinds
        if "decomposed" in column.examples:
            self.script.note(
                'has accents stored as separate characters: compare after .str.normalize("NFC")',
                column.name,
            )
        if not kinds:
            return "empty"
        if "other" in kinds:
            return "other"
        if len(kinds) > 1:
            return self._mixed(column)
        (kind,) = kinds
        if kind == "text" and column.examples.get("measure") == column.examples["text"]:
            return self._as_text(column, "letters or a unit follow the digits")
        doubt = {"number": self._number_doubt, "date": self._date_doubt}.get(kind)
        if doubt and (reason := doubt(column)):
            return self._as_text(column, reason)
        return kind

    def _mixed(self, column: Column) -> str:
        kinds = column.kinds
        main = max(("number", "date", "bool"), key=kinds.__getitem__)
        if kinds[main] * 2 < kinds.total():
            return "text"
        noun = "true or false" if main == "bool" else f"a {main}"
        strays = [kind for kind in kinds if kind != main and kind in column.examples]
        where = self._at(column, strays[0]) if strays else "a value"
        return self._as_text(column, f"{where} is not {noun}")

    def _number_doubt(self, column: Column) -> str | None:
        seen = column.examples
        if reason := why_codes(column):
            return reason
        if len(_decimals(column)) > 1:
            point, comma = self._at(column, "decimal ."), self._at(column, "decimal ,")
            return f"{point} has a decimal point and {comma} a decimal comma"
        units = column.units | ({""} if column.stored else set())
        if len(units - {""}) > 1 or {"", "%"} <= units:
            return "the values have different currencies or units"
        if "serial" in seen and _DATE_NAME.search(column.name):
            self.script.note(
                'may hold spreadsheet day numbers: convert with unit="D", origin="1899-12-30"',
                column.name,
            )
        return None

    def _date_doubt(self, column: Column) -> str | None:
        if "impossible" in column.examples:
            return f"{self._at(column, 'impossible')} is not a date between 1678 and 2261"
        if is_named_as_codes(column) and "%y" in "".join(set().union(*column.formats.values())):
            return "its name says that the values are codes"
        if not _orders(column):
            day, month = self._at(column, "not mdy"), self._at(column, "not dmy")
            return f"{day} cannot be month first, and {month} cannot be day first"
        return None

    def _ambiguous(self, column: Column, trait: str, problem: str) -> LoadError:
        value = shorten(column.examples[trait].value, 40)
        where = self._at(column, trait)
        return LoadError(
            f"Column {shorten(column.name, 60)!r}, {where}: {value!r} {problem}",
            f"Column {column.position + 1}, {where}: the value {problem}",
        )

    def _decimal(self, column: Column, elsewhere: Collection[str]) -> str | None:
        if own := _decimals(column):
            return own[0]
        if not (marks := [mark for mark in ".," if mark in column.examples]):
            return None
        if self.request.decimal:
            return self.request.decimal
        is_mixed = bool(elsewhere) or (self._has_commas and marks == [","])
        # In £6,755 the sign speaks against the decimal commas of other columns.
        signs = "".join(column.units) if "sign first" in column.examples else ""
        is_split = marks == [","] and "," in elsewhere and bool(_POINT_SIGNS.search(signs))
        if len(elsewhere) == 1 and not is_split:
            (decimal,) = elsewhere
            reason = "as in the other columns"
        elif len(marks) == 1 and (found := self._convention(column, marks[0], is_mixed)):
            decimal, reason = found.mark, found.reason
        else:
            raise self._ambiguous(
                column,
                marks[0],
                "may have decimals or a thousands separator, and nothing else in the file tells. "
                'Pass decimal="." or decimal=",".',
            )
        self.script.note(f"read with {decimal!r} as the decimal mark, {reason}", column.name)
        return decimal

    def _convention(self, column: Column, mark: str, is_mixed: bool) -> Convention | None:
        """Settle numbers whose one mark always stands before three digits."""
        file, units = self.convention, column.units - {""}
        sign_first = "sign first" in column.examples
        sign = "".join(units) if sign_first else "" if units else column.name
        if file == SEMICOLON_SEPARATED and not (
            sign_first and mark == "," and _POINT_SIGNS.search(sign)
        ):
            is_local = units & _COMMA_SIGNS or (not units and "€" in column.name)
            return file if is_local and (mark == "." or not sign_first) else None
        if _POINT_SIGNS.search(sign) and (mark == "," or "$" not in sign):  # Pesos use either.
            return Convention(".", "as is usual with that currency")
        is_continental = bool(units & _COMMA_SIGNS) and (not sign_first or "R$" in units)
        if is_mixed or (is_continental and mark == "," and file and file.mark == "."):
            return None
        if not file and is_continental and mark == ".":
            return Convention(",", "as is usual with that currency")
        return None if file and file.only_thousands and file.mark == mark else file

    def _settle_dates(self, decision: Decision, elsewhere: set[str]) -> None:
        column, asked = decision.column, self.request.date_order
        orders = _orders(column)
        if asked and f"not {asked}" not in column.examples:
            order = asked
        elif len(orders) == 1 or "either order" not in column.examples:
            order = orders[0]
        elif not asked and len(elsewhere) == 1 and elsewhere <= set(orders):
            (order,) = elsewhere
            self.script.note(f"taken as {_ORDER_WORDS[order]}, like the other dates", column.name)
        else:
            readings = " or ".join(_ORDER_WORDS[order] for order in orders)
            options = " or ".join(f'date_order="{order}"' for order in orders)
            problem = f"may be {readings}, and no other value tells. Pass {options}."
            raise self._ambiguous(column, "either order", problem)
        decision.formats = settled_formats(column.formats[order])
        zoned = {"%z" in spelling.lower() for spelling in decision.formats}
        if len(zoned | ({False} if column.stored else set())) > 1:
            decision.kind = self._as_text(column, "only some values have a time zone")
        elif len(decision.formats) > 3:
            decision.kind = self._as_text(column, "the dates have more than three spellings")


def _decimals(column: Column) -> list[str]:
    return [mark for mark in ".," if f"decimal {mark}" in column.examples]


def _orders(column: Column) -> list[str]:
    orders = [order for order in ORDERS if f"not {order}" not in column.examples]
    # A short year comes first only with dashes: 25-03-14, but hardly ever 25/03/14.
    if len(orders) > 1 and any(s.startswith(("%y/", "%y.")) for s in column.formats["ymd"]):
        return [order for order in orders if order != "ymd"]
    return orders
