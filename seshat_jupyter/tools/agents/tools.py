"""The tools by which an agent starts, steers and waits for subagents."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.events import Output
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import Arguments, tool
from seshat_jupyter.core.value_free import in_range, plain
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.subagents.instructions import READ_ONLY_TYPES
from seshat_jupyter.runtime.tool_context import ToolContext, TurnContext
from seshat_jupyter.tools.agents.assignments import AgentType, Assignment

if TYPE_CHECKING:
    from seshat_jupyter.runtime.subagents.manager import Manager
    from seshat_jupyter.runtime.subagents.subagent import Subagent

EntryType = Literal["fact", "insight", "file_state", "decision"]

MAX_MESSAGE = 10_000


def _manager(context: ToolContext) -> "Manager":
    from seshat_jupyter.tools.agents.managers import manager_of

    return manager_of(turn_of(context).session)


def _show_figures(context: ToolContext, agents: Iterable["Subagent"]) -> None:
    for each in agents:
        while each.shown:
            context.emit(Output("", each.shown.popleft()))


async def _outcome(context: ToolContext, started: "Subagent", background: bool) -> ToolResult:
    if background:
        return plain(f"Started {started.id}. Its report will reach you, or use wait_agent.")
    try:
        await started.wait(None)
    finally:
        await started.stop()
    _show_figures(context, [started])
    return started.new_output()


def _only_looks(arguments: Arguments) -> bool:
    return arguments["type"] in READ_ONLY_TYPES and not arguments["isolation"]


@tool(
    family="agents",
    aliases=["task"],
    read_only_if=_only_looks,
    undoable=True,
    parallel=True,
    timeout=None,
)
async def agent(
    context: ToolContext,
    type: AgentType,
    task: str,
    variables: list[str] | None = None,
    max_turns: int = 10,
    run_in_background: bool = False,
    fork: bool = False,
    isolation: Literal["worktree"] | None = None,
    tools: list[str] | None = None,
) -> ToolResult:
    """Delegate a task to a subagent and get its report. Several calls at once run in parallel.

    Args:
        type: explore, plan and guide can only read.
        task: All that it needs to know.
        variables: Names to copy into its own kernel. It sees no others, and changes none of yours.
        max_turns: The most model requests, up to 50.
        fork: Give it this conversation so far.
        isolation: Have it work in a git worktree.
        tools: The only tools that it gets.
    """
    from seshat_jupyter.runtime.subagents.subagent import Kind
    from seshat_jupyter.tools.agents.worktree import OwnWorktree

    started = await _manager(context).start(
        turn_of(context),
        Kind(type, tools=tuple(tools or ()), fork=fork, isolation=isolation and OwnWorktree()),
        task,
        variables=variables or (),
        max_turns=max_turns,
        background=run_in_background,
    )
    return await _outcome(context, started, run_in_background)


@tool(family="agents", undoable=True, timeout=None)
async def spawn_agent(
    context: ToolContext,
    prompt: str,
    agent_type: AgentType = "general",
    role: str = "",
    nickname: str = "",
    variables: list[str] | None = None,
    max_turns: int = 10,
) -> ToolResult:
    """Start an agent in the background and return its id at once. It goes on after your turn.

    Args:
        variables: Names to copy into its own kernel. It sees no others.
    """
    from seshat_jupyter.runtime.subagents.subagent import Kind

    started = await _manager(context).start(
        turn_of(context),
        Kind(agent_type, role, nickname),
        prompt,
        variables=variables or (),
        max_turns=max_turns,
        background=True,
    )
    return await _outcome(context, started, True)


@tool(family="agents", read_only=True, parallel=True, timeout=None)
async def wait_agent(
    context: ToolContext, agent_id: str, timeout_seconds: float = 300
) -> ToolResult:
    """Wait for a background agent to finish and return its result. A timeout leaves it running."""
    in_range("timeout_seconds", timeout_seconds, 0, 3_600)
    found = _manager(context).find(turn_of(context).session, agent_id)
    await found.wait(timeout_seconds)
    _show_figures(context, [found])
    return found.new_output()


@tool(family="agents", read_only=True)
async def list_agents(context: ToolContext) -> ToolResult:
    """List this session's agents and their status."""
    lines, private = [], []
    for each in _manager(context).below(turn_of(context).session):
        status = "waiting for the user" if each.waiting else each.status
        facts = f"{status}{', closed' * each.closed}, session {each.session.id}"
        indent = "  " * (each.depth - len(turn_of(context).lineage))
        lines.append(f"{indent}{each.name}: {facts}: {each.description}")
        private.append(lines[-1] if each.clean else f"{indent}{each.id}: {facts}")
    none = "You have started no agents."
    return ToolResult("\n".join(lines) or none, without_values="\n".join(private) or none)


@tool(family="agents", level="safe")
async def send_agent_message(context: ToolContext, agent_id: str, message: str) -> ToolResult:
    """Send a message to a running agent, which reads it before its next step.

    Args:
        agent_id: An agent that you started, or "parent".
    """
    in_range("The length of message", len(message.strip()), 1, MAX_MESSAGE)
    if agent_id == "parent" and (parent := turn_of(context).parent):
        said = f"Message from {getattr(turn_of(context).session, 'name', '')}: {message}"
        withheld = "A subagent's message was withheld, for privacy."
        parent.session.inbox.post(said, said if context.privacy.schema_only else withheld)
        return plain("Sent.")
    found = _manager(context).find(turn_of(context).session, agent_id)
    if found.closed:
        raise PlainError(f"{found.id} is closed.")
    found.post(turn_of(context), message)
    if found.status == "running":
        return plain(f"Sent to {found.id}.")
    return plain(f"{found.id} has ended. It will read this if you call resume_agent.")


