"""Prints one model's entry in the data bundled with genai-prices. `prices` runs it as a script."""

import json
import sys
from typing import Any


def look_up(price_list: str, name: str, undated: str, medium: str = "") -> dict[str, Any]:
    from genai_prices.data import providers

    provider = next(provider for provider in providers if provider.id == price_list)
    model: Any = provider.find_model(name, all_providers=providers)
    # The library also matches by prefix, which would give a new model an old one's price.
    if model is None or not {name, undated, f"{undated}-latest"} & _exact_names(model):
        return {"context_window": None, "periods": []}
    if isinstance(model.prices, list):
        conditions = [(option.constraint, option.prices) for option in model.prices]
    else:
        conditions = [(None, model.prices)]
    known = all(p.input_mtok is not None and p.output_mtok is not None for _, p in conditions)
    periods = [_period(*condition, medium) for condition in conditions] if known else []
    return {"context_window": model.context_window, "periods": periods}


def _exact_names(model: Any) -> set[str]:
    clauses = getattr(model.match, "or_", [model.match])
    return {model.id.lower()} | {c.equals.lower() for c in clauses if hasattr(c, "equals")}


def _period(constraint: Any, prices: Any, medium: str) -> dict[str, Any]:
    rates = [prices.input_mtok, prices.output_mtok, prices.cache_read_mtok, prices.cache_write_mtok]
    for index, side in enumerate(("input", "output")):
        rates[index] = getattr(prices, f"{side}_{medium}_mtok", None) or rates[index]
    rates = [prices.input_mtok if rate is None else rate for rate in rates]
    starts = sorted({0} | {tier.start for rate in rates for tier in getattr(rate, "tiers", ())})
    hours = (constraint.start_time, constraint.end_time) if hasattr(constraint, "end_time") else ()
    return {
        "since": str(getattr(constraint, "start_date", "")),
        "hours": [hour.strftime("%H:%M:%S") for hour in hours],
        "tiers": [[start, *(_rate_from(start, rate) for rate in rates)] for start in starts],
    }


def _rate_from(start: int, rate: Any) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))


if __name__ == "__main__":
    print(json.dumps(look_up(*sys.argv[1:])))
