"""Long text from the web, a page at a time."""

from seshat_jupyter.policy.addresses import WebError
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.web.untrusted import untrusted

# With its frame, a page stays under the length at which a result is cut for each kind of model.
PAGE_CHARACTERS, SMALL_PAGE_CHARACTERS = 10_000, 1_000


def page_of(
    context: ToolContext, text: str, offset: int, *, heading: str = "", how: str = "call again"
) -> str:
    """Return one page, marked as untrusted, and how to get the next. `text` is already redacted."""
    if offset < 0 or (offset and offset >= len(text)):
        raise WebError(f"offset {offset} is outside the text, which has {len(text):,} characters.")
    model = context.model
    size = SMALL_PAGE_CHARACTERS if model and model.small else PAGE_CHARACTERS
    end = min(len(text), offset + size)
    if end < len(text):
        end = text.rfind("\n", offset + size // 2, end) + 1 or end
    page = untrusted(f"{heading}\n\n{text[offset:end]}" if heading else text[offset:end])
    if end == len(text):
        return page
    span = f"Characters {offset:,}–{end:,} of {len(text):,}."
    return f"{page}\n{span} For more, {how} with offset={end}."
