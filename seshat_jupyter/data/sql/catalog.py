"""A database's tables in words: a bounded list, one in full, or the nearest to a wrong name."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.text import count, listed, shorten
from seshat_jupyter.data.connections import title_of
from seshat_jupyter.data.sql.database import Database, Table
from seshat_jupyter.data.sql.known import note_columns, note_tables
from seshat_jupyter.data.sql.statements import Statement
from seshat_jupyter.data.sql.veil import NO_VEIL, Veil

MOST_TABLES = 80
MOST_COLUMNS = 200

# These read "a name" as text, and give a wrong result with no error.
_WITH_BACKTICKS = ("spark", "databricks", "hive", "mysql", "bigquery")


def overview(database: Database, wanted: str | None, veil: Veil = NO_VEIL) -> str:
    tables = veil.tables(database)
    note_tables(database, tables)
    if wanted is None:
        heading = (
            f"{database.variable}: {title_of(database.dialect)}, {count(len(tables), 'table')}"
        )
        return _listing(database, heading, tables)
    if len(exact := find(tables, wanted)) == 1:
        return _in_full(database, exact[0], veil)
    pattern = wanted.lower().replace("[", "[[]").replace("%", "*")
    pattern = pattern if "*" in pattern else f"*{pattern}*"
    if found := exact or [table for table in tables if fnmatchcase(str(table).lower(), pattern)]:
        heading = f"{count(len(found), 'table')} like {shorten(wanted, 80)!r}"
        return _listing(database, heading, found)
    near = _nearest(wanted, [str(table) for table in tables])
    hint = f"The nearest: {listed(near)}." if near else "Leave the table out to list them."
    raise PlainError(f"There is no table like {shorten(wanted, 80)!r}. {hint}")


def find(tables: Sequence[Table], wanted: str) -> list[Table]:
    """Try it as it is, then without quotes, its case or the usual schema."""
    if exact := [table for table in tables if str(table) == wanted]:
        return exact
    plain = re.sub(r'["`]', "", wanted).lower()
    spelled = [table for table in tables if str(table).lower() == plain]
    short = re.sub(r"^(public|main|default)\.", "", plain)
    return spelled or [table for table in tables if table.name.lower() == short]


def _listing(database: Database, heading: str, tables: Sequence[Table]) -> str:
    lines = [f"{heading}.", *(_line(database, table, table.rows) for table in tables[:MOST_TABLES])]
    if more := tables[MOST_TABLES:]:
        schemas = Counter(table.schema for table in more)
        where = [f"{number:,} in {schema}" for schema, number in schemas.most_common() if schema]
        lines.append(f"And {len(more):,} more{f' ({listed(where, 20)})' * bool(where)}.")
        lines.append("To search them, give sql_schema a part of a name as the table.")
    return "\n".join(lines)


def _line(database: Database, table: Table, rows: int | None) -> str:
    facts = [table.kind] * (table.kind != "table")
    facts += [f"about {count(rows, 'row')}"] if rows is not None else []
    facts += [shorten(table.comment, 160)] if table.comment else []
    return ": ".join(filter(None, [_written(database, table.schema, table.name), ", ".join(facts)]))


def _written(database: Database, *names: str) -> str:
    """As a query must write it."""
    is_plain = re.compile(r"[a-z_][a-z0-9_.]*").fullmatch
    mark = "`" if database.dialect in _WITH_BACKTICKS else '"'
    quoted = (mark + name.replace(mark, mark * 2) + mark for name in names)
    return ".".join(n if is_plain(n) else q for n, q in zip(names, quoted, strict=True) if n)


def _in_full(database: Database, table: Table, veil: Veil) -> str:
    found = database.describe(table)
    note_columns(database, table, found.columns)
    shown = [column for column in found.columns if veil.shows(table, column)]
    if withheld := len(found.columns) - len(shown):
        found.columns, found.keys = shown, [f"{count(withheld, 'column name')} withheld."]
    lines = [_line(database, table, found.rows if table.rows is None else table.rows)]
    for column in found.columns[:MOST_COLUMNS]:
        facts = f"{shorten(column.type, 80)}{' NOT NULL' * column.required}"
        comment = f"  -- {shorten(column.comment, 160)}" if column.comment else ""
        lines.append(f"  {_written(database, column.name)} {facts}{comment}")
    if more := found.columns[MOST_COLUMNS:]:
        lines.append(f"  And {listed([column.name for column in more], 100)}.")
    return "\n".join([*lines, *found.keys[:50]])


def columns_near(database: Database, statement: Statement, veil: Veil) -> list[str]:
    """Return the columns of the tables that a statement names."""
    names = {name.lower() for name in statement.names}
    used = [table for table in veil.tables(database) if table.name.lower() in names][:10]
    return [c.name for t in used for c in database.describe(t).columns if veil.shows(t, c)]


def hint(database: Database, statement: Statement, message: str, veil: Veil) -> str:
    """Offer the nearest names for those that an error complains of."""
    with contextlib.suppress(Exception):
        first = message.partition("\n")[0]
        known = [*columns_near(database, statement, veil), *map(str, veil.tables(database))]
        said = []
        for name in statement.names:
            is_named = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", first, re.IGNORECASE)
            if is_named and name not in known and (near := _nearest(name, known)):
                near = [_written(database, each) for each in near]
                said.append(f"Nearest to {name}: {listed(near)}.")
        return " ".join(said[:3])
    return ""


def _nearest(wanted: str, names: Sequence[str]) -> list[str]:
    by_lower = {name.lower(): name for name in names}
    close = get_close_matches(wanted.lower(), by_lower, 3, 0.6)
    close += [name for name in by_lower if len(wanted) > 2 and wanted.lower() in name][:2]
    return [by_lower[name] for name in dict.fromkeys(close)]
