"""Engines that cannot be made read-only from here: Spark, and others under Ibis or SQLAlchemy."""

import contextlib
import os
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
    literal,
    rows_of,
)
from seshat_jupyter.data.sql.statements import Statement, quoted

_MOST_SCHEMAS = 50
_SYSTEM_SCHEMAS = ("information_schema", "performance_schema", "mysql", "sys")


class Spark(Database):
    dialect = "spark"
    is_lazy = True

    def __init__(self, variable: str, session: Any) -> None:
        super().__init__(variable)
        self._spark = session
        self._group = f"seshat-{os.urandom(6).hex()}"

    def run(self, text: str, most: int | None = None) -> Rows:
        # Spark Connect has tags, and no context. Both belong to the thread that sets them.
        if hasattr(self._spark, "_jsc"):
            self._spark.sparkContext.setJobGroup(self._group, "A query of the agent's", True)
        else:
            self._spark.addTag(self._group)
        frame = self._spark.sql(text)
        return Rows(frame.columns, (frame.limit(most) if most else frame).collect())

    def tables(self) -> list[Table]:
        current = self._spark.catalog.currentDatabase()
        found: dict[Table, None] = {}
        for schema, *_ in self.run("show databases").rows[:_MOST_SCHEMAS]:
            for _, name, temporary in self.run(f"show tables in {quoted(schema, mark='`')}").rows:
                table = Table("" if temporary or schema == current else schema, name)
                found[table] = None
        return list(found)

    def describe(self, table: Table) -> Description:
        fields = self._spark.table(quoted(table.schema, table.name, mark="`")).schema.fields
        return Description([
            Column(f.name, f.dataType.simpleString(), not f.nullable, f.metadata.get("comment"))
            for f in fields
        ])  # fmt: skip

    @contextlib.contextmanager
    def reading(self, query: Statement) -> Iterator[None]:
        def is_built_in(name: str) -> bool:
            if name in ("reflect", "java_method", "try_reflect", "identifier"):
                return False
            return name in {row[0] for row in self.run("show system functions").rows}

        query.require_to_be_understood(is_built_in)
        yield

    def first_rows(self, query: Statement, count: int) -> Rows:
        return self.run(query.text, count)

    def whole(self, query: Statement) -> object:
        return self._spark.sql(query.text)

    def binding(self, query: Statement) -> tuple[str, str]:
        return "", f"{self.variable}.sql({literal(query.text)})"

    def changing_code(self, statement: Statement) -> str:
        return self.binding(statement)[1]

    def change(self, statement: Statement) -> int | None:
        self.run(statement.text, 1)
        return None

    def cancel(self) -> None:
        if hasattr(self._spark, "_jsc"):
            self._spark.sparkContext.cancelJobGroup(self._group)
        else:
            self._spark.interruptTag(self._group)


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
        return Description([Column(name, str(kind), not kind.nullable) for name, kind in types])

    @contextlib.contextmanager
    def reading(self, query: Statement) -> Iterator[None]:
        query.require_to_be_understood()
        yield

    def first_rows(self, query: Statement, count: int) -> Rows:
        return _rows(self._backend.sql(query.text).limit(count))

    def change(self, statement: Statement) -> int | None:
        self._backend.raw_sql(statement.text)
        return None

    def begin(self) -> None:
        raise PlainError("Ibis has no transactions here.")

    def cancel(self) -> None:
        _cancel(self, getattr(self._backend, "con", None))


