"""The math tools, as a model sees them."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, TypeVar

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.needs import package
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import tool
from seshat_jupyter.runtime.tool_context import ToolContext

if TYPE_CHECKING:
    from seshat_jupyter.tools.math.live import Namespace
    from seshat_jupyter.tools.math.report import Report


R = TypeVar("R")

_Statistic = Literal[
    "summary",
    "mean",
    "median",
    "mode",
    "sum",
    "std_dev",
    "variance",
    "range",
    "percentile",
    "confidence_interval",
    "correlation",
    "spearman",
    "kendall",
    "t_test",
    "student_t_test",
    "paired_t_test",
    "mann_whitney",
    "wilcoxon",
    "ks_test",
    "fisher_exact",
]
_Finance = Literal[
    "compound_interest",
    "simple_interest",
    "loan_payment",
    "roi",
    "present_value",
    "future_value",
    "npv",
    "irr",
]


@tool(family="math", read_only=True)
async def calculator(
    context: ToolContext,
    mode: Literal["expression", "basic", "advanced"] | None = None,
    expression: str | None = None,
    variables: dict[str, int | float | str] | None = None,
    operation: Literal["add", "subtract", "multiply", "divide"] | None = None,
    operands: list[int | float] | str | None = None,
    function: str | None = None,
    value: int | float | None = None,
    exponent: int | float | None = None,
    unit: Literal["radians", "degrees"] = "radians",
    precision: int | None = None,
) -> ToolResult:
    """Calculate an arithmetic expression or math function: square root, power, logarithm, sine.

    Give expression; or operation and operands (basic); or function and value (advanced).

    Args:
        expression: Such as sqrt(x) * 1.05^10.
        variables: For each name in it, a number or a live variable.
        operands: Numbers, or a live column such as df.amount.
        precision: Decimal places.
    """
    from seshat_jupyter.tools.math import arithmetic

    mode = mode or ("basic" if operation else "advanced" if function else "expression")
    if mode == "advanced":
        return await _answer(
            context, lambda: arithmetic.advanced(function, value, exponent, unit, precision)
        )
    if mode == "basic":
        numbers = await _numbers(context, operands, arithmetic.MAX_OPERANDS)
        places = 2 if precision is None else precision
        live = isinstance(operands, str)
        return await _answer(context, lambda: arithmetic.basic(operation, numbers, places), live)
    given = variables or {}
    values = {name: v for name, v in given.items() if not isinstance(v, str)}
    if named := {name: v for name, v in given.items() if isinstance(v, str)}:
        values |= await _look(context, lambda at: {n: at.scalar(v) for n, v in named.items()})
    return await _answer(
        context, lambda: arithmetic.evaluate(expression, values, unit, precision), bool(named)
    )


@tool(family="math", read_only=True, needs=package("numpy", "data"), timeout=120)
async def statistics(
    context: ToolContext,
    operation: _Statistic,
    data: list[float | None] | None = None,
    variable: str | None = None,
    column: str | None = None,
    other: list[float | None] | str | None = None,
    by: str | None = None,
    groups: list[str | int | float | bool] | None = None,
    percentiles: list[float] | None = None,
    confidence: float = 0.95,
    alternative: Literal["two-sided", "less", "greater"] = "two-sided",
) -> ToolResult:
    """Compute statistics of values or a column: mean (average), median, spread, percentiles.

    Also standard deviation, correlation, confidence intervals, and significance tests of two
    samples (t_test is Welch's). Missing values are left out and counted.

    Args:
        variable: In place of data: a live column such as df.amount, or the table of `column`.
        other: The second sample: numbers, a column of the same table, or a variable.
        by: A column to group by.
        groups: Which of its values to take, in order.
        percentiles: From 0 to 100.
    """
    from seshat_jupyter.tools.math.analysis import Analysis, StatisticsRequest

    sources = (data, variable, column, other, by, groups or ())
    request = StatisticsRequest(operation, *sources, percentiles or (), confidence, alternative)
    request.check()
    analysis = await _look(context, lambda namespace: Analysis(request, namespace))
    return await _answer(context, analysis.report, request.live)


@tool(family="math", read_only=True)
async def financial_calc(
    context: ToolContext,
    operation: _Finance,
    principal: float | None = None,
    rate: float | None = None,
    time: float | None = None,
    periods: int | None = None,
    future_value: float | None = None,
    payment: float | None = None,
    cash_flows: list[float] | str | None = None,
) -> ToolResult:
    """Calculate interest, loan or mortgage payments, ROI, present or future value, NPV and IRR.

    Args:
        rate: Percent a year: 5 is 5%.
        time: In years.
        periods: Per year. By default 12 (monthly) for a loan, else 1.
        future_value: For roi the final value, and for a loan what is still owed at the end.
        payment: Paid in every period.
        cash_flows: One a period, from now, with outlays negative. Or a live column: df.cash.
    """
    from seshat_jupyter.tools.math.finance import MAX_CASH_FLOWS, Terms, calculate

    amounts = {"principal": principal, "rate": rate, "time": time}
    amounts |= {"future_value": future_value, "payment": payment}
    if periods is None:
        periods = 12 if operation == "loan_payment" else 1
    terms = Terms(operation, amounts, periods, await _numbers(context, cash_flows, MAX_CASH_FLOWS))
    return await _answer(context, lambda: calculate(terms), isinstance(cash_flows, str))


@tool(family="math", read_only=True)
async def unit_convert(
    context: ToolContext,
    from_unit: str,
    to_unit: str,
    value: float | None = None,
    values: list[float] | str | None = None,
    category: Literal["length", "weight", "volume", "area", "temperature"] | None = None,
) -> ToolResult:
    """Convert units of length, weight, volume, area, temperature, speed, time, energy or data.

    Such as miles to km, pounds to kg, or Fahrenheit to Celsius.

    Args:
        values: Numbers, or a live column such as df.height.
    """
    from seshat_jupyter.tools.math.report import Refusal

    if (value is None) == (values is None):
        raise Refusal("Give either value or values.")
    column = None
    if isinstance(name := values, str):
        column = await _look(context, lambda at: at.floats(name))
    given = [value] if value is not None else values if isinstance(values, list) else []

    def work() -> "Report":
        from seshat_jupyter.tools.math.units import LIVE_ROWS, convert

        if column is None:
            return convert(given, from_unit, to_unit, category, None)
        return convert(column[:LIVE_ROWS].tolist(), from_unit, to_unit, category, len(column))

    return await _answer(context, work, column is not None)


async def _look(context: ToolContext, read: Callable[["Namespace"], R]) -> R:
    from seshat_jupyter.tools.math.live import Namespace

    return await context.on_main_thread(lambda: read(Namespace(context)))


async def _numbers(context: ToolContext, given: list[float] | str | None, most: int) -> list[float]:
    if isinstance(given, str):
        return await _look(context, lambda namespace: namespace.numbers(given, most))
    return given or []


async def _answer(
    context: ToolContext, work: Callable[[], "Report"], live: bool = False
) -> ToolResult:
    try:
        return (await asyncio.to_thread(work)).result(context.privacy, live)
    except ToolError as error:
        if not live:
            error.without_values = str(error)
        raise
