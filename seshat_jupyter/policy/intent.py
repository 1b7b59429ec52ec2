"""One call, with its targets resolved, and how rules and grants bear on it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from seshat_jupyter.core.approval import Level
from seshat_jupyter.core.rules import Kind, Rule
from seshat_jupyter.core.tool import Effects, Tool
from seshat_jupyter.policy.grants import Grant
from seshat_jupyter.policy.places import Place, host_matches, host_of
from seshat_jupyter.policy.tool_rules import (
    ALLOWED_AS_BASH,
    names_tool,
    restrains_every_tool,
)

if TYPE_CHECKING:
    from seshat_jupyter.policy.shell import Command


# A write by these to a folder is not a write to all in it: they check each file, or only add one.
_SIFTING = ("batch", "refactor", "enter_worktree")


@dataclass(frozen=True)
class Intent:
    tool: Tool
    read_only: bool
    level: Level
    places: tuple[Place, ...]
    hosts: tuple[str, ...]
    command: "Command | None"
    workspace: Path
    binds: str | None = None
    connection: str | None = None

    @classmethod
    def of(cls, tool: Tool, effects: Effects, workspace: Path) -> "Intent":
        targets, command = effects.targets, None
        reads, writes = targets.reads, targets.writes
        if targets.command is not None:
            from seshat_jupyter.policy.shell import parse_command

            command = parse_command(targets.command)
            reads, writes = (*reads, *command.reads), (*writes, *command.writes)
        places = [Place.of(path, workspace, False) for path in reads]
        places += [Place.of(path, workspace, True) for path in writes]
        if places and not tool.signature.takes_context:
            places += _from_working_folder(reads, writes, workspace)
        hosts = tuple(map(host_of, targets.urls))
        reach = (tuple(places), hosts, command, workspace, targets.binds, targets.connection)
        return cls(tool, effects.read_only, effects.level, *reach)

    def first_match(self, rules: Iterable[Rule]) -> Rule | None:
        """For deny and ask rules: one part of the call that may match is enough."""
        return next(filter(self._is_restrained_by, rules), None)

    def allowing_rules(self, rules: Iterable[Rule]) -> list[Rule]:
        """Return the rules that, together, allow every part of the call."""
        own = [rule for rule in rules if names_tool(rule, self.tool, ALLOWED_AS_BASH)]
        if self._loads_from_the_web:
            own = [rule for rule in own if rule.pattern or rule.tool == "*"]
        if whole := [rule for rule in own if rule.pattern is None]:
            return whole[:1]
        if self.command:
            patterns = self._patterns(own, "command")
            covered = self.command.allowed_by(list(patterns))
        else:
            # A path or host that is open to any tool does not let dangerous ones loose on it.
            own = [rule for rule in own if rule.tool != "*" or self.level != "dangerous"]
            patterns, covered = {}, bool(self.places or self.hosts)
        used = list(patterns.values())
        for place in self.places:
            found = self._rules_for(place, own)
            covered, used = covered and bool(found), used + found
        for host in self.hosts:
            found = [r for p, r in self._patterns(own, "host").items() if host_matches(host, p)]
            covered, used = covered and bool(found), used + found
        return list(dict.fromkeys(used)) if covered else []

    def allowing_grant(self, grants: Iterable[Grant]) -> Grant | None:
        # Leave to run any code covers binding a variable.
        tools = (
            None,
            self.tool.name,
            *(["run_python"] if self.binds and not self.connection else []),
        )
        grants = (grant for grant in grants if grant.connection in (None, self.connection))
        own = [grant for grant in grants if grant.tool in tools and not grant.target]
        own = [grant for grant in own if grant.up_to in (self.level, "dangerous")]
        if self.connection:  # A yes to a query over frames says nothing of a database.
            own = [
                grant
                for grant in own
                if grant.connection or grant.tool is None or grant.up_to == "dangerous"
            ]
        if self._loads_from_the_web:
            own = [g for g in own if g.host or g.tool is None or g.up_to == "dangerous"]
        if whole := next((g for g in own if g.path is None and g.host is None), None):
            return whole
        deleting = self.level == "dangerous" and self.tool.family == "files"
        if self.command or (self.level == "dangerous" and not deleting):
            return None
        own = [grant for grant in own if not deleting or grant.access == "delete"]
        found = [_grant_for(place, own) for place in self.places]
        for host in self.hosts:
            found.append(next((g for g in own if g.host and host_matches(host, g.host)), None))
        return found[0] if found and all(found) else None

    def unopened(self, rules: Sequence[Rule], grants: Iterable[Grant]) -> list[tuple[Place, str]]:
        """Return the sensitive places, with why, that no rule or grant names."""
        if not self.places:
            return []
        own = [rule for rule in rules if names_tool(rule, self.tool, ALLOWED_AS_BASH)]
        granted = [grant for grant in grants if grant.tool in (None, self.tool.name)]
        return [
            (place, why)
            for place in self.places
            if (why := place.sensitivity(self.workspace))
            and not self._rules_for(place, own)
            and not _grant_for(place, granted)
        ]

    @property
    def _loads_from_the_web(self) -> bool:
        """That needs a yes of its own: one to loading files or replacing a variable is not it."""
        return bool(self.binds and self.hosts)

    def _kind(self, rule: Rule) -> Kind:
        return rule.kind or ("command" if self.command else "path" if self.places else "host")

    def _patterns(self, rules: Iterable[Rule], kind: Kind) -> dict[str, Rule]:
        return {rule.pattern: rule for rule in rules if rule.pattern and self._kind(rule) == kind}

    def _rules_for(self, place: Place, rules: Iterable[Rule]) -> list[Rule]:
        patterns = self._patterns(rules, "path")
        return [r for p, r in patterns.items() if place.surely_matches(p, self.workspace)]

    def _is_restrained_by(self, rule: Rule) -> bool:
        if names_tool(rule, self.tool):
            return self._may_match(rule)
        places = [place for place in self.places if restrains_every_tool(rule, place.writing)]
        return self._reaches(places, rule.pattern or "")

    def _reaches(self, places: Iterable[Place], pattern: str) -> bool:
        if self.tool.name in _SIFTING:
            places = (place._replace(writing=False) for place in places)
        return any(place.may_match(pattern, self.workspace) for place in places)

    def _may_match(self, rule: Rule) -> bool:
        if (pattern := rule.pattern) is None:
            return True
        words = [w for part in self.command.parts for w in part[1:]] if self.command else []
        if rule.kind in (None, "command") and self.command and self.command.denied_by(pattern):
            return True
        named = [Place.of(w, self.workspace, False) for w in words] if rule.kind == "path" else []
        places = (*self.places, *named) if rule.kind in (None, "path") else ()
        hosts = self.hosts if rule.kind in (None, "host") else ()
        if rule.kind == "host":
            # Any word at all would pass for the name that `*` stands for.
            words = [word for word in words if pattern != "*" or "://" in word]
            hosts += tuple(filter(None, map(host_of, words)))
        # A host that cannot be read for certain may be any host.
        return self._reaches(places, pattern) or any(
            not host or host_matches(host, pattern) for host in hosts
        )


def _from_working_folder(
    reads: Sequence[str], writes: Sequence[str], workspace: Path
) -> list[Place]:
    """A plain function opens a relative path from wherever the process now is, as after %cd."""
    if (folder := Path.cwd().resolve()) == workspace:
        return []
    given = [(path, False) for path in reads] + [(path, True) for path in writes]
    places = (Place.of(path, folder, writing) for path, writing in given)
    return [p for p in places if workspace in folder.parents or os.path.lexists(p.named)]


def _grant_for(place: Place, grants: Iterable[Grant]) -> Grant | None:
    for grant in grants:
        enough = grant.access != "read" or not place.writing
        if grant.path and enough and place.real.is_relative_to(grant.path):
            return grant
    return None
