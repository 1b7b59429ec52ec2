"""Tools by which the model finds tools, asks the person, and composes its answer."""

from pathlib import Path
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.approval import Question
from seshat_jupyter.core.errors import ConfigError, ToolError
from seshat_jupyter.core.events import Output
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import listed, shorten, unknown_name
from seshat_jupyter.core.tool import Arguments, Tool, tool
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.policy.grants import Access
from seshat_jupyter.policy.places import Place, host_of
from seshat_jupyter.runtime.execution.assets import find_asset, is_file_asset
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.numbers.check import numbers_of
from seshat_jupyter.runtime.tool_context import ToolContext, TurnContext

MAX_REVEALED = 16

_Kind = Literal["read", "search", "write", "create", "delete"]
_ACCESS: dict[str, Access] = {"write": "write", "create": "write", "delete": "delete"}


def _summary(tool: Tool) -> str:
    return f"{tool.name}: {shorten(tool.signature.description.partition(chr(10))[0], 160)}"


@tool(family="control", read_only=True, always_load=True, aliases=["request_tool"])
async def tool_search(context: ToolContext, query: str, max_results: int = 8) -> ToolResult:
    """Load more tools, which you can then call.

    Args:
        query: A few keywords (verb and object), with +word for a required one, or select:name,name.
    """
    from seshat_jupyter.runtime.toolset.search import Document, search

    session, settings = turn_of(context).session, context.settings
    surface = whole = session.surface_for(settings, context.model)
    if settings.plan_mode:
        whole = session.surface_for(settings.changed("a search", plan_mode=False), context.model)
    now = {tool.name for tool in (*surface.tools, *surface.deferred)}
    entries = {entry.tool.name: entry for entry in whole.entries}
    documents = [
        Document(t.name, t.family, tuple(t.aliases), t.signature.description, t.signature.names)
        for t, state in ((entry.tool, entry.state) for entry in entries.values())
        if t.name in now or state in ("loaded", "deferred", "disabled")
    ]
    found = search(documents, query, min(max(max_results, 1), MAX_REVEALED))
    matches = [entries[name] for name in found.names[:MAX_REVEALED]]
    usable = [entry.tool for entry in matches if entry.tool.name in now]
    session.sent_tools.reveal(usable)
    lines = []
    if later := [e.tool for e in matches if e.tool.name not in now and e.state != "disabled"]:
        lines += ["These exist, and come after the user approves a plan:", *map(_summary, later)]
    lines += ["You can now call:", *map(_summary, usable)] if usable else []
    lines += [f"{e.tool.name} is disabled. {e.reason}" for e in matches if e.state == "disabled"]
    if not query.startswith("select:"):
        # Ranking goes by words alone, and a model can tell from a name what it has missed.
        families = {tool.family for tool in usable[:3]}
        others = [t.name for t in surface.deferred if t.family in families and t not in usable]
        lines += [f"Related, by select:name: {listed(others, 40)}"] if others else []
    lines += [unknown_name("tool", name, (d.name for d in documents)) for name in found.unknown]
    if not lines:
        has_python = any(document.name == "run_python" for document in documents)
        when = "" if "run_python" in now else " once a plan is approved"
        lines = [f"No match; use run_python{when}." if has_python else "No match."]
        names = [name for name in (*found.near, "tools_list") if name in now]
        lines += [f"Nothing was loaded. By select:name: {listed(names)}"] * bool(names)
    return plain("\n".join(lines))


@tool(family="control", read_only=True)
async def tools_list(context: ToolContext, family: str | None = None) -> ToolResult:
    """List the available tools by family, or describe those of one family."""
    surface = turn_of(context).session.surface_for(context.settings, context.model)
    families: dict[str, list[Tool]] = {}
    for entry in sorted([*surface.tools, *surface.deferred], key=lambda t: (t.family, t.name)):
        families.setdefault(entry.family, []).append(entry)
    if family is None:
        lines = [f"{name}: {', '.join(t.name for t in tools)}" for name, tools in families.items()]
    elif family in families:
        lines = list(map(_summary, families[family]))
    else:
        lines = [unknown_name("family", family, families)]
    return plain("\n".join([*lines, "Load any with tool_search and select:name."]))


class FileAccess(TypedDict):
    paths: list[str]
    access: NotRequired[_Kind | list[_Kind]]


class NetworkAccess(TypedDict, total=False):
    targets: list[str]
    enabled: bool


class Permissions(TypedDict, total=False):
    filesystem: FileAccess
    network: NetworkAccess
    tools: list[str]


