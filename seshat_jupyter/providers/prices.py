"""Prices and context windows from genai-prices, kept in a small file because it is slow to load."""

import asyncio
import contextlib
import json
import os
import re
import sys
import zlib
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.keys import without_keys
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.model import Price
from seshat_jupyter.system.atomic_write import write_atomically

_VERSION = 1
_DATED = re.compile(r"-(\d{8}|\d{4}-\d\d-\d\d|latest)$")


class Period(NamedTuple):
    """Prices from the date `since`, between two UTC `hours`. All are ISO strings, or empty.

    A prompt longer than a tier's start pays that tier's price for all of its tokens.
    """

    tiers: tuple[tuple[int, Price], ...]
    since: str = ""
    hours: tuple[str, ...] = ()

    def covers(self, moment: datetime) -> bool:
        if not self.hours:
            return moment.date().isoformat() >= self.since
        (start, end), now = self.hours, moment.time().isoformat()
        return start <= now < end if start <= end else now >= start or now < end


class Listing(NamedTuple):
    """What is published about one model. With no periods, its price is unknown."""

    context_window: int | None = None
    periods: tuple[Period, ...] = ()

    def price(self, input_tokens: int = 0, moment: datetime | None = None) -> Price | None:
        if not self.periods:
            return None
        moment = moment or datetime.now(UTC)
        period = next((p for p in reversed(self.periods) if p.covers(moment)), self.periods[0])
        reached = (price for start, price in reversed(period.tiers) if input_tokens > start)
        return next(reached, period.tiers[0][1])

    def cost(self, usage: Usage, moment: datetime | None = None) -> float | None:
        price = self.price(usage.input_tokens, moment)
        return price.cost(usage) if price else None


FREE = Listing(periods=(Period(((0, Price(0.0, 0.0, 0.0, 0.0)),)),))


async def find_listing(price_list: str | None, name: str, medium: str = "") -> Listing:
    """Return the listing of exactly this model. No failure here may stop a turn.

    `medium` is `image` or `audio`, whose tokens can cost more than those of text.
    """
    package = find_spec("genai_prices") if price_list else None
    if price_list is None or package is None or package.origin is None:
        return Listing()
    name = name.lower()
    key, undated = ":".join(filter(None, (price_list, name, medium))), _DATED.sub("", name)
    package_file = Path(package.origin)
    stamp, models = _read_cache(package_file)
    with contextlib.suppress(LookupError, TypeError, ValueError):
        return parse_listing(models[key])
    if not _may_list(package_file, undated):
        return Listing()
    try:
        data_file = os.fspath(package_file.with_name("data.py"))
        models[key] = json.loads(await _ask_library(data_file, price_list, name, undated, medium))
        listing = parse_listing(models[key])
    except (OSError, ValueError):
        return Listing()
    with contextlib.suppress(OSError):
        content = {"version": _VERSION, "source": stamp, "models": models}
        write_atomically(_cache_path(), json.dumps(content).encode())
    return listing


def parse_listing(entry: dict[str, Any]) -> Listing:
    periods = (
        Period(
            tuple((int(start), Price(*map(float, rates))) for start, *rates in period["tiers"]),
            str(period["since"]),
            tuple(period["hours"]),
        )
        for period in entry["periods"]
    )
    return Listing(int(entry["context_window"] or 0) or None, tuple(periods))


def _cache_path() -> Path:
    return seshat_home() / "cache" / "prices.json"


def _read_cache(package_file: Path) -> tuple[str, dict[str, Any]]:
    """Return what identifies these prices, in any environment, and the entries made from them."""
    stamp = ""
    with contextlib.suppress(OSError, LookupError, TypeError, ValueError):
        stamp = str(zlib.crc32(package_file.with_name("data.py").read_bytes()))
        stored = json.loads(_cache_path().read_bytes())
        if stored["version"] == _VERSION and stored["source"] == stamp:
            return stamp, dict(stored["models"])
    return stamp, {}


def _may_list(package_file: Path, name: str) -> bool:
    """Rule out, in a millisecond, a name that appears nowhere in the library's data."""
    try:
        return (
            name.encode(errors="replace") in package_file.with_name("data.py").read_bytes().lower()
        )
    except OSError:
        return True


async def _ask_library(*arguments: str) -> bytes:
    """Ask in a child process: loaded here, the data would hold megabytes for good."""
    import subprocess

    command = [sys.executable, "-PS", os.fspath(Path(__file__).with_name("price_lookup.py"))]

    def run() -> bytes:
        try:
            return subprocess.run(
                [*command, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=30,
                env=without_keys(os.environ),
            ).stdout
        except subprocess.TimeoutExpired:
            return b""

    return await asyncio.to_thread(run)
