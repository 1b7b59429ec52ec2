"""Runs a change inside an open transaction, and looks at the rows on each side of it."""

import contextlib
from dataclasses import dataclass

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.data.sql.database import Database, Rows
from seshat_jupyter.data.sql.statements import Statement

SHOWN_ROWS = 5


@dataclass
class Outcome:
    affected: int | None = None
    before: Rows | None = None
    after: Rows | None = None
    every_row: bool = False


def try_out(database: Database, statement: Statement) -> Outcome:
    """The transaction is left open, also when this fails."""
    from sqlglot import exp

    tree, outcome, limit = statement.tree, Outcome(), f"limit {SHOWN_ROWS}"
    changes_rows = isinstance(tree, exp.Update | exp.Delete | exp.Insert)
    table = tree.this.find(exp.Table) if changes_rows and tree.this else None
    if table is None:
        database.begin()
        return Outcome(database.change(statement))
    name, source, row_id = table.copy(), table.sql(statement.dialect), database.row_id
    name.set("alias", None)
    bare, written = name.sql(statement.dialect), database.just_written
    if not isinstance(tree, exp.Insert):
        where = tree.args["where"].sql(statement.dialect) if tree.args.get("where") else ""
        # Before the transaction, which in DuckDB an error would end.
        chosen = f"from {source} {where} {limit}"
        with (
            contextlib.suppress(PlainError),
            database.reading(Statement(f"select 1 {chosen}", statement.dialect)),
        ):
            if row_id and (found := database.unless_it_fails(f"select {row_id}, * {chosen}")):
                ids = ", ".join(str(int(row[0])) for row in found.rows)
                written = ids and f"{row_id} in ({ids})"
                outcome.before = Rows(found.columns[1:], [row[1:] for row in found.rows])
            else:
                outcome.before = database.unless_it_fails(f"select * {chosen}")
    elif row_id:
        last = database.unless_it_fails(f"select coalesce(max({row_id}), -1) from {bare}")
        written = f"{row_id} > {int(last.rows[0][0])}" if last else ""
    database.begin()
    outcome.affected = affected = database.change(statement)
    if not affected:
        return Outcome(affected)
    if isinstance(tree, exp.Update | exp.Delete):
        left = affected if isinstance(tree, exp.Update) else 0
        counted = database.unless_it_fails(
            f"select count(*) from (select 1 from {bare} limit {left + 1}) q"
        )
        outcome.every_row = counted.rows[0][0] == left if counted else not tree.args.get("where")
    if written and not isinstance(tree, exp.Delete):
        outcome.after = database.unless_it_fails(f"select * from {bare} where {written} {limit}")
    return outcome