@tool(family="agents", undoable=True, parallel=True, timeout=None)
async def resume_agent(
    context: ToolContext,
    task: str,
    agent_id: str = "",
    session_id: str = "",
    variables: list[str] | None = None,
    max_turns: int = 10,
    run_in_background: bool = False,
) -> ToolResult:
    """Continue an earlier agent with a new task, keeping its history.

    Args:
        session_id: From list_agents, in place of agent_id. It also reopens a closed agent.
        variables: Names to copy into its kernel now.
    """
    if not (agent_id or session_id):
        raise PlainError("Give agent_id or session_id. list_agents has both.")
    found = _manager(context).find(turn_of(context).session, session_id or agent_id)
    if found.parent is not turn_of(context).session:
        raise PlainError(f"Only the agent that started {found.id} can resume it.")
    if found.closed and not session_id:
        raise PlainError(f"{found.id} is closed. To reopen it, give session_id {found.session.id}.")
    await _manager(context).start(
        turn_of(context),
        found,
        task,
        variables=variables or (),
        max_turns=max_turns,
        background=run_in_background,
    )
    return await _outcome(context, found, run_in_background)


@tool(family="agents", level="safe", timeout=None)
async def close_agent(context: ToolContext, agent_id: str) -> ToolResult:
    """Stop an agent and shut it down, with its kernel and its own subagents."""
    found = _manager(context).find(turn_of(context).session, agent_id)
    await _manager(context).close(found)
    return plain(f"{found.id} is closed.")


_REQUESTS = {"help": "Give advice.", "execute": "Carry this out.", "data": "Find this out."}
_FORMATS = {"text": "", "json": "Reply with JSON alone.", "list": "Reply with a list alone."}


@tool(
    family="agents",
    read_only_if=lambda arguments: arguments["target_role"] in READ_ONLY_TYPES,
    undoable=True,
    parallel=True,
    timeout=None,
)
async def ask_agent(
    context: ToolContext,
    target_role: Literal["explore", "bash", "general", "plan"],
    query: str,
    request_type: Literal["help", "execute", "data"] = "help",
    response_format: Literal["text", "json", "list"] = "text",
    context_data: str = "",
) -> ToolResult:
    """Put a question to an agent with a given role and wait for its reply."""
    from seshat_jupyter.runtime.subagents.subagent import Kind

    if not query.strip():
        raise PlainError("The query is empty.")
    manner = f"{_REQUESTS[request_type]} {_FORMATS[response_format]}".strip()
    prompt = "\n\n".join(filter(None, [query, context_data, manner]))
    started = await _manager(context).start(turn_of(context), Kind(target_role), prompt)
    return await _outcome(context, started, False)


@tool(
    family="agents",
    read_only_if=lambda a: all(task.get("agent_type") in READ_ONLY_TYPES for task in a["tasks"]),
    undoable=True,
    timeout=None,
)
async def coordinate(
    context: ToolContext,
    tasks: list[Assignment],
    max_parallel: int = 3,
    timeout_minutes: float = 30,
) -> ToolResult:
    """Run several agents' tasks in parallel, respecting the dependencies between them.

    Args:
        tasks: Each gets copies of its variables, and the reports of those that it depends on.
            A higher priority starts first.
    """
    from seshat_jupyter.tools.agents.task_graph import Coordination

    in_range("max_parallel", max_parallel, 1, 30)
    in_range("timeout_minutes", timeout_minutes, 1, 120)
    work = Coordination(turn_of(context), tasks)
    result = await work.run(max_parallel, timeout_minutes * 60)
    _show_figures(context, work.agents)
    return result


@tool(family="agents", level="safe")
async def shared_memory(
    context: ToolContext,
    action: Literal["read", "write", "delete", "list"],
    key: str = "",
    value: str | None = None,
    type: EntryType = "fact",
    ttl_minutes: float = 0,
    filter_type: EntryType | None = None,
) -> ToolResult:
    """Read, write, delete or list key-value entries that all agents of this session share."""
    from seshat_jupyter.runtime.subagents.notes import SharedMemory

    memory = turn_of(context).lineage[-1].session.resources.get(SharedMemory)
    if action == "list":
        return memory.listing(filter_type)
    if action != "write":
        return memory.read(key) if action == "read" else memory.delete(key)
    if value is None:
        raise PlainError("Give the value to write.")
    return memory.write(turn_of(context), key, value, type, ttl_minutes)


@tool(family="agents", level="safe")
async def update_scratchpad(
    context: ToolContext, content: str, mode: Literal["append", "overwrite"] = "append"
) -> ToolResult:
    """Append to or overwrite your private working notes, which outlast a shortened history."""
    from seshat_jupyter.runtime.subagents.notes import scratchpad_of

    return scratchpad_of(turn_of(context).session).update(
        turn_of(context), content, mode == "append"
    )


def lasting_context(context: TurnContext) -> dict[str, str]:
    turn = turn_of(context)
    if not turn.session.resources:
        return {"scratchpad": ""}
    from seshat_jupyter.runtime.subagents.notes import scratchpad_of

    return {"scratchpad": scratchpad_of(turn.session).for_model(turn)}
