"""Prints one model's entry in the data bundled with genai-prices. `prices` runs it as a script."""

import gc
import json
import re
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType, SimpleNamespace
from typing import Any


class _Record(SimpleNamespace):
    def __getattr__(self, name: str) -> None:
        """Every field that the data leaves out is optional."""


def read_providers(data_file: str) -> dict[str, Any]:
    """Run the data with plain records for the library's classes, which are slow to import."""
    code: Any = SourceFileLoader("data", data_file).get_code("data")
    classes = ModuleType("types")
    vars(classes).update({name: _Record for name in code.co_names if re.match("[A-Z][a-z]", name)})
    vars(classes).pop("Decimal", None)

    def load(name: str, _globals: Any, _locals: Any, names: Any, level: int) -> Any:
        return classes if level else __import__(name, fromlist=names or ())

    data: dict[str, Any] = {"__builtins__": {"__import__": load, "list": list}}
    exec(code, data)
    return {provider.id: provider for provider in data["providers"]}


def look_up(
    providers: dict[str, Any], price_list: str, name: str, undated: str, medium: str = ""
) -> dict[str, Any]:
    lists = [price_list, *(providers[price_list].fallback_model_providers or ())]
    models = [model for id in lists if id in providers for model in providers[id].models]
    spellings = (name, re.sub(r"-(20\d\d)(\d\d)(\d\d)\b", r"-\1-\2-\3", name))
    model = next((m for said in spellings for m in models if _matches(m.match, said)), None)
    # The data also matches by prefix, which would give a new model an old one's price.
    if model is None or not {name, undated, f"{undated}-latest"} & _exact_names(model):
        return {"context_window": None, "periods": []}
    if isinstance(model.prices, list):
        conditions = [(option.constraint, option.prices) for option in model.prices]
    else:
        conditions = [(None, model.prices)]
    known = all(p.input_mtok is not None and p.output_mtok is not None for _, p in conditions)
    periods = [_period(*condition, medium) for condition in conditions] if known else []
    return {"context_window": model.context_window, "periods": periods}


def _matches(clause: Any, name: str) -> bool:
    kind, value = next(iter(vars(clause).items()))
    if kind in ("or_", "and_"):
        return (any if kind == "or_" else all)(_matches(part, name) for part in value)
    if kind == "regex":
        return re.search(value, name) is not None
    tests = {
        "equals": name.__eq__,
        "contains": name.__contains__,
        "starts_with": name.startswith,
        "ends_with": name.endswith,
    }
    return bool(tests[kind](value.lower()))


def _exact_names(model: Any) -> set[str]:
    clauses = model.match.or_ or [model.match]
    return {model.id.lower()} | {c.equals.lower() for c in clauses if c.equals}


def _period(constraint: Any, prices: Any, medium: str) -> dict[str, Any]:
    constraint = constraint or _Record()
    rates = [prices.input_mtok, prices.output_mtok, prices.cache_read_mtok, prices.cache_write_mtok]
    for index, side in enumerate(("input", "output")):
        rates[index] = getattr(prices, f"{side}_{medium}_mtok", None) or rates[index]
    rates = [prices.input_mtok if rate is None else rate for rate in rates]
    starts = sorted({0} | {tier.start for rate in rates for tier in getattr(rate, "tiers", ())})
    hours = (constraint.start_time, constraint.end_time) if constraint.end_time else ()
    return {
        "since": str(constraint.start_date or ""),
        "hours": [hour.strftime("%H:%M:%S") for hour in hours],
        "tiers": [[start, *(_rate_from(start, rate) for rate in rates)] for start in starts],
    }


def _rate_from(start: int, rate: Any) -> float:
    reached = [(t.start, t.price) for t in getattr(rate, "tiers", ()) if t.start <= start]
    return float(max(reached)[1] if reached else getattr(rate, "base", rate))


if __name__ == "__main__":
    gc.disable()
    print(json.dumps(look_up(read_providers(sys.argv[1]), *sys.argv[2:])))
