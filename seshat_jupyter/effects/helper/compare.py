"""Turns the differences after a step into effects, each with what undoing it takes."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from seshat_jupyter.effects.helper.copies import NotSaved, Version
from seshat_jupyter.effects.helper.window import Window, is_database
from seshat_jupyter.effects.status import IS_DATABASE, FileEffect, Status, Verb

NOT_SAVED = "it was not saved first"

_SIDECARS = ("-wal", "-shm", "-journal", ".wal")


class Comparison:
    """`programs` says that the step started one. `notebook` is the one that hosts the kernel."""

    def __init__(
        self, window: Window, now: dict[str, Status | None], programs: bool, notebook: str
    ) -> None:
        self._window = window
        self._programs = programs
        self._notebook = notebook
        self._now = {p: found for p, found in now.items() if not self._is_autosave(p)}
        # Where each version that was there before can still be read.
        self._intact = {found.version: path for path, found in now.items() if found}
        self._given: dict[Version, Path] = {}

    def effects(self) -> list[FileEffect]:
        window, now = self._window, self._now
        logged = self._take_sidecars()
        renames = dict(self._renames())
        arrivals = set(renames.values())
        found = [self._database(path) for path in logged if path not in now]
        for path in sorted(now):
            old, new = window.before(path), now[path]
            if path in renames:
                found.append(FileEffect(path, "renamed", old, now[renames[path]], renames[path]))
            elif path in arrivals:
                found += [self._lose(path, "overwritten", old, new, gone=True)] if old else []
            elif old and new and old.is_folder == new.is_folder:
                found += self._changed(path, old, new)
            else:
                found += [self._lose(path, "deleted", old, None)] if old else []
                found += [self._created(path, new)] if new else []
        return [effect._replace(foreign=self._is_foreign(effect)) for effect in found]

    def _is_autosave(self, path: str) -> bool:
        window = self._window
        if not path.endswith(".ipynb") or path in window.announced:
            return False
        started_for_it = self._programs and (path != self._notebook or path in window.named)
        return path in window.foreign or not started_for_it

    def _is_foreign(self, effect: FileEffect) -> bool:
        window, path = self._window, effect.path
        if path in window.announced:
            return False
        if path in window.busy and path not in window.named and effect.before and effect.after:
            known = window.leases is not None and window.leases.works_on(effect.before.device)
            return known and path not in window.writers.open_here
        return path in window.foreign

    def _take_sidecars(self) -> set[str]:
        """Leave out the journals of databases. Return the databases whose log has grown."""
        grown = set()
        for path in [path for path in self._now if path.endswith(_SIDECARS)]:
            main = path.removesuffix(next(end for end in _SIDECARS if path.endswith(end)))
            if path in self._window.announced or not is_database(main):
                continue
            if (new := self._now.pop(path)) and new.size and path.endswith("wal"):
                old = self._window.before(path)
                grown.update([main] if old is None or old.version != new.version else [])
        return {main for main in grown if self._window.before(main)}

    def _renames(self) -> Iterator[tuple[str, str]]:
        """Only plain ones. A swap or a chain counts as overwriting, and is restored from copies."""
        window, now = self._window, self._now
        sealed = {found[1:3]: path for path, found in now.items() if found and found.is_folder}
        taken = set()
        for path, new in now.items():
            if new or (old := window.before(path)) is None or old.kind == "folder":
                continue
            target = sealed.get(old[1:3]) if old.is_folder else self._intact.get(old.version)
            if target is None or target in taken or (arrived := now.get(target)) is None:
                continue
            displaced = window.before(target)
            in_the_way = displaced and (displaced.is_folder or displaced.version == old.version)
            if (arrived.kind, arrived.mode) == (old.kind, old.mode) and not in_the_way:
                taken.add(target)
                yield path, target

    def _created(self, path: str, new: Status) -> FileEffect:
        live = new.kind == "file" and new.size and self._is_live_database(path)
        return FileEffect(path, "created", None, new, lost=IS_DATABASE if live else "")

    def _changed(self, path: str, old: Status, new: Status) -> list[FileEffect]:
        if old.is_folder or self._same_content(path, old, new):
            differs = old.mode != new.mode and old.kind == new.kind
            return [FileEffect(path, "permissions changed", old, new)] * differs
        in_place = old[:3] == new[:3]
        if in_place and old.version in self._given:
            return []  # Another name of a file that is restored in place.
        if in_place and self._is_live_database(path):
            self._lose(path, "overwritten", old, new)  # What was saved stays in the store.
            return [self._database(path)]
        effect = self._lose(path, "overwritten", old, new)
        grew = in_place and new.size > old.size > 0
        if grew and effect.saved and _starts_with(path, effect.saved):
            effect = effect._replace(verb="appended to")
        return [effect._replace(shared=in_place and (old.links > 1 or path in self._window.busy))]

    def _same_content(self, path: str, old: Status, new: Status) -> bool:
        window = self._window
        if old.version != new.version:
            # Only a lease that still holds shows that just the date was set.
            leased = window.leases is not None and window.leases.descriptor(path) is not None
            return leased and old[:4] == new[:4]
        # A writer may have put the old date back.
        slot = window.copies.slot(old) if old.kind == "file" else None
        return slot is None or _starts_with(path, str(slot))

    def _is_live_database(self, path: str) -> bool:
        window = self._window
        if path in window.announced or not is_database(path):
            return False
        in_use = path in window.busy or os.path.lexists(f"{path}-wal")
        return in_use or not self._programs or path in window.writers.open_here

    def _database(self, path: str) -> FileEffect:
        old = self._window.before(path)
        return FileEffect(path, "overwritten", old, self._now.get(path, old), lost=IS_DATABASE)

    def _lose(
        self, path: str, verb: Verb, old: Status, new: Status | None, gone: bool = False
    ) -> FileEffect:
        """Find the content that was at `path`. With `gone`, a rename has taken its place."""
        effect = FileEffect(path, verb, old, new, target=path * gone)
        if old.kind == "folder":
            return effect
        try:
            return effect._replace(saved=str(self._content(path, old)))
        except NotSaved as why:
            return effect._replace(lost=str(why))

    def _content(self, path: str, old: Status) -> Path:
        window, copies = self._window, self._window.copies
        if old.kind == "sealed":
            raise NotSaved("it is not looked into")
        if old.kind == "link":
            return copies.link(path, old)
        held = window.leases.descriptor(path) if window.leases is not None else None
        source, version = self._intact.get(old.version) if held is None else held, old
        if twin := self._given.get(old.version):  # Another name of the same file.
            source, version = str(twin), Status.of(twin.stat()) or old
        if source is None and not copies.slot(old):
            raise NotSaved(window.failures.get(old.version, NOT_SAVED))
        slot = copies.save(path, version, path if source is None else source)
        self._given[old.version] = slot = copies.hand_over(path, version, slot)
        return slot


def _starts_with(path: str, start: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as whole, open(start, "rb") as part:
        while piece := part.read(2**20):
            if whole.read(len(piece)) != piece:
                return False
        return True
    return False