class Dbapi(Database):
    """Any other database under SQLAlchemy. `connection` is its driver's."""

    def __init__(self, variable: str, source: Any, connection: Any, dialect: str) -> None:
        super().__init__(variable)
        self._source, self._connection, self.dialect = source, connection, dialect
        self._cursor: Any = None

    def run(self, text: str, most: int | None = None) -> Rows:
        with contextlib.closing(self._connection.cursor()) as self._cursor:
            self._cursor.execute(text)
            self._affected = self._cursor.rowcount
            return rows_of(self._cursor, most)

    def tables(self) -> list[Table]:
        inspector, found = self._inspector(), []
        others = (s for s in inspector.get_schema_names() if s.lower() not in _SYSTEM_SCHEMAS)
        for schema in [None, *(s for s in others if s != inspector.default_schema_name)][
            :_MOST_SCHEMAS
        ]:
            with contextlib.suppress(*([Exception] if schema else [])):  # It may be closed to us.
                found += [Table(schema or "", name) for name in inspector.get_table_names(schema)]
                found += [Table(schema or "", n, "view") for n in inspector.get_view_names(schema)]
        return found

    def describe(self, table: Table) -> Description:
        inspector, place = self._inspector(), (table.name, table.schema or None)
        found = Description([
            Column(c["name"], str(c["type"]), not c.get("nullable", True), c.get("comment"))
            for c in inspector.get_columns(*place)
        ])  # fmt: skip
        with contextlib.suppress(NotImplementedError):
            if key := inspector.get_pk_constraint(*place).get("constrained_columns"):
                found.keys.append(f"PRIMARY KEY ({', '.join(key)})")
            for other in inspector.get_foreign_keys(*place):
                own, theirs = (
                    ", ".join(other[f"{s}_columns"]) for s in ("constrained", "referred")
                )
                found.keys.append(
                    f"FOREIGN KEY ({own}) REFERENCES {other['referred_table']}({theirs})"
                )
        return found

    def _inspector(self) -> Any:
        import sqlalchemy

        return sqlalchemy.inspect(self._source)

    @contextlib.contextmanager
    def reading(self, query: Statement) -> Iterator[None]:
        query.require_to_be_understood()
        yield

    def first_rows(self, query: Statement, count: int) -> Rows:
        return self.run(self._limited(query, count), count)

    def all_rows(self, query: Statement) -> Rows:
        return self.run(self._limited(query, MOST_CELLS + 1))

    def _limited(self, query: Statement, count: int) -> str:
        """Many drivers fetch all that the server sends. Only these surely read a final LIMIT."""
        tree, ends_in_limit = (
            query.tree,
            self.dialect in ("mysql", "snowflake", "bigquery", "redshift"),
        )
        is_open = tree is not None and not (tree.args.get("limit") or tree.args.get("offset"))
        return (
            f"{query.text}\nLIMIT {count}"
            if is_open and ends_in_limit and query.is_subquery
            else query.text
        )

    def require_nothing_pending(self) -> None:
        if getattr(self._source, "in_transaction", bool)():
            raise self.pending()

    def begin(self) -> None:
        """A driver begins one by itself, unless it is set to commit each statement."""
        flag = getattr(self._connection, "get_autocommit", None)
        if (flag() if flag else getattr(self._connection, "autocommit", None)) is True:
            self.run("BEGIN TRANSACTION" if self.dialect == "tsql" else "BEGIN")

    def end(self, commit: bool) -> None:
        self._connection.commit() if commit else self._connection.rollback()

    def change(self, statement: Statement) -> int | None:
        self.run(statement.text, 1)
        if not statement.can_roll_back:
            self._connection.commit()
        return self._affected if isinstance(self._affected, int) and self._affected >= 0 else None

    def cancel(self) -> None:
        if self.dialect == "mysql" and hasattr(self._connection, "thread_id"):
            with self._source.engine.connect() as other:
                other.exec_driver_sql(f"KILL QUERY {int(self._connection.thread_id())}")
        else:
            _cancel(self, self._cursor, self._connection)


def _rows(table: Any) -> Rows:
    found = table.to_pyarrow()
    return Rows(found.column_names, list(zip(*(c.to_pylist() for c in found.columns), strict=True)))


def _cancel(database: Database, *holders: object) -> None:
    if stop := next((h.cancel for h in holders if hasattr(h, "cancel")), None):
        stop()
    else:
        database.can_cancel = False
