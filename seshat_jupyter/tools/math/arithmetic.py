"""The calculator. No step may make a number so large that it would hold up the kernel."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import reduce
from typing import Any

from simpleeval import FunctionNotDefined, InvalidExpression, NameNotDefined, SimpleEval

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.text import count, shorten, unknown_name
from seshat_jupyter.tools.math.report import Cell, Refusal, Report, number

MAX_DIGITS = 4_000
MAX_EXPRESSION = 2_000
MAX_OPERANDS = 100_000
MAX_PRECISION = 15

_LIMIT = 10**MAX_DIGITS
_EXACT_DIGITS, _EXACT_OPERANDS = 400, 1_000
_SIGNS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "π": "pi", "\n": " "})
_CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}
_NODES = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Load, ast.Call, ast.IfExp, ast.Compare),
    *(ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.cmpop),
)
_FROM_MATH = (
    "sqrt cbrt exp log10 log2 floor ceil trunc hypot degrees radians "
    "sinh cosh tanh erf gamma lgamma"
)
_BASIC = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}


def basic(operation: str | None, operands: Sequence[float], precision: int | None) -> Report:
    if not operation or not 0 < len(operands) <= MAX_OPERANDS:
        raise Refusal(f"The basic mode needs operation, and 1 to {MAX_OPERANDS:,} operands.")
    present = [value for value in operands if value == value]
    missing = len(operands) - len(present)
    if not present or (missing and operation in ("subtract", "divide")):
        raise Refusal(f"Cannot {operation}: the operands have {count(missing, 'missing value')}.")
    short = len(present) <= _EXACT_OPERANDS  # Fractions would take seconds over a long column.
    step = (_exact if short else _capped)(_BASIC[operation])
    float_sum = operation == "add" and not short and any(type(v) is float for v in present)
    result = _worked_out(lambda: math.fsum(present) if float_sum else reduce(step, present))
    report = _report(f"{operation.capitalize()} {count(len(present), 'number')}", result, precision)
    report.notes += [f"Left out {count(missing, 'missing value')}."] if missing else []
    return report


def advanced(
    name: str | None, value: float | None, exponent: float | None, unit: str, precision: int | None
) -> Report:
    if not name or value is None or (name == "pow") != (exponent is not None):
        raise Refusal("The advanced mode needs function and value, and exponent for pow alone.")
    functions = _functions(unit)
    if name not in functions:
        raise Refusal(unknown_name("function", name, functions))
    arguments = [value] if exponent is None else [value, exponent]
    result = _worked_out(lambda: functions[name](*arguments))
    title = f"{name}({', '.join(map(number, arguments))})"
    return _report(title, result, precision, _conventions({name}, unit))


def evaluate(
    expression: str | None, variables: Mapping[str, float], unit: str, precision: int | None
) -> Report:
    if not expression or len(expression) > MAX_EXPRESSION:
        raise Refusal(f"Give an expression of 1 to {MAX_EXPRESSION:,} characters.")
    tree, functions, names = _parse(expression), _functions(unit), {**_CONSTANTS, **variables}
    evaluator = SimpleEval(_operators(), functions, names)
    try:
        result = _worked_out(lambda: evaluator.eval(expression, tree.body))
    except NameNotDefined as error:
        raise Refusal(f"{unknown_name('name', error.name, names)} Set it in variables.") from None
    except FunctionNotDefined as error:
        raise Refusal(unknown_name("function", vars(error)["func_name"], functions)) from None
    except InvalidExpression:
        raise Refusal("The operators are + - * / // % ** and comparisons.") from None
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return _report(shorten(expression, 200), result, precision, _conventions(used, unit))


def _parse(expression: str) -> ast.Expression:
    source = expression.translate(_SIGNS).strip()
    # Python would read 200*15% + 5 as a remainder, and max(1,500, 900) as three numbers.
    if re.search(r"% *[-+]", source):
        raise Refusal("% is the remainder: write 0.15 for 15%, and 7 % (-2) for a negative one.")
    if re.search(r"\d,0\d\d\b" + (r"|\d,\d{3}\b" if ", " in source else ""), source):
        raise Refusal("Write numbers without commas (1234.5), and a space after any other comma.")
    try:
        tree = ast.parse(source, mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Refusal(
            "That is not one arithmetic expression. Check its brackets, and write 2*x for 2x, "
            "0.15 for 15% and factorial(5) for 5!."
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Tuple):
            raise Refusal("Write numbers without commas: 1234.5.")
        text = isinstance(node, ast.Constant) and not isinstance(node.value, int | float)
        if text or not isinstance(node, _NODES):
            raise Refusal(
                "Only real numbers, names, arithmetic and functions such as sqrt(x) work."
            )
    return tree


def _worked_out(work: Callable[[], Any]) -> Any:
    try:
        return _checked(_plain(work()))
    except ZeroDivisionError:
        raise ToolError("That divides by zero.") from None
    except OverflowError:
        raise ToolError(
            f"A result is too large: the limit is {MAX_DIGITS:,} digits for whole numbers, and "
            "about 1.8e308 for others."
        ) from None
    except ValueError:
        raise ToolError(
            "That has no real answer: a value is outside a function's domain."
        ) from None
    except TypeError:
        raise Refusal("A function was given the wrong number or kind of arguments.") from None
    except RecursionError:
        raise Refusal("The expression is nested too deeply. Split it up.") from None


def _checked(value: Any) -> Any:
    if isinstance(value, complex) or value != value:
        raise ValueError
    if abs(value) >= _LIMIT:
        raise OverflowError
    return value


def _capped(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: _checked(function(*map(_checked, values)))


def _exact(function: Callable[..., Any]) -> Callable[..., Any]:
    """Work on decimals as they are written, so that 1.1 * 100 is 110 and not a hair more."""

    def step(*values: Any) -> Any:
        if function is not operator.truediv and all(isinstance(value, int) for value in values):
            return function(*values)
        result = function(*(Fraction(repr(v)) if type(v) is float else Fraction(v) for v in values))
        too_fine = isinstance(result, Fraction) and result.denominator > 10**_EXACT_DIGITS
        return float(result) if too_fine else result

    return _capped(step)


def _plain(value: Any) -> Any:
    if not isinstance(value, Fraction):
        return value
    return int(value) if value.denominator == 1 and abs(value) < 10**15 else float(value)


def _power(base: Any, exponent: Any) -> Any:
    if abs(base) > 1 and exponent > MAX_DIGITS / math.log10(abs(base)):
        raise OverflowError
    if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0:
        return base**exponent
    base = Fraction(base)
    digits = math.log10(max(abs(base.numerator), base.denominator))
    if exponent == int(exponent) and abs(exponent) * digits < _EXACT_DIGITS:
        return base ** int(exponent)
    if abs(base - 1) < 0.01:  # As a float, a daily growth factor would lose its last digits.
        return math.exp(exponent * math.log1p(base - 1))
    return float(base) ** float(exponent)


def _log(value: Any, *base: Any) -> float:
    """The quotient of two logarithms would make log(1000, 10) just under 3."""
    result = math.log(value, *base)
    is_power = base and math.isclose(result, round(result), rel_tol=1e-15)
    return float(round(result)) if is_power else result


def _whole(value: Any) -> int:
    if value != int(value):
        raise ValueError
    return int(value)


def _perm(n: Any, k: Any) -> int:
    n, k = _whole(n), _whole(k)
    # The result is at least k!, and at least (n - k + 1) ** k.
    if 0 <= k <= n and (k > MAX_DIGITS or k * math.log10(n - k + 1) > MAX_DIGITS):
        raise OverflowError
    return math.perm(n, k)


def _comb(n: Any, k: Any) -> int:
    n, k = _whole(n), _whole(k)
    fewer = min(k, n - k)
    if fewer > 0 and fewer * (math.log10(n) - math.log10(fewer)) > MAX_DIGITS:
        raise OverflowError
    return math.comb(n, k)


def _round(value: Any, places: Any = 0) -> Any:
    """Halves go up, as on paper and in a spreadsheet: 2.675 is 2.68."""
    if abs(places := _whole(places)) > 300:
        raise ValueError
    written = Decimal(value if isinstance(value := _plain(value), int) else number(value))
    rounded = written.quantize(Decimal(f"1e{-places}"), ROUND_HALF_UP, Context(2 * MAX_DIGITS))
    return int(rounded) if places <= 0 or isinstance(value, int) else float(rounded)


def _functions(unit: str) -> dict[str, Callable[..., Any]]:
    turn = 180 / math.pi if unit == "degrees" else 1.0

    def of_angle(name: str, quarters: Sequence[float]) -> Callable[[float], float]:
        def function(angle: float) -> float:
            if unit == "degrees" and angle % 90 == 0:  # Exactly, where radians only come close.
                return quarters[int(angle // 90 % 4)]
            return float(getattr(math, name)(angle / turn))

        return function

    def to_angle(name: str) -> Callable[..., float]:
        return lambda *values: getattr(math, name)(*values) * turn

    functions: dict[str, Callable[..., Any]] = {
        **{name: getattr(math, name) for name in _FROM_MATH.split()},
        **{name: to_angle(name) for name in ("asin", "acos", "atan", "atan2")},
        "sin": of_angle("sin", (0, 1, 0, -1)),
        "cos": of_angle("cos", (1, 0, -1, 0)),
        "tan": of_angle("tan", (0, math.nan, 0, math.nan)),
        "ln": math.log,
        "log": _log,
        "gcd": lambda *values: math.gcd(*map(_whole, values)),
        "lcm": lambda *values: reduce(_capped(math.lcm), map(_whole, values)),
        "factorial": lambda n: _perm(n, n),
        "abs": abs,
        "min": min,
        "max": max,
        "round": _round,
        "perm": _perm,
        "comb": _comb,
    }
    return {name: _capped(f) for name, f in functions.items()} | {"pow": _exact(_power)}


def _operators() -> dict[type, Callable[..., Any]]:
    operators: dict[type, Callable[..., Any]] = {
        ast.Add: operator.add,
        ast.Sub: operator.sub,
        ast.Mult: operator.mul,
        ast.Div: operator.truediv,
        ast.FloorDiv: operator.floordiv,
        ast.Mod: operator.mod,
        ast.Pow: _power,
        ast.USub: operator.neg,
        ast.UAdd: operator.pos,
        ast.Eq: operator.eq,
        ast.NotEq: operator.ne,
        ast.Lt: operator.lt,
        ast.LtE: operator.le,
        ast.Gt: operator.gt,
        ast.GtE: operator.ge,
    }
    return {node: _exact(function) for node, function in operators.items()}


def _conventions(used: set[str], unit: str) -> list[str]:
    notes = ["Without a base, log is the natural logarithm."] if "log" in used else []
    angles = used & {"sin", "cos", "tan", "asin", "acos", "atan", "atan2"}
    return [*notes, f"Angles are in {unit}."] if angles else notes


def _report(title: str, result: Any, precision: int | None, notes: Sequence[str] = ()) -> Report:
    if precision is not None and not 0 <= precision <= MAX_PRECISION:
        raise Refusal(f"precision is a number of decimal places from 0 to {MAX_PRECISION}.")
    full = str(result) if isinstance(result, bool) else number(result)
    rows: list[tuple[str, Cell]] = [("result", full)]
    if precision is not None and (rounded := number(_round(result, precision))) != number(result):
        rows = [("result", rounded), ("unrounded", full)]
    return Report(title, rows, notes=list(notes))
