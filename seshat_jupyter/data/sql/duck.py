"""DuckDB: a connection of the person's, or one of ours over their frames and files."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.sql.database import (
    MOST_CELLS,
    Column,
    Database,
    Description,
    Rows,
    Table,
    literal,
    rows_of,
    too_large,
)
from seshat_jupyter.data.sql.statements import Statement, refuse_functions

FILE_READERS = re.compile(
    r"read_(csv|parquet|(nd)?json(_objects)?|text|blob|xlsx)(_auto)?|parquet_\w+|sniff_csv|glob"
    r"|(delta|iceberg)_scan|st_read"
)
_OTHER_TABLES = re.compile(
    r"range|generate_series|unnest|repeat(_row)?|json_(each|tree)|histogram(_values)?|summary"
    r"|pragma_(table_info|storage_info|show|version|database_size)"
    r"|duckdb_(tables|views|columns|schemas|constraints|indexes|types|functions|keywords|sequences)"
)
_HARMLESS = frozenset(
    ("random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "error", "sleep_ms")
)
_SCHEMA = """case when database_name != current_database() then database_name || '.' || schema_name
  when schema_name != current_schema() then schema_name else '' end"""
_TABLES = f"""
select {_SCHEMA}, table_name, 'table', estimated_size, comment from duckdb_tables()
union all select {_SCHEMA}, view_name, 'view', null, comment from duckdb_views() where not internal
order by 1, 2"""
_OF_ONE = f"where table_name = ? and {_SCHEMA} = ?"

# The names of the built-in functions that may act. Listing them takes longer than most queries.
_acting_built_ins: set[str] = set()
_all_built_ins: set[str] = set()


class Duck(Database):
    """A query may also name a frame in `namespace`, as it can in the person's own code."""

    dialect = "duckdb"
    row_id = "rowid"

    def __init__(self, variable: str, connection: Any, namespace: dict[str, Any]) -> None:
        super().__init__(variable)
        self._connection = connection
        self._namespace = namespace

    def run(self, text: str, values: Sequence[object] = ()) -> Rows:
        cursor = self._as_the_person("execute", text, values)
        return Rows([column[0] for column in cursor.description or ()], cursor.fetchall())

    def _as_the_person(self, method: str, *arguments: object) -> Any:
        own = {"__call": getattr(self._connection, method), "__arguments": arguments}
        return eval("__call(*__arguments)", self._namespace, own)

    def tables(self) -> list[Table]:
        return [Table(*row) for row in self.run(_TABLES).rows]

    def is_in_memory(self) -> bool:
        return not self.run("select 1 from duckdb_databases() where path is not null").rows

    def describe(self, table: Table) -> Description:
        place = [table.name, table.schema]
        columns = self.run(
            "select column_name, data_type, not is_nullable, comment from duckdb_columns() "
            f"{_OF_ONE} order by column_index",
            place,
        )
        keys = self.run(
            f"select constraint_text from duckdb_constraints() {_OF_ONE} "
            "and constraint_type not in ('NOT NULL', 'CHECK')",
            place,
        )
        return Description([Column(*row) for row in columns.rows], [key for (key,) in keys.rows])

    @contextlib.contextmanager
    def reading(self, query: Statement) -> Iterator[None]:
        theirs = self._connection
        if self._is_in_a_transaction():  # An error would end it, and it cannot be made read-only.
            self._connection = theirs.cursor()
            self.notes.append("It does not see the changes of the user's open transaction.")
        try:
            refuse_functions(self._acting(query.functions))
            self.run("BEGIN TRANSACTION READ ONLY")
            try:
                yield
            finally:
                self.run("ROLLBACK")
        finally:
            if self._connection is not theirs:
                self._connection.close()
                self._connection = theirs

    def _acting(self, names: set[str]) -> set[str]:
        """A macro counts as what it calls."""
        if not names or (_all_built_ins and not names - _all_built_ins):
            return names & _acting_built_ins
        listed = self.run(
            "select distinct lower(function_name), function_type, has_side_effects, internal, "
            "macro_definition from duckdb_functions()"
        ).rows
        acting = {name for name, kind, effects, _, _ in listed if _acts(name, kind, effects)}
        _acting_built_ins.update(row[0] for row in listed if row[3] and row[0] in acting)
        _all_built_ins.update(row[0] for row in listed if row[3])
        # A bracket also follows such words as `in`.
        words = self.run(
            "select keyword_name from duckdb_keywords() where keyword_category != 'unreserved'"
        )
        _all_built_ins.update(word for (word,) in words.rows)
        macros = {
            row[0]: Statement(row[4], "duckdb").functions for row in listed if row[4] and not row[3]
        }
        for name in (called := list(names)):
            called += macros.get(name, set()).difference(called)
        return acting.intersection(called)

    def _is_in_a_transaction(self) -> bool:
        return self.run("select txid_current()") == self.run("select txid_current()")

    def first_rows(self, query: Statement, count: int) -> Rows:
        if not query.is_subquery:
            return rows_of(self._as_the_person("execute", query.text), count)
        relation = self._as_the_person("sql", query.text)
        return Rows(relation.columns, relation.limit(count).fetchall())

    def whole(self, query: Statement) -> object:
        relation = self._as_the_person("sql", query.text)
        room = MOST_CELLS // len(relation.columns)
        if len(frame := relation.limit(room + 1).df()) > room:
            raise too_large()
        return frame

    def binding(self, query: Statement) -> tuple[str, str]:
        return "", f"{self.variable}.sql({literal(query.text)}).df()"

    def changing_code(self, statement: Statement) -> str:
        return f"{self.variable}.execute({literal(statement.text)})"

    def require_nothing_pending(self) -> None:
        if self._is_in_a_transaction():
            raise self.pending()

    def begin(self) -> None:
        self.run("BEGIN")

    def change(self, statement: Statement) -> int | None:
        found = self.run(statement.text)
        if list(found.columns) == ["Count"]:
            return int(found.rows[0][0]) if found.rows else None
        return len(found.rows) if "returning" in statement.words else None

    def cancel(self) -> None:
        self._connection.interrupt()


