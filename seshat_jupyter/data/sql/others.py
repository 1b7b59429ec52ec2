"""Other engines under Ibis or SQLAlchemy. None is made read-only: a query must be understood."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.data.sql.database import (
    MOST_CELLS,
    Column,
    Database,
    Description,
    Rows,
    Table,
    rows_of,
)
from seshat_jupyter.data.sql.statements import Statement

_SYSTEM_SCHEMAS = ("information_schema", "performance_schema", "mysql", "sys")
# Many drivers fetch all that the server sends. Only these engines surely read a final LIMIT.
_WITH_LIMIT = ("mysql", "postgres", "snowflake", "bigquery", "redshift")
_FINAL_LIMIT = re.compile(r"\blimit (?:\d+ , )?(\d+)( offset \d+)?$")


class Ibis(Database):
    def __init__(self, variable: str, backend: Any, dialect: str) -> None:
        super().__init__(variable)
        self._backend, self.dialect = backend, dialect

    def run(self, text: str) -> Rows:
        return _rows(self._backend.sql(text))

    def tables(self) -> list[Table]:
        return [Table("", name) for name in self._backend.list_tables()]

    def describe(self, table: Table) -> Description:
        types = self._backend.table(table.name).schema().items()
        return Description([
            Column(name, str(kind).removeprefix("!"), not kind.nullable) for name, kind in types
        ])  # fmt: skip

    def is_in_memory(self) -> bool:
        return self.dialect in ("polars", "datafusion")

    @contextlib.contextmanager
    def reading(self, query: Statement) -> Iterator[None]:
        query.require_to_be_understood()
        yield

    def first_rows(self, query: Statement, count: int) -> Rows:
        return _rows(self._backend.sql(query.text).limit(count))

    def change(self, statement: Statement) -> int | None:
        if not hasattr(self._backend, "raw_sql"):
            raise PlainError(f"{self.variable} takes no SQL that changes it. Use run_python.")
        self._backend.raw_sql(statement.text)
        return None

    def cancel(self) -> None:
        _cancel(self, getattr(self._backend, "con", None))


class Dbapi(Database):
    """`source` is SQLAlchemy's engine or connection, and `connection` is its driver's."""

    def __init__(self, variable: str, source: Any, connection: Any, dialect: str) -> None:
        super().__init__(variable)
        self._source, self._connection, self.dialect = source, connection, dialect
        self._cursor: Any = None
        self._affected: object = None
        self._had_a_transaction = getattr(source, "in_transaction", bool)()

    def run(self, text: str, most: int | None = None) -> Rows:
        with contextlib.closing(self._connection.cursor()) as self._cursor:
            self._cursor.execute(text)
            self._affected = self._cursor.rowcount
            found = rows_of(self._cursor, most)
        return Rows(found.columns, list(map(tuple, found.rows)))

    def tables(self) -> list[Table]:
        found = []
        with self._inspector() as inspector:
            usual = (*_SYSTEM_SCHEMAS, str(inspector.default_schema_name).lower())
            others = [name for name in inspector.get_schema_names() if name.lower() not in usual]
            for schema in ["", *others]:
                with contextlib.suppress(*[Exception] * bool(schema)):  # It may be closed to us.
                    place = schema or None
                    found += [Table(schema, name) for name in inspector.get_table_names(place)]
                    found += [Table(schema, n, "view") for n in inspector.get_view_names(place)]
        return found

    def describe(self, table: Table) -> Description:
        place = (table.name, table.schema or None)
        with self._inspector() as inspector:
            found = Description([
                Column(c["name"], str(c["type"]), not c.get("nullable", True), c.get("comment"))
                for c in inspector.get_columns(*place)
            ])  # fmt: skip
            with contextlib.suppress(NotImplementedError):
                if key := inspector.get_pk_constraint(*place).get("constrained_columns"):
                    found.keys.append(f"PRIMARY KEY ({', '.join(key)})")
                found.keys += [
                    f"FOREIGN KEY ({', '.join(other['constrained_columns'])}) REFERENCES "
                    f"{other['referred_table']}({', '.join(other['referred_columns'])})"
                    for other in inspector.get_foreign_keys(*place)
                ]
        return found

    @contextlib.contextmanager
    def _inspector(self) -> Iterator[Any]:
        import sqlalchemy

        try:
            yield sqlalchemy.inspect(self._source)
        finally:  # On the person's connection, looking begins a transaction.
            if not self._had_a_transaction and hasattr(self._source, "rollback"):
                self._source.rollback()

    @contextlib.contextmanager
    def reading(self, query: Statement) -> Iterator[None]:
        query.require_to_be_understood()
        try:
            yield
        finally:  # The driver began one, which would hold its locks and its view of the data.
            if not self._had_a_transaction:
                self._connection.rollback()

    def first_rows(self, query: Statement, count: int) -> Rows:
        return self.run(self._limited(query, count), count)

    def all_rows(self, query: Statement) -> Rows:
        if (empty := self._limited(query, 0)) == query.text:
            return self.run(query.text)
        return self.run(self._limited(query, MOST_CELLS // len(self.run(empty).columns) + 1))

    def _limited(self, query: Statement, count: int) -> str:
        if self.dialect not in _WITH_LIMIT or not query.is_subquery:
            return query.text
        if own := _FINAL_LIMIT.search(" ".join(query.words)):
            number = query.tokens[-3 if own[2] else -1]
            lower = min(count, int(own[1]))
            return f"{query.text[: number.start]}{lower}{query.text[number.end + 1 :]}"
        is_open = not (query.tree.args.get("limit") or query.tree.args.get("offset"))
        return f"{query.text}\nLIMIT {count}" if is_open else query.text

    def require_nothing_pending(self) -> None:
        if self._had_a_transaction:
            raise self.pending()

    def begin(self) -> None:
        """A driver begins one by itself, unless it is set to commit each statement."""
        if self._commits_by_itself:
            self.run("BEGIN TRANSACTION" if self.dialect == "tsql" else "BEGIN")

    def end(self, commit: bool) -> None:
        if self._commits_by_itself:
            super().end(commit)
        else:
            self._connection.commit() if commit else self._connection.rollback()

    @property
    def _commits_by_itself(self) -> bool:
        return getattr(self._connection, "autocommit", None) is True

    def change(self, statement: Statement) -> int | None:
        self.run(statement.text, 1)
        affected = self._affected
        if not statement.can_roll_back:
            self._connection.commit()
        counts = statement.verb in ("insert", "update", "delete", "merge", "replace", "with")
        return affected if counts and isinstance(affected, int) and affected >= 0 else None

    def cancel(self) -> None:
        _cancel(self, self._cursor, self._connection)


def _rows(table: Any) -> Rows:
    found = table.to_pyarrow()
    return Rows(found.column_names, list(zip(*(c.to_pylist() for c in found.columns), strict=True)))


def _cancel(database: Database, *holders: object) -> None:
    if stop := next((h.cancel for h in holders if hasattr(h, "cancel")), None):
        stop()
    else:
        database.can_cancel = False
