"""The index's tables. Every method blocks."""

import json
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from seshat_jupyter.store.database import Database
from seshat_jupyter.store.index.words import indexed_form

if TYPE_CHECKING:
    from sqlite3 import Connection

# A passage's id is its source's id, shifted by this, plus its position. So a search can keep to
# some sources without looking each match up.
SHIFT = 24
BLOCK = 16

_MIGRATIONS = (
    """
    CREATE TABLE sources (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        corpus TEXT NOT NULL,
        name TEXT NOT NULL,
        stamp TEXT NOT NULL,
        digest TEXT NOT NULL,
        metadata TEXT NOT NULL,
        schema_only INTEGER NOT NULL,
        passages INTEGER NOT NULL,
        saved REAL NOT NULL,
        UNIQUE (corpus, name)
    );
    CREATE TABLE passages (id INTEGER PRIMARY KEY, place TEXT NOT NULL, text TEXT NOT NULL);
    CREATE VIRTUAL TABLE words USING fts5 (
        text, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
    );
    CREATE TABLE vectors (
        source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        model TEXT NOT NULL,
        first INTEGER NOT NULL,
        block BLOB NOT NULL,
        PRIMARY KEY (source, model, first)
    );
    """,
)
SOURCES = (
    "SELECT corpus, name, stamp, digest, metadata, schema_only, passages, saved, id FROM sources"
)


class IndexedDocument(NamedTuple):
    """A document. A file has its real path as `name`, and its size and time as `stamp`.

    Attributes:
        metadata: A JSON object.
        schema_only: A model wrote the text under schema privacy, so it holds no values.
    """

    corpus: str
    name: str
    stamp: str
    digest: str
    metadata: str = "{}"
    schema_only: bool = False
    passages: int = 0
    saved: float = 0.0
    id: int = 0

    @property
    def path(self) -> Path | None:
        return Path(self.name) if self.stamp else None


class Corpus(NamedTuple):
    name: str
    sources: int
    passages: int
    saved: float


def stamp_of(path: Path) -> str:
    """Return what shows that a file has changed, or "" if it is gone."""
    try:
        facts = path.stat()
    except OSError:
        return ""
    return f"{facts.st_size} {facts.st_mtime_ns}"


class Index:
    def __init__(self, project: Path) -> None:
        self.database = Database(project, "index", _MIGRATIONS)

    def corpora(self) -> list[Corpus]:
        query = "SELECT corpus, count(*), sum(passages), max(saved) FROM sources GROUP BY corpus"
        return [Corpus(*row) for row in self._rows(query)]

    def sources(self, corpus: str) -> list[IndexedDocument]:
        return [IndexedDocument(*row) for row in self._rows(f"{SOURCES} WHERE corpus = ?", corpus)]

    def put(self, source: IndexedDocument, passages: Sequence[tuple[str, str]]) -> None:
        """Store a document's passages, each a place and a text, instead of those that it had."""
        with self.database.transaction() as connection:
            same = "SELECT id FROM sources WHERE corpus = ? AND name = ?"
            _delete(connection, [row[0] for row in connection.execute(same, source[:2])])
            added = connection.execute(
                "INSERT INTO sources VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*source[:6], len(passages), time.time()),
            )
            first = (added.lastrowid or 0) << SHIFT
            rows = [(id, *passage) for id, passage in enumerate(passages, first)]
            connection.executemany("INSERT INTO passages VALUES (?, ?, ?)", rows)
            forms = ((id, indexed_form(text)) for id, _, text in rows)
            connection.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", forms)

    def touch(self, source: IndexedDocument) -> None:
        """Record a new stamp or metadata for a document whose content is the same."""
        with self.database.transaction() as connection:
            query = "UPDATE sources SET stamp = ?, metadata = ? WHERE id = ?"
            connection.execute(query, (source.stamp, source.metadata, source.id))

    def remove(self, sources: Sequence[IndexedDocument]) -> None:
        if sources:
            with self.database.transaction() as connection:
                _delete(connection, (source.id for source in sources))
                # Until this, the words of what was deleted are still in the file.
                connection.execute("INSERT INTO words (words) VALUES ('optimize')")

    def without_vectors(self, corpus: str, model: str) -> list[range]:
        """Return the blocks of passage ids that this model has yet to embed."""
        query = (
            "SELECT first FROM vectors JOIN sources ON id = source WHERE corpus = ? AND model = ?"
        )
        done = {row[0] for row in self._rows(query, corpus, model)}
        spans = (range(s.id << SHIFT, (s.id << SHIFT) + s.passages) for s in self.sources(corpus))
        blocks = (span[at : at + BLOCK] for span in spans for at in range(0, len(span), BLOCK))
        return [block for block in blocks if block.start not in done]

    def texts(self, block: range) -> list[str]:
        query = "SELECT text FROM passages WHERE id >= ? AND id < ? ORDER BY id"
        return [row[0] for row in self._rows(query, block.start, block.stop)]

    def put_vectors(self, model: str, blocks: Iterable[tuple[range, Any]]) -> None:
        """Store each block's matrix of unit rows, unless its source has gone meanwhile."""
        rows = [(model, b.start, m.astype("<f2").tobytes(), b.start >> SHIFT) for b, m in blocks]
        with self.database.transaction() as connection:
            query = "INSERT OR IGNORE INTO vectors SELECT id, ?, ?, ? FROM sources WHERE id = ?"
            connection.executemany(query, rows)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self.database.reading() as connection:
            return connection.execute(query, values).fetchall()


def as_json(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _delete(connection: "Connection", sources: Iterable[int]) -> None:
    for source in sources:
        span, own = (
            (source << SHIFT, (source + 1) << SHIFT),
            "FROM passages WHERE id >= ? AND id < ?",
        )
        old = connection.execute(f"SELECT id, text {own}", span).fetchall()
        connection.executemany(
            "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)",
            ((id, indexed_form(text)) for id, text in old),
        )
        connection.execute(f"DELETE {own}", span)
        connection.execute("DELETE FROM sources WHERE id = ?", (source,))
