"""SQLite, through the standard library."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence

from seshat_jupyter.data.sql.database import Column, Database, Description, Rows, Table, rows_of
from seshat_jupyter.data.sql.statements import Statement, quoted, refuse_functions

_DETERMINISTIC = 0x800
_OF_EXTENSIONS = frozenset(("match", "bm25", "snippet", "highlight", "offsets", "matchinfo"))
_ACTING = frozenset(("load_extension", "fts3_tokenizer", "pragma_optimize", "sqlite_log"))


class Sqlite(Database):
    dialect = "sqlite"
    stays_on_its_thread = True
    row_id = "rowid"

    def __init__(self, variable: str, connection: sqlite3.Connection) -> None:
        super().__init__(variable)
        self._connection = connection

    def run(self, text: str, values: Sequence[object] = (), most: int | None = None) -> Rows:
        # A cursor of our own has none of the person's row factory.
        with contextlib.closing(sqlite3.Cursor(self._connection)) as cursor:
            return rows_of(cursor.execute(text, values), most)

    def tables(self) -> list[Table]:
        found = []
        for (schema,) in self.run("select name from pragma_database_list").rows:
            estimates = self.unless_it_fails(f"select tbl, stat from {quoted(schema)}.sqlite_stat1")
            rows = (
                {name: int(stat.split()[0]) for name, stat in estimates.rows} if estimates else {}
            )
            listed = self.run(
                f"select name, type from {quoted(schema)}.sqlite_master where type in "
                "('table', 'view') and substr(name, 1, 7) != 'sqlite_' order by name"
            )
            shown = "" if schema == "main" else schema
            found += [Table(shown, name, kind, rows.get(name)) for name, kind in listed.rows]
        return found

    def is_in_memory(self) -> bool:
        return not self.run("select file from pragma_database_list where file != ''").rows

    def describe(self, table: Table) -> Description:
        place = (table.name, table.schema or "main")
        listed = self.run('select name, type, "notnull", pk from pragma_table_xinfo(?, ?)', place)
        found = Description(
            [Column(name, kind, bool(needed)) for name, kind, needed, _ in listed.rows]
        )
        if key := [row[0] for row in sorted(listed.rows, key=lambda row: row[3]) if row[3]]:
            found.keys.append(f"PRIMARY KEY ({', '.join(key)})")
        found.keys += [
            f"FOREIGN KEY ({own}) REFERENCES {other}({theirs or ''})"
            for other, own, theirs in self.run(
                """select "table", group_concat("from", ', '), group_concat("to", ', ')
                from pragma_foreign_key_list(?, ?) group by id""",
                place,
            ).rows
        ]
        if table.kind == "table" and table.rows is None:
            # Both ends of the tree, and nothing between. Sparse keys would make it far too high.
            name = quoted(table.schema, table.name)
            ends = self.unless_it_fails(f"select max(rowid) from {name}")
            is_counter = len(key) != 1 or "int" not in str(listed.rows[0][1]).lower()
            found.rows = (ends.rows[0][0] or 0) if ends and is_counter else None
        return found

    @contextlib.contextmanager
    def reading(self, query: Statement) -> Iterator[None]:
        added = self.run("select name, flags from pragma_function_list where not builtin").rows
        acting = {name.lower() for name, flags in added if not flags & _DETERMINISTIC}
        refuse_functions(query.functions & (acting - _OF_EXTENSIONS))
        refuse_functions(_ACTING.intersection(token.text.lower() for token in query.tokens))
        # Unlike an authorizer, this can be put back as it was.
        [(before,)] = self.run("pragma query_only").rows
        self.run("pragma query_only = 1")
        try:
            yield
        finally:
            self.run(f"pragma query_only = {int(before)}")

    def first_rows(self, query: Statement, count: int) -> Rows:
        return self.run(query.text, most=count)

    def all_rows(self, query: Statement) -> Rows:
        return self.run(query.text)

    def require_nothing_pending(self) -> None:
        if self._connection.in_transaction:
            raise self.pending()

    def begin(self) -> None:
        self.run("BEGIN")

    def change(self, statement: Statement) -> int | None:
        was_open = self._connection.in_transaction
        self.run(statement.text)
        counts = statement.verb in ("insert", "update", "delete", "replace", "with")
        changed = int(self.run("select changes()").rows[0][0]) if counts else None
        if not was_open:
            self.end(commit=True)
        return changed

    def end(self, commit: bool) -> None:
        if self._connection.in_transaction:  # Some errors end it by themselves.
            super().end(commit)

    def cancel(self) -> None:
        self._connection.interrupt()
