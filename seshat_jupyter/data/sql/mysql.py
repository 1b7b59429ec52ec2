"""MySQL and MariaDB, under SQLAlchemy."""

import contextlib
from collections.abc import Iterator

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.data.sql.database import Table
from seshat_jupyter.data.sql.others import Dbapi
from seshat_jupyter.data.sql.statements import Statement, refuse_functions

# Built-in functions that a read-only transaction does not stop, and those of common plugins.
_ACTING = (
    "get_lock", "release_", "load_file", "last_insert_id", "setval", "master_", "source_pos",
    "sys_", "service_", "spider_", "group_replication_", "asynchronous_", "keyring_", "audit_",
    "version_tokens_",
)  # fmt: skip
_TABLES = """
select if(table_schema = database(), '', table_schema), table_name,
  if(table_type = 'VIEW', 'view', 'table'), table_rows, if(table_type = 'VIEW', '', table_comment)
from information_schema.tables where table_schema = database()
  or table_schema not in ('information_schema', 'performance_schema', 'mysql', 'sys')
order by 1, 2"""
_WITHOUT_TRANSACTIONS = """
select table_schema, table_name, t.engine, table_schema = database()
from information_schema.tables t join information_schema.engines e on e.engine = t.engine
where e.transactions != 'YES'"""


class Mysql(Dbapi):
    _id: int | None = None

    def tables(self) -> list[Table]:
        with self._read_only():
            return [Table(*row) for row in self.run(_TABLES).rows]

    @contextlib.contextmanager
    def reading(self, query: Statement) -> Iterator[None]:
        query.require_to_be_understood(lambda name: not name.startswith(_ACTING))
        with self._read_only():
            if query.functions:
                stored = self.run("select lower(routine_name) from information_schema.routines")
                refuse_functions(query.functions.intersection(name for (name,) in stored.rows))
            yield

    @contextlib.contextmanager
    def _read_only(self) -> Iterator[None]:
        """Inside the person's transaction, a savepoint takes back what a view may have written."""
        self._note_the_id()
        # This fails only inside a transaction, however that was begun.
        is_free = self.unless_it_fails("SET TRANSACTION READ ONLY") is not None
        self.run("START TRANSACTION READ ONLY" if is_free else "SAVEPOINT seshat_query")
        try:
            yield
        finally:
            self.run("ROLLBACK" if is_free else "ROLLBACK TO SAVEPOINT seshat_query")

    def begin(self) -> None:
        self.run("START TRANSACTION")

    def change(self, statement: Statement) -> int | None:
        self._note_the_id()
        if statement.can_roll_back:
            self._require_transactions(statement)
        return super().change(statement)

    def _require_transactions(self, statement: Statement) -> None:
        """The card has promised that it can be rolled back."""
        names = {name.lower() for name in statement.names}
        for schema, name, engine, is_here in self.run(_WITHOUT_TRANSACTIONS).rows:
            if name.lower() in names and (is_here or schema.lower() in names):
                raise PlainError(
                    f"{name} is stored by {engine}, which cannot roll back, so nothing ran. "
                    "Use run_python to change it."
                )

    def _note_the_id(self) -> None:
        [(self._id,)] = self.run("select connection_id()").rows

    def cancel(self) -> None:
        if self._id is None:
            return
        pool = self._source.engine.pool.recreate()  # The person's may have no connection left.
        try:
            with contextlib.closing(pool.connect()) as other:
                other.cursor().execute(f"KILL QUERY {int(self._id)}")
        finally:
            pool.dispose()
