"""The one store behind plans, tasks, to-dos and goals: entries in the conversation's log.

Each entry holds only what changed, so the agenda follows undo and survives a restart.
"""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from seshat_jupyter.runtime.planning import ENTRY
from seshat_jupyter.runtime.state.conversation import Conversation

VERSION = 1

TaskStatus = Literal["pending", "in_progress", "completed", "failed", "skipped", "stopped"]
GoalStatus = Literal["active", "paused", "blocked", "complete", "budget_limited", "usage_limited"]


@dataclass
class Item:
    """A task, or with a `step` number a step of the plan.

    Attributes:
        label: Marks the segments of the checkpoints that hold this attempt at a step.
        order: Rises as steps are worked on. Undo takes the highest first.
        by_host: A call of the host's wrote its text, which may therefore hold their data.
    """

    id: str
    subject: str
    description: str = ""
    active_form: str = ""
    status: TaskStatus = "pending"
    owner: str = ""
    note: str = ""
    blocked_by: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    step: int | None = None
    label: str | None = None
    order: int = 0
    undone: bool = False
    by_host: bool = False

    @property
    def finished(self) -> bool:
        return self.status in ("completed", "skipped") and not self.undone


@dataclass
class Plan:
    id: str
    slug: str
    text: str
    revision: int = 1


@dataclass
class Goal:
    """An objective that keeps turns going.

    Attributes:
        used: Tokens spent on it, up to when the conversation's total was `counted_from`.
        counted_from: None between turns, when nothing is being counted.
        turn: The log entry of the last prompt that it was worked on for.
    """

    objective: str
    token_budget: int | None = None
    status: GoalStatus = "active"
    used: int = 0
    counted_from: int | None = None
    turn: int | None = None

    def spent(self, conversation: Conversation) -> int:
        start = self.counted_from
        return self.used + (0 if start is None else conversation.usage.total_tokens - start)


_SINGLES = {"plan": Plan, "draft": Plan, "goal": Goal}


class Agenda:
    """The state as of the conversation's head. Change it freely, and then `save`."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.items: dict[str, Item] = {}
        self.plan: Plan | None = None
        self.draft: Plan | None = None
        self.goal: Goal | None = None
        self.unreadable = False
        self._last_id = 0
        for entry in reversed([e for e in conversation.path() if e.kind == ENTRY]):
            try:
                self._apply(entry.data)
            except (TypeError, ValueError, AttributeError):
                self.unreadable = True
        self._saved = self._stored()

    @property
    def steps(self) -> list[Item]:
        return [item for item in self.items.values() if item.step]

    @property
    def last_worked_on(self) -> Item | None:
        """The step that undo would take back."""
        standing = (step for step in self.steps if step.label and not step.undone)
        return max(standing, key=lambda step: step.order, default=None)

    @property
    def last_undone(self) -> Item | None:
        """The step that redo would apply."""
        return min((s for s in self.steps if s.undone), key=lambda step: step.order, default=None)

    def add(self, subject: str, **more: Any) -> Item:
        self._last_id += 1
        item = self.items[str(self._last_id)] = Item(str(self._last_id), subject, **more)
        return item

    def remove(self, item: Item) -> None:
        del self.items[item.id]
        for other in self.items.values():
            other.blocked_by = [id for id in other.blocked_by if id != item.id]

    def waits_for(self, item: Item) -> list[str]:
        return [id for id in item.blocked_by if id in self.items and not self.items[id].finished]

    def save(self) -> None:
        old, new = self._saved, self._stored()
        changes = {name: new[name] for name in _SINGLES if new[name] != old[name]}
        ids = old["tasks"] | new["tasks"]
        if tasks := {
            id: now for id in ids if (now := new["tasks"].get(id)) != old["tasks"].get(id)
        }:
            changes["tasks"] = tasks
        if changes:
            self.conversation.add(ENTRY, None, version=VERSION, **changes)
        self._saved = new

    def _stored(self) -> dict[str, Any]:
        singles = {name: (value := getattr(self, name)) and asdict(value) for name in _SINGLES}
        return singles | {"tasks": {id: asdict(item) for id, item in self.items.items()}}

    def _apply(self, data: dict[str, Any]) -> None:
        if data.get("version") != VERSION:
            raise ValueError("another version")
        for name, kind in _SINGLES.items():
            if name in data:
                setattr(self, name, data[name] and kind(**data[name]))
        for id, stored in data.get("tasks", {}).items():
            self._last_id = max(self._last_id, int(id))
            if stored is None:
                self.items.pop(id, None)
            else:
                # A copy, so that changing the item leaves the log's entry as it was.
                self.items[id] = Item(**asdict(Item(**stored)))
