"""Reduces output to what should be the same on another run."""

import re
import time

PRINTED_CHARACTERS = 50_000  # How much of an output is compared.

_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")
_CLOCK = re.compile(r"(?<![\d:])(\d\d?):(\d\d):(\d\d)(?:[.,]\d+)?")
_DATES = ("%a, %d %b %Y", "%a %b %d", "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y")
_TIMING = re.compile(r"(?m)^(CPU times|Wall time): .*|^.* per loop \(mean .*")
_DAY = 86_400
# An earlier statement or step may have read the clock.
_GRACE_SECONDS = 120


def comparable(output: str, began: float | None = None) -> str:
    """Leave out white space and addresses, and the times of a run that `began` then."""
    if began is not None:
        output = _TIMING.sub("", output)
        output = _without_the_present(output, began - _GRACE_SECONDS, time.time() + 1)
    return "".join(_ADDRESS.sub("", output).split())


def _without_the_present(output: str, start: float, end: float) -> str:
    """Any other date or time is data. So is today's date, unless the time stands near it."""
    offsets = (0, time.localtime(end).tm_gmtoff)

    def unless_now(clock: re.Match[str]) -> str:
        seconds = 3_600 * int(clock[1]) + 60 * int(clock[2]) + int(clock[3])
        is_now = any((seconds - start - offset) % _DAY <= end - start for offset in offsets)
        return "" if is_now else clock[0]

    if (shorter := _CLOCK.sub(unless_now, output)) == output:
        return output
    shorter = re.sub(r"(?<=[A-Z][a-z]{2})  (?=\d )", " 0", shorter)  # ctime pads with a space.
    days = {time.gmtime(moment + offset) for moment in (start, end) for offset in offsets}
    for form in _DATES:
        for day in days:
            shorter = shorter.replace(time.strftime(form, day), "")
    return shorter
