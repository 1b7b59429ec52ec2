"""What a suggestion knows of the kernel. It is read between cells, so a key touches no object."""

import contextlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.settings import PrivacyLevel
from seshat_jupyter.core.text import shorten
from seshat_jupyter.data.brief import take
from seshat_jupyter.data.connections import driver_of
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.namespace import summarize_namespace
from seshat_jupyter.runtime.state.models import choose_model
from seshat_jupyter.runtime.state.privacy import Privacy
from seshat_jupyter.runtime.state.session_state import SessionState

_MOST_VARIABLES = 300
_VARIABLE_TOKENS = 400
_TABLE_CHARACTERS = 600


@dataclass
class Scene:
    """All of it is redacted, and within its privacy level.

    Attributes:
        lines: A name that code would use, and what to say of it. The likeliest come first.
        labels: Under schema privacy, the strings that may stay in code.
        cells: The sources of other cells, and what may be sent of each.
    """

    privacy: PrivacyLevel
    lines: list[tuple[str, str]] = field(default_factory=list)
    labels: set[str] = field(default_factory=set)
    cells: dict[str, str] = field(default_factory=dict)

    def text(self, words: Collection[str], room: int) -> str:
        """What the cell names comes first."""
        ranked = sorted(self.lines, key=lambda line: line[0] not in words)
        return "\n".join(take((text for _, text in ranked), room, gap=1))


def look(session: SessionState, scene: Scene) -> Iterator[None]:
    """Fill in a scene, on the thread of the namespace. Between steps, a cell can go first."""
    privacy = session.privacy
    privacy.level = scene.privacy
    privacy.learn_settings(session.settings)
    privacy.learn_secrets()
    with contextlib.suppress(ConfigError):  # A saved key is in neither.
        privacy.redactor.learn("API_KEY", choose_model(session.settings).api_key or "")
    yield
    variables, disclosure = privacy.variables(), privacy.disclosure()
    recent = set(re.findall(r"\w+", " ".join(s[:2_000] for s in session.host.runner.sources[-6:])))

    def rank(name: str) -> tuple[bool, bool]:
        return name not in recent, kind_of(variables[name]) not in ("frame", "lazy")

    modules = {name: value for name, value in variables.items() if kind_of(value) == "module"}
    if modules:
        scene.lines.append(("", privacy.redact(summarize_namespace(modules, budget=500))))
    for name in sorted((n for n in variables if n not in modules), key=rank)[:_MOST_VARIABLES]:
        yield
        one = {name: variables[name]}
        text = summarize_namespace(one, budget=_VARIABLE_TOKENS, disclosure=disclosure)
        scene.lines.append((name, privacy.redact(text)))
        if privacy.schema_only:
            from seshat_jupyter.data.labels import shown_labels

            scene.labels |= shown_labels(one, disclosure)
    for name in (name for name, value in variables.items() if driver_of(value)):
        yield
        for line in islice(_tables(name, variables[name], privacy), _MOST_VARIABLES):
            scene.lines.append(line)
            yield


def _tables(variable: str, connection: object, privacy: Privacy) -> Iterator[tuple[str, str]]:
    from seshat_jupyter.data.sql.known import catalogue_of

    catalogue, veil = catalogue_of(variable, connection), privacy.veil()
    for table in veil.tables(catalogue):
        shown = (column for column in catalogue.columns[table] if veil.shows(table, column))
        columns = ", ".join(f"{column.name} {column.type}".strip() for column in shown)
        text = f"{variable} has the SQL table {table}" + (f" ({columns})" if columns else "")
        yield table.name, shorten(privacy.redact(text), _TABLE_CHARACTERS)
