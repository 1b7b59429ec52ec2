"""Interest, loans and returns. Rates are yearly percentages, and amounts are as people say them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyxirr

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.text import count
from seshat_jupyter.tools.math.report import Refusal, Report, number
from seshat_jupyter.tools.math.summaries import Figures

MAX_CASH_FLOWS = 10_000


@dataclass(frozen=True)
class Terms:
    operation: str
    amounts: dict[str, float | None]
    periods: int
    cash_flows: Sequence[float] | None

    def __getitem__(self, name: str) -> float:
        if (value := self.amounts[name]) is None:
            raise Refusal(f"{self.operation} needs {name}.")
        return value

    def optional(self, name: str) -> float:
        """An amount that a regular payment can stand in for."""
        return self[name] if self.amounts["payment"] is None else self.amounts[name] or 0.0

    @property
    def rate(self) -> float:
        return self["rate"] / 100 / self.periods

    @property
    def steps(self) -> float:
        return self["time"] * self.periods

    @property
    def payment(self) -> float:
        return self.amounts["payment"] or 0.0

    @property
    def flows(self) -> list[float]:
        flows = list(self.cash_flows or ())
        if not 0 < len(flows) <= MAX_CASH_FLOWS:
            raise Refusal(f"{self.operation} needs 1 to {MAX_CASH_FLOWS:,} cash_flows.")
        if gaps := sum(not math.isfinite(flow) for flow in flows):
            raise Refusal(
                f"The cash flows have {count(gaps, 'missing or infinite value')}. Leaving one out "
                "would move the later ones: put 0 where nothing was paid."
            )
        return flows


def calculate(terms: Terms) -> Report:
    work, takes = _OPERATIONS[terms.operation]
    given = {name: value for name, value in terms.amounts.items() if value is not None}
    extra = [name for name, value in given.items() if value and name not in takes]
    if extra or (terms.cash_flows and "cash_flows" not in takes):
        unused = ", ".join(extra) or "cash_flows"
        raise Refusal(f"{terms.operation} does not use {unused}. It takes {', '.join(takes)}.")
    if not all(map(math.isfinite, given.values())):
        raise Refusal("Amounts, rate and time must be finite numbers.")
    if given.get("time", 0) < 0 or given.get("rate", 0) <= -100 or not 1 <= terms.periods <= 10**6:
        raise Refusal("time must be 0 or more, rate above -100, and periods from 1 to 1,000,000.")
    try:
        figures, notes = work(terms)
        if not all(math.isfinite(float(value or 0)) for value in figures.values()):
            raise OverflowError
    except OverflowError:
        raise Refusal("The result is too large. Check rate (percent) and time (years).") from None
    if rate := given.get("rate"):
        how = f", compounded {'once' if terms.periods == 1 else f'{terms.periods} times'} a year"
        simple = terms.operation == "simple_interest"
        notes.insert(0, f"The rate is {number(rate)}% a year{'' if simple else how}.")
    if terms.payment:
        notes.append("Payments are made at the end of each period.")
    name = terms.operation
    title = name.upper() if len(name) == 3 else name.replace("_", " ").capitalize()
    return Report(title, list(figures.items()), notes=notes)


_Answer = tuple[Figures, list[str]]


def _known(value: float | None) -> float:
    if value is None:
        raise OverflowError
    return value


def _simple(terms: Terms) -> _Answer:
    interest = terms["principal"] * terms["rate"] / 100 * terms["time"]
    return {"interest": interest, "final amount": terms["principal"] + interest}, []


def _growth(terms: Terms) -> _Answer:
    principal = terms.optional("principal")
    final = -_known(pyxirr.fv(terms.rate, terms.steps, terms.payment, principal))
    paid = principal + terms.payment * terms.steps
    figures: Figures = {"future value": final, "paid in": paid, "interest": final - paid}
    return figures | {"effective yearly rate, %": _yearly(terms.rate, terms.periods)}, []


def _present(terms: Terms) -> _Answer:
    value = pyxirr.pv(terms.rate, terms.steps, terms.payment, terms.optional("future_value"))
    return {"present value": -_known(value)}, []


def _loan(terms: Terms) -> _Answer:
    if terms.steps < 1:
        raise Refusal("A loan needs at least one payment: time is in years.")
    principal, balloon = terms["principal"], terms.amounts["future_value"] or 0.0
    payment = -_known(pyxirr.pmt(terms.rate, terms.steps, principal, -balloon))
    total = payment * terms.steps + balloon
    figures: Figures = {"payment": payment, "number of payments": terms.steps}
    figures |= {"total paid": total, "total interest": total - principal}
    return figures, ["Payments are made at the end of each period, and are not rounded."]


def _roi(terms: Terms) -> _Answer:
    cost, final = terms["principal"], terms["future_value"]
    if cost <= 0:
        raise Refusal("roi needs the amount invested, above 0, in principal.")
    figures: Figures = {"gain": final - cost, "return, %": (final - cost) / cost * 100}
    if (years := terms.amounts["time"]) and final >= 0:
        figures["yearly return, %"] = ((final / cost) ** (1 / years) - 1) * 100
    return figures, []


def _npv(terms: Terms) -> _Answer:
    note = "The first cash flow is now, and is not discounted (a spreadsheet's NPV discounts it)."
    return {"net present value": _known(pyxirr.npv(terms.rate, terms.flows))}, [note]


def _irr(terms: Terms) -> _Answer:
    flows = terms.flows
    turns = sum(a != b for a, b in pairwise(flow > 0 for flow in flows if flow))
    if not turns:
        raise ToolError("There is no IRR: it needs both a negative and a positive cash flow.")
    if (rate := pyxirr.irr(flows, silent=True)) is None:
        raise ToolError("No rate was found at which these cash flows have a present value of 0.")
    figures: Figures = {"IRR per period, %": rate * 100}
    if terms.periods > 1:
        figures["effective yearly rate, %"] = _yearly(rate, terms.periods)
    several = f"The cash flows change sign {turns} times, so other rates may fit too. Prefer NPV."
    return figures, [several] if turns > 1 else []


def _yearly(rate: float, periods: int) -> float:
    return math.expm1(periods * math.log1p(rate)) * 100


_GROWTH = ("principal", "rate", "time", "payment")
_OPERATIONS: dict[str, tuple[Callable[[Terms], _Answer], tuple[str, ...]]] = {
    "simple_interest": (_simple, ("principal", "rate", "time")),
    "compound_interest": (_growth, _GROWTH),
    "future_value": (_growth, _GROWTH),
    "present_value": (_present, ("future_value", "rate", "time", "payment")),
    "loan_payment": (_loan, ("principal", "rate", "time", "future_value")),
    "roi": (_roi, ("principal", "future_value", "time")),
    "npv": (_npv, ("rate", "cash_flows")),
    "irr": (_irr, ("cash_flows",)),
}
