"""Stop on a subagent's row."""

import asyncio

from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.system.event_loop import private_loop


def stop_subagent(session: SessionState, agent_id: str) -> None:
    """Any thread may call this. It is no tool call, so no rule or hook can keep an agent going."""
    from seshat_jupyter.tools.agents.managers import manager_of

    async def stop() -> None:
        manager = manager_of(session)
        if agent := manager.agents.get(agent_id):
            await manager.close(agent)

    # Not waited for: winding down may need the thread that serves the turn.
    asyncio.run_coroutine_threadsafe(stop(), private_loop())