class OverFrames(Duck):
    """It can open only `files`, and what lies in `folders`."""

    has_a_catalogue = False

    def __init__(
        self, variables: Mapping[str, Any], query: str, files: Sequence[str], folders: Sequence[str]
    ) -> None:
        import duckdb

        super().__init__("duckdb", duckdb.connect(), {})
        self._frames = {n: v for n, v in variables.items() if is_table(v)}
        named = set(re.findall(r"\w+", query.lower()))
        for name, frame in self._frames.items():
            if name.lower() in named:
                self._connection.register(name, frame)
        import tempfile

        # What does not fit in memory must not spill into the workspace.
        self._spill = tempfile.TemporaryDirectory(prefix="seshat-duckdb-")
        self.run("SET temp_directory = ?", [self._spill.name])
        self.run("SET allowed_paths = ?", [list(files)])
        self.run("SET allowed_directories = ?", [list(folders)])
        self.run("SET enable_external_access = false")
        self.run("SET lock_configuration = true")

    def tables(self) -> list[Table]:
        rows = {n: len(v) if kind_of(v) == "frame" else None for n, v in self._frames.items()}
        return [Table("", name, "frame", count) for name, count in rows.items()]

    def describe(self, table: Table) -> Description:
        self._connection.register(table.name, self._frames[table.name])
        return super().describe(Table("temp.main", table.name))

    def is_in_memory(self) -> bool:
        return False  # Its tables are variables, whose names are dealt with already.

    def binding(self, query: Statement) -> tuple[str, str]:
        return "duckdb", super().binding(query)[1]

    def close(self) -> None:
        self._connection.close()
        self._spill.cleanup()


def is_table(value: object) -> bool:
    return kind_of(value) == "frame" or type(value).__name__ == "LazyFrame"


def _acts(name: str, kind: str, has_side_effects: bool | None) -> bool:
    if kind == "table":
        return not (FILE_READERS.fullmatch(name) or _OTHER_TABLES.fullmatch(name))
    return bool(has_side_effects) and name not in _HARMLESS
