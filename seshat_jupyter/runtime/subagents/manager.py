"""The one manager of a session's subagents, at every depth. Everything here runs on the loop."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from typing import Any

from seshat_jupyter.core.boards import Board, Row
from seshat_jupyter.core.errors import ConfigError, PlainError
from seshat_jupyter.core.text import count, shorten, unknown_name
from seshat_jupyter.core.value_free import in_range
from seshat_jupyter.runtime.loop.start import MAX_PROMPT_CHARACTERS
from seshat_jupyter.runtime.state.jobs import MAX_ENDED, Jobs
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState
from seshat_jupyter.runtime.subagents import copies
from seshat_jupyter.runtime.subagents.child import ChildSession, at_a_distance
from seshat_jupyter.runtime.subagents.instructions import ROLES
from seshat_jupyter.runtime.subagents.own_kernel import Copies, OwnKernel
from seshat_jupyter.runtime.subagents.subagent import Kind, Subagent
from seshat_jupyter.store.checkpoints import Checkpoint, OtherCall

USUAL_TURNS = 10
MAX_TURNS = 50
MAX_IDLE_KERNELS = 3


class Manager:
    """One for a session and all its subagents.

    Attributes:
        pending: Rows for work that has no agent yet, by whoever plans it.
        on_report: Given a background agent's id, title and report, and whether that is free of
            values. It may block.
    """

    def __init__(self) -> None:
        self.agents: dict[str, Subagent] = {}
        self.pending: dict[object, list[Row]] = {}
        self.root: SessionState | None = None
        self.on_report: Callable[[str, str, str, bool], None] = lambda *report: None
        self._idle: list[Subagent] = []  # In the order in which they last ended.
        self._on_board: set[str] = set()
        self._last_origin: TurnState | None = None
        self._board: Board | None = None
        self._queue = asyncio.Lock()
        self._chores: set[asyncio.Task[None]] = set()

    @property
    def running(self) -> list[Subagent]:
        return [agent for agent in self.agents.values() if agent.status == "running"]

    def below(self, session: SessionState) -> list[Subagent]:
        """A session's subagents and theirs, each after its parent."""
        own = [agent for agent in self.agents.values() if agent.parent is session]
        return [each for agent in own for each in (agent, *self.below(agent.session))]

    def find(self, session: SessionState, id: str) -> Subagent:
        """An agent can only reach those below it, whose rights are no wider than its own."""
        known, id = self.below(session), id.strip()
        for agent in reversed(known):
            if id and id in (agent.id, agent.kind.nickname, agent.session.id):
                return agent
        none = "" if known else " You have started none."
        raise PlainError(unknown_name("agent", id, [agent.id for agent in known]) + none)

    def check(self, origin: TurnState, prompt: str, max_turns: int) -> None:
        """Refuse a run that cannot start, before anything is copied for it."""
        if not prompt.strip() or len(prompt) > MAX_PROMPT_CHARACTERS:
            raise PlainError(f"A task has 1 to {MAX_PROMPT_CHARACTERS:,} characters.")
        in_range("max_turns", max_turns, 1, MAX_TURNS)
        if len(origin.lineage) > (depth := origin.settings.max_agent_depth):
            raise PlainError(f"Subagents nest only {depth} deep (max_agent_depth). Do it yourself.")
        if origin.session.closed or origin.lineage[-1].session.closed:
            raise PlainError("This session is closed.")

    def require_room(self, origin: TurnState) -> None:
        if len(self.running) >= (most := origin.settings.max_agents):
            raise PlainError(
                f"The limit of {count(most, 'subagent')} at work (max_agents) is reached. "
                "Wait for one to end, or close one."
            )

    def create(self, origin: TurnState, kind: Kind) -> Subagent:
        parent = origin.session
        if kind.type not in ROLES:
            raise PlainError(unknown_name("agent type", kind.type, ROLES))
        try:
            named = kind.tools and tuple(parent.tools.named(name).name for name in kind.tools)
        except ConfigError as error:
            raise PlainError(str(error)) from None
        kind = replace(kind, tools=named or None, nickname=shorten(kind.nickname, 40))
        id = origin.lineage[-1].session.resources.get(Jobs).new_id("agent")
        agent = Subagent(id, kind, origin, self._queue, self.show)
        agent.session.host = agent.session.host._replace(
            notebook=at_a_distance(parent.host.notebook)
        )
        if kind.fork:
            agent.session.inherit_history(parent.conversation)
        return agent

    async def start(
        self,
        origin: TurnState,
        who: Kind | Subagent,
        prompt: str,
        *,
        variables: Sequence[str] = (),
        max_turns: int = USUAL_TURNS,
        background: bool = False,
    ) -> Subagent:
        """Set a new subagent to work, or one that has ended."""
        self.check(origin, prompt, max_turns)
        self.require_room(origin)
        handed = await take_copies(origin, variables)
        try:
            return self.launch(origin, who, prompt, handed, max_turns, background)
        except BaseException:
            if handed:
                handed.discard()
            raise

    def launch(
        self,
        origin: TurnState,
        who: Kind | Subagent,
        prompt: str,
        handed: Copies | None,
        max_turns: int,
        background: bool,
    ) -> Subagent:
        self.require_room(origin)
        agent = who if isinstance(who, Subagent) else self.create(origin, who)
        if agent.status == "running":
            raise PlainError(f"{agent.id} is still running. Use send_agent_message or wait_agent.")
        agent.kernel.copies += [handed] if handed else []
        self.begin_board(origin)
        self._on_board.add(agent.id)
        self.agents[agent.id] = agent
        agent.parent.resources.get(Jobs).add(agent)
        agent.begin(origin, prompt, max_turns, background)
        checkpoint = _checkpoint(origin.checkpoint, agent, background)
        agent.task = asyncio.create_task(self._run(agent, prompt, checkpoint, background))
        origin.on_interrupt.append(agent.stop)
        self.show()
        return agent

    async def _run(
        self, agent: Subagent, prompt: str, checkpoint: Checkpoint, background: bool
    ) -> None:
        conversation = agent.parent.id
        await agent.run(prompt, checkpoint)
        self._idle = [*(other for other in self._idle if other is not agent), agent]
        root = agent.session.root
        self.show()
        if background and not root.closed:
            report = agent.new_output()
            if not agent.waiters and agent.parent.id == conversation:
                agent.parent.inbox.post(report.text, report.without_values or "")
            title = f"{agent.name}: {agent.description}"
            # What only the person may see stays out of a thread that models read.
            text = report.without_values if agent.clean else report.text
            self._chore(asyncio.to_thread(self.on_report, agent.id, title, text or "", agent.clean))
        self._chore(self._tidy())

    def _chore(self, work: Coroutine[Any, Any, None]) -> None:
        self._chores.add(task := asyncio.create_task(work))
        task.add_done_callback(self._chores.discard)

    async def _tidy(self) -> None:
        ended = [agent for agent in self._idle if agent.status != "running"]
        for agent in [each for each in ended if each.session.resources.costly][:-MAX_IDLE_KERNELS]:
            if agent.status != "running":
                await agent.session.renew_resources()
        for agent in ended[:-MAX_ENDED]:
            if agent.status != "running" and not self.below(agent.session):
                self.agents.pop(agent.id, None)
                self._idle = [other for other in self._idle if other is not agent]
                await agent.aclose()

    async def close(self, agent: Subagent) -> None:
        await asyncio.gather(*(each.aclose() for each in (agent, *self.below(agent.session))))

    def begin_board(self, origin: TurnState) -> None:
        """Each turn of the person's starts a new tree, with whoever is still at work."""
        if (top := origin.lineage[-1]) is not self._last_origin:
            self._last_origin, self._on_board = top, {agent.id for agent in self.running}

    def show(self) -> None:
        if self.root is None or self.root.closed:
            return
        rows = [agent.row() for agent in self.below(self.root) if agent.id in self._on_board]
        rows += [row for planned in self.pending.values() for row in planned]
        if (board := Board("agents", "Subagents", tuple(rows))) != self._board:
            self._board = board
            self.root.post_board(board)

    async def aclose(self) -> None:
        await asyncio.gather(*(agent.aclose() for agent in list(self.agents.values())))
        await asyncio.gather(*self._chores, return_exceptions=True)


async def take_copies(origin: TurnState, names: Sequence[str]) -> Copies | None:
    if not (names := list(dict.fromkeys(names))):
        return None
    session, made = origin.session, Copies(origin.session.privacy.schema_only)
    try:
        if isinstance(session, ChildSession):
            made.summary = await session.resources.get(OwnKernel).pack(origin, names, made.path)
        else:
            sources = session.host.runner.sources
            made.summary = await origin.on_main_thread(
                lambda: copies.pack(session.privacy, sources, names, made.path)
            )
    except BaseException:
        made.discard()
        raise
    return made


def _checkpoint(parent: Checkpoint, agent: Subagent, background: bool) -> Checkpoint:
    """What a foreground agent changes in the workspace is undone with the parent's turn."""
    if not (background or agent.kind.isolation):
        return Checkpoint(agent.name, parent.parts, [], parent.calls, parent.began)
    if not agent.session.settings.active_profile.read_only:
        where = "in the background" if background else "in its worktree"
        parent.calls.append(OtherCall("agent", agent.id, f"whatever {agent.id} did {where}"))
    return Checkpoint(agent.name)
