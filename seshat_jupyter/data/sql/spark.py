"""Spark. It has no transactions and cannot be made read-only, so a query must be understood."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import Any

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.data.sql.database import Column, Database, Description, Rows, Table, literal
from seshat_jupyter.data.sql.statements import Statement, quoted, refuse_functions

_CALL_ANYTHING = frozenset(("reflect", "try_reflect", "java_method", "identifier"))
_FILE_FORMAT = re.compile(r"(?i)text|csv|json|xml|parquet|orc|avro|delta|binaryfile|image|.*\..*")
_REMOTE = re.compile(r"(?i)(?!file:)\w{2,}:/")


class Spark(Database):
    dialect = "spark"
    is_lazy = True

    def __init__(self, variable: str, session: Any) -> None:
        super().__init__(variable)
        self._spark = session
        self._group = f"seshat-{os.urandom(6).hex()}"
        self._is_cancelled = False

    def run(self, text: str, most: int | None = None) -> Rows:
        if self._is_cancelled:
            raise PlainError("It was stopped.")
        # Spark Connect has tags, and no context. Both belong to the thread that sets them.
        if hasattr(self._spark, "_jsc"):
            self._spark.sparkContext.setJobGroup(self._group, "A query of the agent's", True)
        else:
            self._spark.addTag(self._group)
        with _errors_unlogged():
            frame = self._spark.sql(text)
            return Rows(frame.columns, (frame.limit(most) if most else frame).collect())

    def tables(self) -> list[Table]:
        current = self._spark.catalog.currentDatabase()
        schemas = [schema for schema, *_ in self.run("show databases").rows]
        # Each schema lists the temporary views again. They hide tables of the same name.
        found: dict[tuple[str, str], Table] = {}
        for schema in dict.fromkeys([current, *schemas, "global_temp"]):
            show = f"show tables in {quoted(schema, mark='`')}"
            listed = self.run(show) if schema == current else self.unless_it_fails(show)
            for place, name, temporary in listed.rows if listed else ():
                table = Table("" if place == current else place, name)
                if temporary:
                    found[table.schema, name] = Table(table.schema, name, "view")
                found.setdefault((table.schema, name), table)
        return list(found.values())

    def describe(self, table: Table) -> Description:
        name = quoted(table.schema, table.name, mark="`")
        found = Description([
            Column(f.name, f.dataType.simpleString(), not f.nullable, f.metadata.get("comment"))
            for f in self._spark.table(name).schema.fields
        ])  # fmt: skip
        rows = self.run(f"describe table extended {name}").rows[len(found.columns) :]
        first_part = takewhile(bool, (row[0] for row in rows))
        partitions = [name for name in first_part if name[0] != "#"]
        if partitions and rows[0][0] == "# Partition Information":
            found.keys.append(f"PARTITIONED BY ({', '.join(partitions)})")
        size = next((row[1] for row in rows if row[0] == "Statistics"), "")
        if counted := re.search(r"(\d+) rows", size):
            found.rows = int(counted[1])
        return found

    @contextlib.contextmanager
    def reading(self, query: Statement) -> Iterator[None]:
        if "${" in query.text:
            raise PlainError("Spark would put other text in place of ${…}. Write the value out.")
        query.require_to_be_understood(lambda name: name in self._built_in)
        # The person's own function may have a name that sqlglot or Spark knows.
        own = self.run("show user functions").rows if query.functions else ()
        acting = _CALL_ANYTHING.union(name.rpartition(".")[2].strip("`").lower() for (name,) in own)
        refuse_functions(query.functions & acting)
        self._require_no_local_file(query)
        yield

    @cached_property
    def _built_in(self) -> set[str]:
        return {name for (name,) in self.run("show system functions").rows}

    def _require_no_local_file(self, query: Statement) -> None:
        """csv.`path` would read a file past the rules for paths."""
        from sqlglot import exp

        for table in query.tree.find_all(exp.Table) if query.tree else ():
            is_local = _FILE_FORMAT.fullmatch(table.db) and not _REMOTE.match(table.name)
            name = quoted(table.catalog, table.db, table.name, mark="`")
            if is_local and not self.unless_it_fails(f"show columns in {name}"):
                raise PlainError(
                    "A query on Spark reads no local file. Leave the connection out to query it "
                    "with DuckDB, or make a view of it with run_python."
                )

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
        self._is_cancelled = True
        if hasattr(self._spark, "_jsc"):
            self._spark.sparkContext.cancelJobGroup(self._group)
        else:
            self._spark.interruptTag(self._group)


@contextlib.contextmanager
def _errors_unlogged() -> Iterator[None]:
    """PySpark would print each error in the cell too, as JSON with the JVM's whole stack."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    import pyspark

    # Made by `logging`, it would have the wrong class. Spark 3 has no class of its own.
    maker = getattr(getattr(pyspark, "logger", None), "PySparkLogger", logging)
    log = maker.getLogger("SQLQueryContextLogger")
    log.addFilter(drop)
    try:
        yield
    finally:
        log.removeFilter(drop)
