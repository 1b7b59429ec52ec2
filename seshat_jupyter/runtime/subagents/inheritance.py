"""What a subagent takes over from those above it: rights, grants and resources."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from seshat_jupyter.core.settings import MODE_ORDER, PRIVACY_ORDER, SETTINGS, Mode, Settings
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy.grants import Grant, Grants
from seshat_jupyter.runtime.state.jobs import Jobs
from seshat_jupyter.runtime.state.resources import Resources
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState
from seshat_jupyter.runtime.toolset.surface import Filters
from seshat_jupyter.store.workspace.versions import Versions

_RESTRAINTS = ("deny", "ask", "pre_tool_hooks", "post_tool_hooks")
_LEAVES = ("allow", "private_hosts")
_APPROVALS = tuple(name for name in SETTINGS if name.endswith("_approval"))


def narrowed(everyone: Sequence[Settings], agent: str, read_only: bool, max_steps: int) -> Settings:
    """Return the first of these settings, with no right that one of the others lacks."""
    own, *others = everyone
    profile = own.active_profile
    changes: dict[str, Any] = {
        name: tuple(dict.fromkeys(rule for each in everyone for rule in getattr(each, name)))
        if others
        else getattr(own, name)
        for name in _RESTRAINTS
    }
    for name in _LEAVES:
        theirs = [getattr(each, name) for each in others]
        changes[name] = tuple(x for x in getattr(own, name) if all(x in t for t in theirs))
    changes |= {name: all(getattr(each, name) for each in everyone) for name in _APPROVALS}
    if read_only or any(each.active_profile.read_only for each in others):
        profile = replace(profile, name=f"of {agent}", read_only=True)
    return replace(
        own,
        **changes,
        profile=profile.name,
        profiles=(*own.profiles, profile),
        permission_mode=_strictest({each.permission_mode for each in everyone}),
        shell_sandbox=any(each.shell_sandbox for each in everyone),
        plan_mode=any(each.plan_mode for each in everyone),
        privacy=min((each.privacy for each in everyone), key=PRIVACY_ORDER.index),
        max_steps=min(max_steps, own.max_steps),
        sources={**own.sources, "max_steps": "max_turns"},
        save_sessions=False,
    )


def _strictest(modes: set[Mode]) -> Mode:
    if {"accept_edits", "auto"} <= modes:  # Each lets through something that the other does not.
        modes = modes | {"on_request"}
    return min(modes, key=MODE_ORDER.index)


@dataclass(frozen=True)
class ChildFilters(Filters):
    parent: SessionState | None = field(default=None, repr=False)

    def objection(self, tool: Tool) -> str | None:
        assert self.parent
        if tool.name in ("enter_plan_mode", "exit_plan_mode"):
            return "Plan mode is not a subagent's to switch."
        return super().objection(tool) or self.parent.filters.objection(tool)


class ChildGrants(Grants):
    """The parent's grants, and its own for a turn that outlasts the parent's."""

    def __init__(self, origin: Callable[[], TurnState]) -> None:
        super().__init__()
        self._origin = origin

    def __iter__(self) -> Iterator[Grant]:
        top, above = self._origin().lineage[-1], self._origin().session
        # What was allowed for another turn of the person's is not for this agent.
        other_turn = above is top.session and top is not above.running
        inherited = (g for g in above.granted if not (other_turn and g.scope == "turn"))
        return iter([*inherited, *self._grants])

    def add(
        self, scope: Literal["turn", "session"], tool: str | None = None, **limits: Any
    ) -> Grant:
        top = self._origin().lineage[-1]
        if scope == "session" or top is top.session.running:
            return top.session.granted.add(scope, tool, **limits)
        return super().add(scope, tool, **limits)

    def end_turn(self) -> None:
        self._grants = []


class ChildResources(Resources):
    """Its writes join the parent's checkpoint, which keeps one record of the files as last seen."""

    def __init__(self, parent: Resources) -> None:
        super().__init__()
        self._made[Versions] = parent.get(Versions)

    @property
    def costly(self) -> bool:
        """Whether it holds a process, such as a kernel or a browser, or copies of variables."""
        closable = (r for r in self._made.values() if hasattr(r, "aclose"))
        return any(getattr(r, "in_use", True) for r in closable if not isinstance(r, Jobs))
