"""What a query reads from: a connection, or frames and files under the rules for paths."""

import contextlib
import glob
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.text import listed, shorten
from seshat_jupyter.data.connections import connections_in, dialect_of
from seshat_jupyter.data.sql.duck import OverFrames
from seshat_jupyter.data.sql.files import sources_of, with_sources
from seshat_jupyter.data.sql.opening import Opened, opened
from seshat_jupyter.data.sql.statements import Statement
from seshat_jupyter.policy.places import may_hold_secrets
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.files.walk import Guard

_MOST_FILES = 20_000
_REMOTE = re.compile(r"\w{2,}:")


def targets_of(query: str, connection: str | None, name: str | None) -> Targets:
    sources: list[str] = []
    with contextlib.suppress(PlainError):  # Planning the call says what is wrong.
        sources = sources_of(Statement.of(query, "duckdb"))
    urls = [source for source in sources if _REMOTE.match(source)]
    reads = [_fixed_part(source) for source in sources if source not in urls]
    return Targets(tuple(reads), urls=tuple(urls), binds=name, connection=connection)


def dialect_for(context: ToolContext, connection: str | None) -> str:
    if connection is None:
        return "duckdb"
    if connection not in (known := connections_in(context.namespace)):
        there = f"These are: {listed(sorted(known))}." if known else "The user has made none."
        raise PlainError(f"{shorten(connection, 60)!r} is not a database connection. {there}")
    return dialect_of(known[connection])


def located(context: ToolContext, query: Statement) -> Statement:
    """DuckDB starts a path at the working folder, and the rules start it at the workspace."""
    if query.dialect != "duckdb" or Path.cwd() == context.workspace:
        return query
    return with_sources(query, lambda path: _absolute(context, path))


@contextlib.contextmanager
def connected(
    context: ToolContext, connection: str | None, query: Statement | None
) -> Iterator[Opened]:
    dialect = dialect_for(context, connection)
    sources = sources_of(query) if query and dialect == "duckdb" else []
    if connection is None and any(map(_REMOTE.match, sources)):
        raise PlainError("Without a connection, a query reads only local files. Download it first.")
    local = [_absolute(context, source) for source in sources if not _REMOTE.match(source)]
    patterns = [path for path in local if glob.has_magic(path)]
    if patterns:
        _check_each_file(context, patterns)
    if connection:
        with opened(connection, context.namespace) as found:
            yield found
        return
    folders = [_fixed_part(pattern) for pattern in patterns]
    database = OverFrames(context.privacy.variables(), query.text if query else "", local, folders)
    try:
        yield Opened(database)
    finally:
        database.close()


def _check_each_file(context: ToolContext, patterns: list[str]) -> None:
    """Leaving one out would give a wrong total."""
    guard = Guard(context)
    for pattern in patterns:
        found = glob.iglob(pattern, recursive=True, include_hidden=True)  # noqa: PTH207
        if len(files := list(islice(found, _MOST_FILES + 1))) > _MOST_FILES:
            raise PlainError(f"The pattern matches over {_MOST_FILES:,} files.")
        folder = Path(_fixed_part(pattern)).resolve()
        for file in map(Path, files):
            real = file.resolve()
            is_inside = real.is_relative_to(folder)
            below = real.relative_to(folder).parts if is_inside else ()
            if (
                not is_inside
                or any(map(may_hold_secrets, below))
                or guard.rule(file)
                or guard.rule(real)
            ):
                raise PlainError("The pattern matches a file that needs approval. Name the files.")


def _absolute(context: ToolContext, path: str) -> str:
    return path if _REMOTE.match(path) else str(context.workspace / Path(path).expanduser())


def _fixed_part(path: str) -> str:
    if not glob.has_magic(path):
        return path
    parts = Path(path).parts
    return str(Path(*parts[: next(n for n, part in enumerate(parts) if glob.has_magic(part))]))