async def _resolve_permissions(context: ToolContext, arguments: Arguments) -> Prepared:
    """Work out the real paths and hosts now, so that the person grants what they are shown."""
    asked: Permissions = arguments["permissions"]
    wanted: dict[str, Arguments] = {}
    files = asked.get("filesystem") or FileAccess(paths=[])
    kinds = files.get("access", "read")
    levels = {_ACCESS.get(kind, "read") for kind in ([kinds] if isinstance(kinds, str) else kinds)}
    access = next((level for level in ("delete", "write") if level in levels), "read")
    for given in files["paths"]:
        if "*" in given.removesuffix("/**"):
            raise ToolError(f"Name a file or a folder, not a pattern such as {given!r}.")
        path: Path = Place.of(given.removesuffix("/**"), context.workspace, False).real
        wanted[f"{access} {path}, and everything in it"] = {"path": path, "access": access}
    network = asked.get("network", {})
    for target in network.get("targets") or ["*"] * network.get("enabled", False):
        if not (host := host_of(target)):
            raise ToolError(f"{target!r} is not a host name.")
        wanted[f"reach {'any host' if host == '*' else host}"] = {"host": host}
    for name in asked.get("tools", []):
        try:
            named = turn_of(context).session.tools.named(name).name
        except ConfigError as error:
            raise ToolError(str(error)) from None
        wanted[f"use {named} without asking"] = {"tool": named}
    if not wanted:
        raise ToolError("Name at least one path, host or tool.")
    lines = [f"For this {arguments.get('scope', 'turn')}, the agent may:"]
    lines += [f"- {what}" for what in wanted] + [f"Its reason: {shorten(arguments['reason'], 300)}"]
    return Prepared(Preview("\n".join(lines), "text"), list(wanted.values()))


@tool(family="control", level="dangerous", prepare=_resolve_permissions)
async def request_permissions(
    context: ToolContext,
    reason: str,
    permissions: Permissions,
    scope: Literal["turn", "session"] = "turn",
) -> ToolResult:
    """Ask the user once for access to paths, hosts or tools, in place of asking at each call."""
    grants = [turn_of(context).session.granted.add(scope, **wanted) for wanted in context.prepared]
    return plain(f"Granted: {'; '.join(map(str, grants))}. Deny rules still hold.")


@tool(family="control", read_only=True, aliases=["ask_user"], timeout=None)
async def ask_user_question(
    context: ToolContext, question: str, choices: list[str] | None = None
) -> ToolResult:
    """Ask the user something that you cannot find out yourself. They may also type an answer."""
    offered = tuple(dict.fromkeys(shorten(choice, 120) for choice in choices or ()))[:10]
    answer = await context.ask(Question(question, offered, free_text=True))
    if answer is None:
        said = "Nobody is there to answer. Choose the most cautious reading, and say that you did."
        return ToolResult(said, is_error=True, without_values=said)
    return plain(f"The user answered: {answer}" if answer.strip() else "The user gave no answer.")


class Part(TypedDict):
    type: Literal["text", "asset"]
    text: NotRequired[str]
    asset_id: NotRequired[str]


def _assets(arguments: Arguments) -> list[str]:
    inline = [
        part.get("asset_id", "") for part in arguments["parts"] or () if part["type"] == "asset"
    ]
    return [*inline, *(arguments["artifact_ids"] or ())]


@tool(
    family="control",
    read_only=True,
    timeout=None,
    targets=lambda arguments: Targets(reads=tuple(filter(is_file_asset, _assets(arguments)))),
)
async def emit_output(
    context: ToolContext,
    content: str = "",
    parts: list[Part] | None = None,
    artifact_ids: list[str] | None = None,
    include_artifacts_inline: bool = False,
    channel_id: str | None = None,
    thread_root_message_id: int | str | None = None,
) -> ToolResult:
    """Show the user an answer made of Markdown, tables and images, in order.

    Args:
        parts: What follows the content. An asset_id names a table, a figure or an image file.
        artifact_ids: Assets to name at the end, or to show there with include_artifacts_inline.
        channel_id: Post it in this channel instead. To reply, give thread_root_message_id.
    """

    names: list[str] = []

    def compose() -> list[Output]:
        variables = context.variables()

        def asset(name: str) -> Output:
            names.append(name)
            return Output("", find_asset(name, variables, context.workspace))

        pieces = [Output(content)]
        for part in parts or ():
            is_text = part["type"] == "text"
            pieces.append(
                Output(part.get("text", "")) if is_text else asset(part.get("asset_id", ""))
            )
        for name, shown in [(name, asset(name)) for name in artifact_ids or ()]:
            pieces.append(shown if include_artifacts_inline else Output(f"See `{name}`."))
        return [piece for piece in pieces if piece.text.strip() or piece.asset is not None]

    if not (pieces := await context.on_main_thread(compose)):
        raise ToolError("There is nothing to show. Give content or parts.")
    if channel_id or thread_root_message_id or turn_of(context).parent:
        from seshat_jupyter.tools.channels.actions import reply

        # A thread holds only text, so tables and images are named there and shown as ever.
        assets = [piece for piece in pieces if piece.asset is not None]
        texts = [piece.text for piece in pieces if piece.asset is None]
        text = "\n\n".join(texts + [f"[Assets: {listed(names)}]"] * bool(assets))
        if posted := await reply(context, text, channel_id, thread_root_message_id):
            for piece in assets:
                context.emit(piece)
            return plain(f"{posted} Do not repeat it.")
    for piece in pieces:
        turn_of(context).outputs.append(piece.text)
        piece.numbers = () if context.direct else numbers_of(turn_of(context), piece.text)
        context.emit(piece)
    return plain("Shown. Do not repeat it.")


def lasting_context(context: TurnContext) -> dict[str, str]:
    from seshat_jupyter.tools.control.surroundings import surroundings

    return surroundings(context)
