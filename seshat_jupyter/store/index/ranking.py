"""Ranks passages by BM25, by the cosine of their vectors, or by a mix. This blocks."""

import json
from collections.abc import Callable, Collection
from itertools import accumulate
from math import log
from typing import TYPE_CHECKING, Any, NamedTuple

from seshat_jupyter.store.index.storage import SHIFT, SOURCES, Index, IndexedDocument
from seshat_jupyter.store.index.words import phrases

if TYPE_CHECKING:
    from sqlite3 import Connection

SCORED_IN_FULL = 5_000

_CANDIDATES = 100
# However often a word occurs, FTS5 scores it at less than its weight times this.
_K1_PLUS_1 = 2.2


class Hit(NamedTuple):
    source: IndexedDocument
    place: str
    text: str


class Meaning(NamedTuple):
    """The cosine between a query and every passage of a corpus, as arrays in the order of `ids`."""

    ids: Any
    cosines: Any


class Vectors:
    """Keeps the vectors of the last corpus that was searched in memory, until it changes."""

    def __init__(self) -> None:
        self._held: tuple[object, Any, Any] = (None, None, None)

    def compare(self, index: Index, corpus: str, model: str, query: Any) -> Meaning:
        import numpy as np

        own = "FROM sources JOIN vectors ON source = id WHERE corpus = ? AND model = ?"
        with index.database.reading() as connection:
            state = connection.execute(f"SELECT count(*), max(saved) {own}", (corpus, model))
            key, held = (corpus, model, *state.fetchone()), self._held
            if held[0] != key:
                rows = connection.execute(f"SELECT first, block {own}", (corpus, model)).fetchall()
                rows.sort(key=lambda row: row[0])
                width = 2 * len(query)
                ids = [
                    id for first, block in rows for id in range(first, first + len(block) // width)
                ]
                halves = np.frombuffer(b"".join(block for _, block in rows), "<f2")
                matrix = halves.reshape(-1, len(query)).astype("f4")
                held = self._held = (key, np.array(ids, "i8"), matrix)
        # Not `@`: BLAS's threads would spin against those of the embedding model.
        return Meaning(held[1], np.einsum("ij,j->i", held[2], query.astype("f4")))


def search(
    index: Index,
    sources: Collection[int],
    query: str,
    limit: int,
    readable: Callable[[IndexedDocument], bool],
    meaning: Meaning | None = None,
    weight: float = 1.0,
) -> list[Hit]:
    """Return the best passages of these sources. `weight` is BM25's share of the score.

    `readable` may be slow, so only the sources of the best passages are put to it.
    """
    left = set(sources)
    with index.database.reading() as connection:
        while True:
            scores = _by_words(connection, left, query, limit) if weight else {}
            if meaning is not None:
                scores = _mixed(scores, meaning, left, weight)
            hits, refused = [], set()
            for id in sorted(scores, key=scores.__getitem__, reverse=True):
                if id >> SHIFT in refused:
                    continue
                if (hit := _hit(connection, id)) is None or not readable(hit.source):
                    refused.add(id >> SHIFT)
                    continue
                hits.append(hit)
                if len(hits) == limit:
                    return hits
            if not refused:
                return hits
            left -= refused


def _hit(connection: "Connection", id: int) -> Hit | None:
    source = connection.execute(f"{SOURCES} WHERE id = ?", (id >> SHIFT,)).fetchone()
    passage = connection.execute("SELECT place, text FROM passages WHERE id = ?", (id,)).fetchone()
    return Hit(IndexedDocument(*source), *passage) if passage else None


def _by_words(
    connection: "Connection", sources: set[int], query: str, limit: int
) -> dict[int, float]:
    """Return scores by passage, of which the best is 1."""
    if not (wanted := phrases(query)):
        return {}

    def best(scoring: list[str], needed: list[str]) -> list[Any]:
        # The + keeps SQLite from running the search anew for each of those rows.
        narrow = "AND +rowid IN (SELECT rowid FROM words WHERE words MATCH :needed)"
        return connection.execute(
            "SELECT rowid, bm25(words) AS score FROM words WHERE words MATCH :scoring "
            f"{narrow * (needed != scoring)} "
            f"AND rowid >> {SHIFT} IN (SELECT value FROM json_each(:sources)) "
            f"ORDER BY score LIMIT {_CANDIDATES}",
            {
                "scoring": " OR ".join(scoring),
                "needed": " OR ".join(needed),
                "sources": json.dumps(list(sources)),
            },
        ).fetchall()

    total = int(connection.execute("SELECT total(passages) FROM sources").fetchone()[0])
    rows = []
    if total > SCORED_IN_FULL and (counts := _telling(connection, wanted, total)):
        # Scoring is what takes the time. So score the passages with the rarest words, and then
        # others only if their commoner words could add up to a place among the best.
        words = list(counts)
        rarest = max(1, sum(size <= SCORED_IN_FULL for size in accumulate(counts.values())))
        rows = best(words, words[:rarest])
        to_beat = -rows[limit - 1][1] if len(rows) >= limit else 0
        ceilings = (_K1_PLUS_1 * log((total - n + 0.5) / (n + 0.5)) for n in counts.values())
        needed = sum(ceiling > to_beat for ceiling in accumulate(reversed(list(ceilings))))
        if needed > rarest:
            rows = best(words, words[:needed])
    if len(rows) < limit:
        rows = best(wanted, wanted)
    return {id: score / rows[0][1] for id, score in rows}


def _telling(connection: "Connection", words: list[str], total: int) -> dict[str, int]:
    """Count each word's passages, rarest first. BM25 gives no weight to one in half of them."""
    query = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"
    half = -(-total // 2)
    counts = ((connection.execute(query, (word, half)).fetchone()[0], word) for word in words)
    return {word: count for count, word in sorted(counts) if 0 < count < half}


def _mixed(
    by_words: dict[int, float], meaning: Meaning, sources: set[int], weight: float
) -> dict[int, float]:
    import numpy as np

    chosen = np.isin(meaning.ids >> SHIFT, list(sources))
    ids, cosines = meaning.ids[chosen], meaning.cosines[chosen]
    if not len(ids):
        return by_words
    nearest = np.argpartition(-cosines, min(_CANDIDATES, len(ids) - 1))[:_CANDIDATES]
    rows = np.union1d(nearest, np.flatnonzero(np.isin(ids, list(by_words))))
    near = (cosines[rows] / max(cosines.max(), 1e-6)).tolist()
    pairs = zip(ids[rows].tolist(), near, strict=True)
    return {id: weight * by_words.get(id, 0) + (1 - weight) * cosine for id, cosine in pairs}
