"""The tools that read, list and search files. Names and sizes pass schema privacy."""

import asyncio

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import tool
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.files.targets import of_glob


@tool(family="files", read_only=True, parallel=True, aliases=("read",))
async def read_file(
    context: ToolContext,
    path: str,
    offset: int = 1,
    limit: int = 2000,
    column: int | None = None,
    encoding: str | None = None,
) -> ToolResult:
    """Read a file's contents, also a PDF or Word file's, as numbered lines, or view an image.

    Args:
        offset: The first line.
        column: Where to go on in a line that was cut.
    """
    from seshat_jupyter.tools.files.readers import read

    real = context.real_path(path)
    return await asyncio.to_thread(read, context, real, offset, limit, column or 1, encoding)


@tool(family="files", read_only=True, parallel=True)
async def get_file_metadata(context: ToolContext, path: str) -> ToolResult:
    """Get a file's size, type, permissions and the time when it was last modified."""
    from seshat_jupyter.tools.files.readers import metadata

    return plain(await asyncio.to_thread(metadata, context, path))


@tool(family="files", read_only=True, parallel=True, aliases=("list_dir", "list_files"))
async def list_directory(context: ToolContext, path: str = ".") -> ToolResult:
    """List the files and subdirectories in one directory."""
    from seshat_jupyter.tools.files.lists import list_folder

    return plain(await asyncio.to_thread(list_folder, context, context.real_path(path)))


@tool(family="files", read_only=True, parallel=True)
async def tree(
    context: ToolContext, path: str = ".", depth: int = 3, include_ignored: bool = False
) -> ToolResult:
    """Show the nested structure of a directory, three levels deep by default."""
    from seshat_jupyter.tools.files.lists import tree

    real = context.real_path(path)
    return plain(await asyncio.to_thread(tree, context, real, depth, include_ignored))


@tool(family="files", read_only=True, parallel=True, aliases=("glob_search",), targets=of_glob)
async def glob(
    context: ToolContext, pattern: str, path: str = ".", include_ignored: bool = False
) -> ToolResult:
    """Find files whose names match a wildcard pattern such as **/*.csv, newest first."""
    from seshat_jupyter.tools.files.lists import glob

    return plain(await asyncio.to_thread(glob, context, pattern, path, include_ignored))


@tool(family="files", read_only=True, parallel=True, aliases=("grep_search",))
async def grep(
    call: ToolContext,
    pattern: str,
    path: str = ".",
    glob: str | None = None,
    context: int = 0,
    ignore_case: bool = False,
    include_ignored: bool = False,
) -> str:
    """Search the text inside files for a word or regex, and list the matching lines.

    Args:
        glob: Only files such as *.py.
        context: Lines to show around each match.
    """
    from seshat_jupyter.tools.files.search import Search

    search = Search(call, pattern, context, ignore_case)
    return await asyncio.to_thread(search.run, call.real_path(path), glob, include_ignored)


@tool(
    family="files",
    read_only=True,
    parallel=True,
    targets=lambda arguments: Targets(reads=(arguments["path"], arguments["other_path"])),
)
async def diff(
    context: ToolContext,
    path: str | None = None,
    other_path: str | None = None,
    text: str | None = None,
    other_text: str | None = None,
) -> ToolResult:
    """Compare two files or two texts and show the lines that differ."""
    from seshat_jupyter.tools.files.readers import difference

    return await asyncio.to_thread(difference, context, (path, text), (other_path, other_text))
