"""Hashing, sorting and looking up arrays of 64-bit keys."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

Array = Any

_ODD = np.uint64(0x9E3779B97F4A7C15)
# Several passes over a block of this many keys stay in the processor's cache.
_BLOCK = 1 << 15


def blocks(total: int) -> Iterator[slice]:
    return (slice(start, min(start + _BLOCK, total)) for start in range(0, total, _BLOCK))


def combined(columns: Sequence[Array], rows: Array | None = None) -> Array:
    """Hash these rows of several columns of keys, or all rows, to one key each."""
    total = len(columns[0] if rows is None else rows)
    hashes = np.zeros(total, np.uint64)
    for block in blocks(total):
        part = hashes[block]
        for keys in columns:
            part ^= keys[block if rows is None else rows[block]]
            part *= _ODD
            part ^= part >> np.uint64(29)
    return hashes


def _low_bits(total: int) -> np.uint64:
    return np.uint64((1 << total.bit_length()) - 1)


def _packed(hashes: Array, low: np.uint64) -> Array:
    """Sort hashes with their places in the low bits, which is ten times faster than argsort."""
    packed = hashes & ~low
    for block in blocks(len(packed)):
        packed[block] |= np.arange(block.start, block.stop, dtype=np.uint64)
    packed.sort()
    return packed


def ordered(hashes: Array) -> tuple[Array, Array]:
    """Return the hashes sorted, and where each was. Equal ones keep their order."""
    low = _low_bits(len(hashes))
    packed = _packed(hashes, low)
    packed &= low
    places = packed.view(np.int64)
    values = hashes[places]
    # Hashes that differ only in those bits are still out of order.
    highs = np.unique(values[:-1][values[1:] < values[:-1]] & ~low)
    if len(highs):
        runs = zip(
            values.searchsorted(highs), values.searchsorted(highs | low, "right"), strict=True
        )
        tied = np.concatenate([np.arange(*run) for run in runs])
        fixed = tied[values[tied].argsort(kind="stable")]
        values[tied], places[tied] = values[fixed], places[fixed]
    return values, places


def paired(old: Array, new: Array, reuse: bool = False) -> Array:
    """Give the nth occurrence of each new hash the place of its nth in `old`, or else -1.

    With `reuse`, occurrences beyond those in `old` get the place of its first.
    """
    if min(len(old), len(new)) <= _BLOCK:
        return _paired_in_order(old, new, reuse)
    # The high bits alone pair nearly all hashes that occur once, in half the time and memory.
    low = _low_bits(max(len(old), len(new)))
    now = _packed(new, low)
    tied = np.flatnonzero(
        np.concatenate([(now[1:][b] ^ now[b]) <= low for b in blocks(len(now) - 1)])
    )
    if 8 * len(tied) > len(new):
        return _paired_in_order(old, new, reuse)
    source = _first_alike(_packed(old, low), now, low)
    doubted = unequal(old, source, new) & (source >= 0)
    doubted[now[tied] & low] = doubted[now[tied + 1] & low] = True
    rows = np.flatnonzero(doubted)
    places = among(old, new[rows])
    source[rows] = np.append(places, -1)[_paired_in_order(old[places], new[rows], reuse)]
    return source


def _first_alike(was: Array, now: Array, low: np.uint64) -> Array:
    """Give each packed new hash the place of the first old one with its high bits, or else -1."""
    source = np.empty(len(now), np.int64)
    for block in blocks(len(now)):
        wanted = now[block] & ~low
        start, stop = was.searchsorted(wanted[[0, -1]])
        found = was.take(start + was[start:stop].searchsorted(wanted), mode="clip") ^ wanted
        source[(now[block] & low).view(np.int64)] = np.where(found <= low, found.view(np.int64), -1)
    return source


def _paired_in_order(old: Array, new: Array, reuse: bool) -> Array:
    if not (len(old) and len(new)):
        return np.full(len(new), -1)
    (was, old_places), (now, new_places) = ordered(old), ordered(new)
    if not np.array_equal(was, now):
        first = place = was.searchsorted(now)
        if (rank := _ranks(now)) is not None:
            place = first + rank
            if reuse:
                place = np.where(_misses(was, now, place), first, place)
        old_places = old_places.take(place, mode="clip")
        old_places[_misses(was, now, place)] = -1
    source = np.empty(len(new), np.int64)
    source[new_places] = old_places
    return source


def _misses(was: Array, now: Array, place: Array) -> Array:
    return (place >= len(was)) | (was.take(place, mode="clip") != now)


def repeated(keys: Array) -> Array:
    """Return the keys that occur more than once, in order, and some of them several times."""
    values = np.sort(keys)
    return values[1:][values[1:] == values[:-1]]


def _ranks(values: Array) -> Array | None:
    """Number the sorted values within each run of equal ones. None means that all differ."""
    repeats = values[1:] == values[:-1]
    if not repeats.any():
        return None
    places = np.arange(len(values))
    starts = places.copy()
    starts[1:][repeats] = 0
    return places - np.maximum.accumulate(starts)


def surplus(old: Array, new: Array) -> int:
    """Count the new keys that are left when each old key has cancelled an equal one."""
    if not len(old):
        return len(new)
    was, now = np.sort(old), np.sort(new)
    place, rank = was.searchsorted(now), _ranks(now)
    if rank is not None:
        place += rank
    return int(np.count_nonzero(_misses(was, now, place)))


def among(keys: Array, wanted: Array) -> Array:
    """Return the places of the keys that may be wanted: all that are, and a few that are not."""
    if not len(wanted):
        return np.arange(0)
    bits = min(max(len(wanted).bit_length() + 8, 12), 26)
    shift, sieve = np.uint64(64 - bits), np.zeros(1 << bits, bool)
    sieve[((wanted * _ODD) >> shift).view(np.int64)] = True
    passed = np.empty(len(keys), bool)
    for block in blocks(len(keys)):
        slots = keys[block] * _ODD
        slots >>= shift
        sieve.take(slots.view(np.int64), out=passed[block], mode="clip")
    return np.flatnonzero(passed)


def unequal(old: Array, places: Array, new: Array) -> Array:
    """Mark the new keys that differ from the old ones at their `places`."""
    different = np.empty(len(new), bool)
    for block in blocks(len(new)):
        np.not_equal(old.take(places[block]), new[block], out=different[block])
    return different


def found_in(old: Array, new: Array) -> Array:
    """Mark the new keys that occur in `old`."""
    was = np.sort(old[among(old, new)] if len(new) * 8 < len(old) else old)
    if not len(was):
        return np.zeros(len(new), bool)
    now, places = ordered(combined([new])) if len(new) > _BLOCK else (new, slice(None))
    if len(new) > _BLOCK:  # Searching in order is what keeps a large search in the cache.
        was = np.sort(combined([was]))
    found = np.empty(len(new), bool)
    found[places] = was.take(was.searchsorted(now), mode="clip") == now
    return found


def distinct(keys: Array) -> int:
    return len(keys) - len(repeated(keys))


def some(total: int, wanted: int) -> Array:
    """Choose up to `wanted` places, the same ones each time, in step with no pattern."""
    if total <= wanted:
        return np.arange(total)
    return np.unique(combined([np.arange(wanted, dtype=np.uint64)]) % np.uint64(total)).astype(int)
