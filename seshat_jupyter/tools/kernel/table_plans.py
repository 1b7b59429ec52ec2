"""Plans a `load_table` call. What is not a local data file is loaded from a saved copy.

So the kept code needs only pandas, gives the same rows each time, and makes no request that the
address rules have not seen.
"""

import asyncio
import contextlib
import itertools
import os
import re
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from seshat_jupyter.analysis.table_paths import browser_page, is_url
from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.postponed import Postponed
from seshat_jupyter.core.results import Prepared, Preview
from seshat_jupyter.core.text import shorten
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.data.loading import LoadPlan, plan_load
from seshat_jupyter.data.loading.document_tables import choose
from seshat_jupyter.documents.markdown import kind_of
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import ABSENT, file_hash, open_file, sha256, write_file
from seshat_jupyter.tools.kernel import table_sources
from seshat_jupyter.tools.kernel.table_sources import DataFile, Source
from seshat_jupyter.tools.web.saving import FOLDER, require_open_folder, require_writable
from seshat_jupyter.tools.web.untrusted import untrusted


async def prepare(context: ToolContext, arguments: Arguments) -> Prepared:
    options = dict(arguments)
    path, name = options.pop("path"), options.pop("name")
    if is_url(path):
        from seshat_jupyter.tools.web.outbound import require_like_web_fetch

        require_like_web_fetch(context)
    elif browser_page(path) is None and not await asyncio.to_thread(_is_document, context, path):
        given = Path(path).expanduser()
        plan = await _plan(context, context.workspace / given, given, name, options)
        return Prepared(Preview(plan.code, "python"), plan)
    said = f"{path}\nIts table is saved in {FOLDER}/, and loaded as {name}."
    copy = partial(_copy, path=path, name=name, options=options)
    return Prepared(Preview(said, "text"), Postponed(copy))


def _is_document(context: ToolContext, path: str) -> bool:
    # The planner explains a file that cannot be read.
    with contextlib.suppress(FileError), open_file(context.real_path(path)) as file:
        return kind_of(file) in ("pdf", "docx")
    return False


def _spelled(context: ToolContext, given: Path) -> str:
    # The code is kept in the notebook, so a path that works from here stays as it was given.
    return (given if Path.cwd() == context.workspace else context.workspace / given).as_posix()


async def _plan(
    context: ToolContext, path: Path, given: Path, name: str, options: Arguments, lead: str = ""
) -> LoadPlan:
    """Plan from the file at `path` the code that reads it at `given`."""
    namespace, pandas = context.namespace, sys.modules.get("pandas")
    imported = pandas is not None and namespace.get("pd") is pandas
    alias = "pd" if imported or "pd" not in namespace else "pandas"
    # Whether a title matches would give it away, one guess at a time.
    options = options | {"by_words": not context.hides_values}
    plan = await asyncio.to_thread(
        plan_load, path, name, written_as=_spelled(context, given), pandas=alias, **options
    )
    imports = "" if imported else "import pandas as pd\n" if alias == "pd" else "import pandas\n"
    return replace(plan, code=imports + lead + plan.code)


async def _source(context: ToolContext, path: str) -> Source:
    if is_url(path):
        return await table_sources.from_url(context, path)
    if (page_id := browser_page(path)) is not None:
        return await table_sources.from_browser(context, page_id or None)
    written = _spelled(context, Path(path).expanduser())
    return await asyncio.to_thread(table_sources.from_document, context.real_path(path), written)


async def _copy(context: ToolContext, path: str, name: str, options: Arguments) -> LoadPlan:
    require_open_folder(context)
    source = await _source(context, path)
    warnings, what = [source.warning] if source.warning else [], "a copy"
    if isinstance(tables := source.holds, list):
        by_words = not context.hides_values
        number = choose(tables, options.get("sheet"), by_words=by_words, quoted=untrusted)
        table = tables[number - 1]
        file, options = DataFile(table.delimited().encode(), ".tsv"), options | {"table": table}
        what = f"a copy of table {number} of {len(tables)}"
        what += f" ({table.place})" if table.place else ""
    else:
        file = tables
    copy, place = await asyncio.to_thread(_destination, context, name, file)
    # Nothing is saved unless it can be read.
    with tempfile.TemporaryDirectory(prefix="seshat-table-") as folder:
        await asyncio.to_thread((draft := Path(folder, copy.name)).write_bytes, file.content)
        plan = await _plan(context, draft, copy, name, options, _lead(context, source, what))
    if not os.path.lexists(place.named):
        require_writable(context, place)
        await asyncio.to_thread(write_file, place.real, file.content, ABSENT, context.files)
    saved = f"{copy.as_posix()} is {what}: keep it with the notebook"
    return LoadPlan(plan.code, (saved, *plan.notes), (*warnings, *plan.warnings))


def _destination(context: ToolContext, name: str, file: DataFile) -> tuple[Path, Place]:
    """The name comes from the content, so a copy that kept code reads is never replaced."""
    digest = sha256(file.content)
    stem = f"{re.sub(r'[^A-Za-z0-9_]', '_', name)[:60]}-{digest[:8]}"
    for number in itertools.count(1):
        copy = Path(FOLDER, f"{stem}{f'-{number}' * (number > 1)}{file.suffix}")
        place = Place.of(copy.as_posix(), context.workspace, True)
        is_same = place.named.is_file() and not place.named.is_symlink()
        if not os.path.lexists(place.named) or (is_same and file_hash(place.real) == digest):
            break
    return copy, place


def _lead(context: ToolContext, source: Source, what: str) -> str:
    origin = "".join(filter(str.isprintable, shorten(context.redact(source.origin), 300)))
    comment = f"# {what.capitalize()}, from {origin}\n"
    if not source.digest:
        return comment
    # A corrected document must not give its old figures.
    digest = f"hashlib.sha256(pathlib.Path({source.origin!r}).read_bytes()).hexdigest()"
    return (
        f"import hashlib, pathlib\n{comment}"
        f'if {digest}[:12] != "{source.digest[:12]}":\n'
        '    raise ValueError("The document has changed since. Use load_table on it again.")\n'
    )
