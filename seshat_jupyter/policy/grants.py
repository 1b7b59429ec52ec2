"""What the person has allowed beyond one call."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from seshat_jupyter.core.approval import Level
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import unknown_name

Access = Literal["read", "write", "delete"]

# The id of what a session may always do, with no yes from the person.
STANDING = 0


class Grant(NamedTuple):
    """Leave to use one `tool`, or with None any, perhaps only on a `path` or a `host`.

    One with a `target` allows no call. It lets running code go on at that database, file, host or
    program, where it would pause.
    """

    id: int
    scope: Literal["turn", "session"]
    tool: str | None = None
    path: Path | None = None
    access: Access = "read"
    host: str | None = None
    up_to: Level = "dangerous"
    target: str | None = None
    connection: str | None = None

    def __str__(self) -> str:
        target = f" to {self.access} {self.path}" if self.path else ""
        target += f" to reach {self.host}" if self.host else ""
        target += f" to go on at the {self.target}" if self.target else ""
        target += f" on {self.connection.partition('#')[0]}" if self.connection else ""
        return f"{self.tool or 'any tool'}{target}, for this {self.scope}"


class Grants:
    def __init__(self) -> None:
        self._grants: list[Grant] = []
        self._ids = itertools.count(1)

    def __iter__(self) -> Iterator[Grant]:
        return iter(list(self._grants))

    def add(
        self,
        scope: Literal["turn", "session"],
        tool: str | None = None,
        *,
        path: Path | None = None,
        access: Access = "read",
        host: str | None = None,
        up_to: Level = "dangerous",
        target: str | None = None,
        connection: str | None = None,
    ) -> Grant:
        grant = Grant(next(self._ids), scope, tool, path, access, host, up_to, target, connection)
        self._grants.append(grant)
        return grant

    def revoke(self, id: int | None = None) -> None:
        """Withdraw one grant, or all."""
        if id is not None and all(grant.id != id for grant in self):
            raise ConfigError(unknown_name("grant", str(id), (str(grant.id) for grant in self)))
        self._grants = [grant for grant in self if id not in (None, grant.id)]

    def end_turn(self) -> None:
        self._grants = [grant for grant in self if grant.scope == "session"]
