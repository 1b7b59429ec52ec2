"""Which of a database's names a model may see under schema privacy.

A catalogue is schema. But code in this kernel may have named a table or its columns after values,
as a pivot does. Those names show only where the code spells them out.
"""

import re
from collections.abc import Sequence

from seshat_jupyter.data.sql.database import Column, Database, Table
from seshat_jupyter.data.sql.known import Catalogue

_MAKES_TABLES = re.compile(
    r"to_sql|register\(|create(\s|or|_table|_view)|write_database|saveastable|to_table"
    r"|tempview|writeto"
)


class Veil:
    """Without `sources`, it hides nothing."""

    def __init__(self, sources: Sequence[str] | None = None) -> None:
        self._making = [s for s in map(str.lower, sources or ()) if _MAKES_TABLES.search(s)]
        self._is_on = sources is not None

    def tables(self, database: Database | Catalogue) -> list[Table]:
        tables = database.tables()
        if not self._is_on:
            return tables
        made_here = database.is_in_memory()
        return [
            table
            for table in tables
            if not (made_here or table.schema.startswith("temp")) or self._spelled(table.name)
        ]

    def shows(self, table: Table, column: Column) -> bool:
        return not self._spelled(table.name) or self._spelled(column.name)

    def _spelled(self, name: str) -> bool:
        word = re.compile(rf"(?<!\w){re.escape(name.lower())}(?!\w)")
        return any(map(word.search, self._making))


NO_VEIL = Veil()
