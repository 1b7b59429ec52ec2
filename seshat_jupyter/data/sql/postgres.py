"""PostgreSQL, through psycopg 2 or 3."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.data.connections import driver_of
from seshat_jupyter.data.sql.database import (
    MOST_CELLS,
    Column,
    Database,
    Description,
    Rows,
    Table,
    rows_of,
)
from seshat_jupyter.data.sql.statements import Statement, quoted, refuse_functions

_IDLE, _FAILED = 0, 3
# Volatile, but they only tell or wait.
_HARMLESS = frozenset((
    "random", "random_normal", "gen_random_uuid", "uuid_generate_v4", "clock_timestamp",
    "timeofday", "pg_sleep", "pg_relation_size", "pg_total_relation_size", "pg_table_size",
    "pg_indexes_size", "pg_database_size", "system", "bernoulli",
))  # fmt: skip
_TABLES = """
select case when n.nspname = current_schema() then '' else n.nspname end,
  c.relname, case when c.relkind in ('v', 'm') then 'view' else 'table' end,
  case when c.reltuples >= 0 and c.relkind != 'v' then c.reltuples::bigint end, d.description
from pg_class c join pg_namespace n on n.oid = c.relnamespace
left join pg_description d on (d.objoid, d.classoid, d.objsubid) = (c.oid, c.tableoid, 0)
where c.relkind in ('r', 'p', 'v', 'm', 'f') and not c.relispartition
  and n.nspname not in ('pg_catalog', 'information_schema') and not pg_is_other_temp_schema(n.oid)
order by 1, 2"""
_COLUMNS = """
select attname, format_type(atttypid, atttypmod), attnotnull, col_description(attrelid, attnum)
from pg_attribute where attrelid = %s::regclass and attnum > 0 and not attisdropped
order by attnum"""
_KEYS = """select pg_get_constraintdef(oid) from pg_constraint
where conrelid = %s::regclass and contype in ('p', 'f', 'u') order by contype desc, conname"""


class Postgres(Database):
    dialect = "postgres"
    just_written = "age(xmin) <= 0"

    def __init__(self, variable: str, connection: Any) -> None:
        super().__init__(variable)
        self._connection = connection

    def run(
        self, text: str, values: Sequence[object] | None = None, most: int | None = None
    ) -> Rows:
        with self._cursor() as cursor:
            cursor.execute(text, values)
            return rows_of(cursor, most)

    def _cursor(self) -> Any:
        """One with plain rows, whatever the person has chosen."""
        if driver_of(self._connection) == "psycopg":
            return self._connection.cursor(row_factory=sys.modules["psycopg"].rows.tuple_row)
        return self._connection.cursor(cursor_factory=sys.modules["psycopg2"].extensions.cursor)

    @property
    def _status(self) -> int:
        if (status := int(self._connection.info.transaction_status)) == _FAILED:
            raise PlainError(
                f"{self.variable} is in a failed transaction. The user must roll it back."
            )
        return status

    @contextlib.contextmanager
    def _taken_back(self, read_only: bool = True) -> Iterator[None]:
        """Inside a transaction, a savepoint keeps even an error from spoiling it."""
        is_own = self._status == _IDLE
        self.begin() if is_own else self.run("SAVEPOINT seshat")
        try:
            if read_only:
                self.run("SET TRANSACTION READ ONLY")
            yield
        finally:
            if is_own:
                self.end(commit=False)
            else:
                self.run("ROLLBACK TO SAVEPOINT seshat")
                self.run("RELEASE SAVEPOINT seshat")

    def tables(self) -> list[Table]:
        with self._taken_back():
            return [Table(*row) for row in self.run(_TABLES).rows]

    def describe(self, table: Table) -> Description:
        name = [quoted(table.schema, table.name)]
        with self._taken_back():
            columns = [Column(*row) for row in self.run(_COLUMNS, name).rows]
            return Description(columns, [key for (key,) in self.run(_KEYS, name).rows])

    @contextlib.contextmanager
    def reading(self, query: Statement) -> Iterator[None]:
        with self._taken_back():
            # Being read-only does not keep a function from ending a session or writing a file.
            volatile = self.run(
                "select lower(proname) from pg_proc "
                "where provolatile = 'v' and lower(proname) = any(%s)",
                [sorted(query.functions - _HARMLESS)],
            )
            refuse_functions({name for (name,) in volatile.rows})
            yield

    def first_rows(self, query: Statement, count: int) -> Rows:
        return self.run(_limited(query, count), most=count)

    def all_rows(self, query: Statement) -> Rows:
        width = len(self.run(_limited(query, 0)).columns) if query.is_subquery else 1
        return self.run(_limited(query, MOST_CELLS // max(1, width) + 1))

    def require_nothing_pending(self) -> None:
        """A transaction that has only read has nothing to lose."""
        if self._status != _IDLE and self.run("select txid_current_if_assigned()").rows[0][0]:
            raise self.pending()

    def begin(self) -> None:
        if self._connection.autocommit and self._status == _IDLE:
            self.run("BEGIN")

    def end(self, commit: bool) -> None:
        if self._connection.autocommit:
            super().end(commit)
        else:
            self._connection.commit() if commit else self._connection.rollback()

    def change(self, statement: Statement) -> int | None:
        with self._cursor() as cursor:
            cursor.execute(statement.text)
            return int(cursor.rowcount) if cursor.rowcount >= 0 else None

    def unless_it_fails(self, text: str) -> Rows | None:
        with contextlib.suppress(Exception), self._taken_back():
            return self.run(text)
        return None

    @contextlib.contextmanager
    def outside_a_transaction(self) -> Iterator[None]:
        before = self._connection.autocommit
        self._connection.rollback()
        self._connection.autocommit = True
        try:
            yield
        finally:
            self._connection.autocommit = before

    def cancel(self) -> None:
        self._connection.cancel()


def _limited(query: Statement, count: int) -> str:
    """The driver fetches all that the server sends, so the server must stop."""
    return f"select * from ({query.text}\n) as q limit {count}" if query.is_subquery else query.text
