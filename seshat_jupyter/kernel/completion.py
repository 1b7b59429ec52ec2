"""Tab completion for flags, their values, and `@` mentions."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from IPython.core import completer

from seshat_jupyter.analysis.flags import FLAGS
from seshat_jupyter.core.errors import SeshatError

if TYPE_CHECKING:
    from seshat_jupyter.runtime.state.session_state import SessionState

# Before IPython 8.6 a matcher sees neither the whole cell nor a word's `@`.
_HAS_MATCHERS = hasattr(completer, "SimpleCompletion")
_MOST_TABLES = 50
_MAGIC = re.compile(r"\s*%%?(agent\w*)\s")


class Completer:
    matcher_api_version = 2
    matcher_identifier = "seshat_jupyter"
    matcher_priority = 100

    def __init__(self, shell: Any, session: Callable[[], "SessionState"]) -> None:
        self._shell = shell
        self._session = session
        self.__qualname__ = self.matcher_identifier

    def attach(self) -> None:
        if _HAS_MATCHERS:
            self._shell.Completer.custom_matchers.append(self)
        else:
            self._others = self._shell.Completer.completions
            self._shell.Completer.completions = self._completions

    def detach(self) -> None:
        if _HAS_MATCHERS:
            self._shell.Completer.custom_matchers.remove(self)
        else:
            self._shell.Completer.completions = self._others

    def __call__(self, context: Any) -> dict[str, Any]:
        word, texts = self._matches(context.full_text, context.text_until_cursor)
        if not texts:
            return {"completions": []}
        matches = [completer.SimpleCompletion(text) for text in texts]
        return {"completions": matches, "matched_fragment": word, "suppress": True}

    def _completions(self, cell: str, offset: int) -> Iterator[Any]:
        word, texts = self._matches(cell, cell[:offset].rpartition("\n")[2])
        for text in texts:
            yield completer.Completion(offset - len(word), offset, text)
        if not texts:
            yield from self._others(cell, offset)

    def _matches(self, cell: str, line: str) -> tuple[str, list[str]]:
        """Return the word that ends `line`, and what it could become."""
        magic = _MAGIC.match(line)
        if not magic and not cell.lstrip().startswith("%%agent"):
            return "", []
        *before, word = re.split(r"\s", line)
        options: Iterable[str] = ()
        if word.startswith("@"):
            options = (f"@{name}" for name in self._mentions(word[1:]))
        elif magic and word.startswith("-"):
            options = FLAGS.get(magic[1], ())
        elif magic:
            options = self._values(next(w for w in reversed(before) if w).lstrip("%"))
        tables = self._tables(word[1:]) if word.startswith("@") else []
        return word, [text for text in options if text.startswith(word)] + tables

    def _values(self, previous: str) -> Iterable[str]:
        with contextlib.suppress(SeshatError):
            if previous in ("agent_call", "--remove", "--restore"):
                return [tool.name for tool in self._session().tools.everything()]
            if previous == "--profile":
                from seshat_jupyter.core.profiles import PROFILES

                return [*PROFILES, *(own.name for own in self._session().settings.profiles)]
        return _fixed_values(previous)

    def _tables(self, start: str) -> list[str]:
        names = table_mentions(self._shell.user_ns, start)
        return [f"@{name}" if re.fullmatch(r"[\w.]+", name) else f'@"{name}"' for name in names]

    def _mentions(self, start: str) -> list[str]:
        from seshat_jupyter.data.namespace import user_variables

        names = sorted(user_variables(self._shell.user_ns, self._shell.user_ns_hidden))
        return [*names, *file_names(start)]


def table_mentions(variables: Mapping[str, object], start: str) -> list[str]:
    from seshat_jupyter.data.connections import connections_in

    if not connections_in(variables):
        return []
    from seshat_jupyter.data.sql.mentions import table_names

    return table_names(variables, start)[:_MOST_TABLES]


def file_names(start: str) -> Iterable[str]:
    """List the folder that a partly typed path is in."""
    folder = start[: start.rfind("/") + 1]
    try:
        entries = sorted(os.scandir(Path(folder or ".").expanduser()), key=lambda e: e.name)
    except (OSError, RuntimeError, ValueError):
        entries = []
    visible = (entry for entry in entries if not entry.name.startswith("."))
    return (f"{folder}{entry.name}{'/' * entry.is_dir()}" for entry in visible)


def _fixed_values(previous: str) -> Iterable[str]:
    if previous in ("agent_config", "--save"):
        from seshat_jupyter.core.settings import SETTINGS

        return SETTINGS
    if previous in ("--mode", "agent_mode"):
        from seshat_jupyter.core.settings import MODES

        return MODES
    if previous in ("--model", "agent_model"):
        from seshat_jupyter.providers.catalog import PRESETS

        return [
            f"{provider}:{name}" if provider != "local" or name else provider
            for provider, preset in PRESETS.items()
            for name in preset.models or [""]
        ]
    if previous == "agent_sessions":
        return ("list", "resume", "reset", "delete")
    return ()
