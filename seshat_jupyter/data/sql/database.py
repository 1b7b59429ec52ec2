"""What the tools need of an engine."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.data.sql.statements import Statement

MOST_CELLS = 25_000_000


class Rows(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Table:
    """`rows` is the catalogue's estimate. An empty `schema` is the one that needs no mention."""

    schema: str
    name: str
    kind: str = "table"
    rows: int | None = None
    comment: str | None = None

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    required: bool = False
    comment: str | None = None


@dataclass
class Description:
    columns: list[Column]
    keys: list[str] = field(default_factory=list)
    rows: int | None = None


class Database(ABC):
    """One use of a connection. `variable` is what kept code calls it."""

    dialect: str
    stays_on_its_thread = False
    is_lazy = False
    can_cancel = True
    has_a_catalogue = True  # Its names are no one's values.

    def __init__(self, variable: str) -> None:
        self.variable = variable
        self.notes: list[str] = []

    @abstractmethod
    def tables(self) -> list[Table]: ...

    @abstractmethod
    def describe(self, table: Table) -> Description: ...

    @abstractmethod
    def reading(self, query: Statement) -> contextlib.AbstractContextManager[None]:
        """Refuse the query, or let nothing write meanwhile. The person's transaction is left be."""

    @abstractmethod
    def first_rows(self, query: Statement, count: int) -> Rows: ...

    def whole(self, query: Statement) -> object:
        """Return what `binding` gives, or raise `too_large`."""
        import warnings

        import pandas as pd

        found = self.all_rows(query)
        with warnings.catch_warnings(action="ignore"):
            return pd.read_sql_query("", _Fetched(found))

    def all_rows(self, query: Statement) -> Rows:
        raise NotImplementedError

    def binding(self, query: Statement) -> tuple[str, str]:
        """Return the module that plain code for the whole result needs, and its expression."""
        return "pandas", f"pd.read_sql({literal(query.text)}, {self.variable})"

    def changing_code(self, statement: Statement) -> str:
        return (
            f"{self.variable}.cursor().execute({literal(statement.text)})\n{self.variable}.commit()"
        )

    @abstractmethod
    def run(self, text: str) -> Rows: ...

    @abstractmethod
    def change(self, statement: Statement) -> int | None:
        """Run it, and return how many rows it affected, if the engine tells."""

    def is_in_memory(self) -> bool:
        return False

    def begin(self) -> None:
        raise NotImplementedError

    def end(self, commit: bool) -> None:
        self.run("COMMIT" if commit else "ROLLBACK")

    def unless_it_fails(self, text: str) -> Rows | None:
        """For a look that must not spoil the transaction."""
        with contextlib.suppress(Exception):
            return self.run(text)
        return None

    row_id = ""
    """The column that names a row, where the engine has one."""

    just_written = ""
    """A condition for the rows that the open transaction has written."""

    def outside_a_transaction(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def require_nothing_pending(self) -> None:  # noqa: B027
        """Our commit must not commit the person's work."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop the running statement on the engine. Any thread may call this."""

    def pending(self) -> PlainError:
        return PlainError(
            f"{self.variable} has a transaction of the user's open, so nothing ran. They must "
            "commit it or roll it back first."
        )


def too_large() -> PlainError:
    return PlainError(
        f"The result has over {MOST_CELLS:,} cells, so nothing was bound. Filter or aggregate "
        "it in SQL, or select fewer columns."
    )


def rows_of(cursor: Any, most: int | None = None) -> Rows:
    """Without `most`, take all, up to the limit."""
    if cursor.description is None:
        return Rows((), ())
    columns = [str(column[0]) for column in cursor.description]
    room = MOST_CELLS // max(1, len(columns))
    rows = cursor.fetchmany(most or room + 1)
    if len(rows) > room:
        raise too_large()
    return Rows(columns, rows)


def literal(text: str) -> str:
    """SQL as a Python string that reads well."""
    if "\\" not in text and text.replace("\n", "").isprintable():
        if not set('"\n') & set(text):
            return f'"{text}"'
        if '"""' not in text and not text.endswith('"'):
            return f'"""{text}"""'
    return repr(text)


class _Fetched:
    """Hands pandas rows that are already here, so that the frame is the one that a replay gives."""

    def __init__(self, found: Rows) -> None:
        self.description = [(name,) for name in found.columns]
        self._rows = found.rows

    def cursor(self) -> "_Fetched":
        return self

    def fetchall(self) -> Sequence[Sequence[Any]]:
        return self._rows

    def execute(self, *_: object) -> None: ...

    def close(self) -> None: ...
