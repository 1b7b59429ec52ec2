"""What `notebook_read` does."""

import asyncio
from dataclasses import replace

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.documents.ipynb.cells import Json
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.notebook.access import (
    open_notebook,
    remember,
)
from seshat_jupyter.tools.notebook.reader import Reading, select

_LAST_SAVED = (
    "This is the notebook that you are running in, as it was last saved. "
    "The editor may hold newer changes.\n"
)
_MASKED = "\n\nValues in code are masked as `...`, and text and outputs are withheld."


async def read(
    context: ToolContext,
    notebook_path: str,
    cells: list[int | str] | None,
    include_outputs: bool,
    offset: int,
) -> ToolResult:
    opened = await open_notebook(context, notebook_path)
    document, privacy = opened.document, context.privacy
    chosen = select(document, cells) if cells else None
    reading = Reading(
        document, lambda cell: cell["source"], privacy.redact, privacy.redact_data, include_outputs
    )
    text, images = await asyncio.to_thread(reading.text, chosen, offset)
    lead = _LAST_SAVED if opened.is_host and not opened.bridge else ""
    structure = None
    if privacy.schema_only:
        # Only Python's literals can be told from the rest of its code.
        is_python = (document.language or "python").lower() == "python"

        def masked(cell: Json) -> str:
            is_code = is_python and cell["cell_type"] == "code"
            return privacy.code(cell["source"]) if is_code else "[withheld]"

        private = replace(reading, source_of=masked, include_outputs=False)
        structure = lead + (await context.on_main_thread(lambda: private.text(chosen, offset)))[0]
        structure += _MASKED
    remember(context, opened)
    return ToolResult(lead + text, images=tuple(images), without_values=structure)
