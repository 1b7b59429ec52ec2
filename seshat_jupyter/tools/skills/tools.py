"""The skills tools, as a model sees them."""

import asyncio
from typing import Literal

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import tool
from seshat_jupyter.runtime.tool_context import ToolContext, TurnContext


@tool(family="skills", level="safe")
async def skill(context: ToolContext, skill: str, args: str = "", offset: int = 0) -> ToolResult:
    """Use a skill: load its instructions, and follow them for the work at hand.

    Args:
        skill: Its name.
        args: What to apply it to.
        offset: Where to go on in instructions that were cut.
    """
    from seshat_jupyter.tools.skills.loader import use_skill

    return await asyncio.to_thread(use_skill, context, skill, args, offset)


@tool(family="skills", read_only=True, parallel=True)
async def seshat_list_skills(
    context: ToolContext,
    collection: Literal["project", "user", "builtin"] | None = None,
    offset: int = 0,
) -> ToolResult:
    """List the available skills and what each is for."""
    from seshat_jupyter.tools.skills.loader import list_skills

    return await asyncio.to_thread(list_skills, context, collection, offset)


@tool(family="skills", read_only=True, parallel=True)
async def seshat_read_skill(
    context: ToolContext, name: str, file: str | None = None, offset: int = 0
) -> ToolResult:
    """Read a skill's definition without using it, or a file that it bundles.

    Args:
        file: A path inside the skill's folder.
    """
    from seshat_jupyter.tools.skills.loader import read_skill

    return await asyncio.to_thread(read_skill, context, name, file, offset)


@tool(family="skills", read_only=True, parallel=True)
async def seshat_validate_skill(context: ToolContext, path: str) -> ToolResult:
    """Check that a skill is well formed: its folder name, SKILL.md frontmatter and body.

    Args:
        path: The skill's folder or its SKILL.md.
    """
    from seshat_jupyter.tools.skills.validation import validate

    return await asyncio.to_thread(validate, context, context.real_path(path))


def lasting_context(context: TurnContext) -> dict[str, str]:
    from seshat_jupyter.tools.skills.always_told import lasting_texts

    return lasting_texts(context)
