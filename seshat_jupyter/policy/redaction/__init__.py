"""Keeping secrets out of what is sent and logged."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any

from seshat_jupyter.policy.redaction.assignments import find_assignments
from seshat_jupyter.policy.redaction.calls import find_by_place
from seshat_jupyter.policy.redaction.learned import (
    find_alone,
    find_in_fields,
    find_learned,
    written_forms,
)
from seshat_jupyter.policy.redaction.many import ManySecrets
from seshat_jupyter.policy.redaction.names import (
    MAX_NAME,
    Secrecy,
    compiled,
    is_distinctive,
    is_secret_name,
    is_secret_value,
    secrecy,
)
from seshat_jupyter.policy.redaction.shapes import Span, find_shapes
from seshat_jupyter.policy.redaction.tables import find_table_cells
from seshat_jupyter.policy.redaction.variables import MAX_SECRET, Search

__all__ = ["Redactor", "has_placeholder", "is_secret_name"]

_PLACEHOLDER = rf"\[REDACTED:([A-Za-z0-9_.-]{{1,{MAX_NAME}}})\]"
_MAX_FROM_VARIABLES = 200
_MAX_PASSES = 5
_LEAST_PART = 4
_MAX_CLEAN = 1_000


def has_placeholder(text: str) -> bool:
    """Tell whether text holds the mark of a redacted secret, and so must not be run or saved."""
    return "[REDACTED:" in text and compiled(_PLACEHOLDER).search(text) is not None


class Redactor:
    """Replaces secrets with placeholders such as `[REDACTED:OPENAI_API_KEY]`.

    One thread may learn while others redact.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lasting: dict[str, str] = {}
        self._recent: dict[str, str] = {}
        self._many = ManySecrets()
        self._environment: dict[str, str] = {}
        # These two are replaced, never changed, so that readers need no lock.
        self._values: dict[str, list[str]] = {}
        self._forms: dict[str, str] = {}
        # The lines of a log repeat their keys and short values. Replaced after all learning.
        self._clean: set[str] = set()

    def learn(self, name: str, value: str | bytes) -> None:
        """Hide `value` from now on. A short or plain one is hidden only beside a secret name."""
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        self._remember([(name, text[:MAX_SECRET].strip())], self._lasting)

    def learn_environment(self, environ: Mapping[str, str]) -> None:
        if (current := dict(environ)) != self._environment:
            secrets = Search(current).secrets
            self._many.add(secrets)
            self._remember(secrets, self._lasting)
            self._environment = current

    def learn_variables(self, variables: Mapping[str, object]) -> None:
        """Learn the values of secret-looking names, also inside containers, objects and tables."""
        search = Search(variables)
        secrets = [secret for secret in search.secrets if not has_placeholder(secret[1])]
        self._many.add(secrets)
        for column in search.columns:
            secrets += self._many.add_column(column)
        self._remember(list(dict.fromkeys(secrets))[:_MAX_FROM_VARIABLES], self._recent)

    def _remember(self, secrets: Iterable[tuple[str, str]], store: dict[str, str]) -> None:
        with self._lock:
            for name, value in secrets:
                if value and not has_placeholder(value):
                    store[value] = store.pop(value, name)
            for value in list(self._recent)[:-_MAX_FROM_VARIABLES]:
                del self._recent[value]
            names = self._recent | self._lasting
            if names.keys() != self._values.keys():
                self._values = {
                    value: self._values.get(value) or written_forms(value) for value in names
                }
                self._forms = {
                    form: name
                    for value, name in names.items()
                    if is_distinctive(value)
                    for form in self._values[value]
                }
            self._clean = set()

    def redact(self, text: str) -> str:
        """Return text without its secrets. Redacting the result again changes nothing."""
        return self._redact(text, alone=True)

    def ends_with_part_of_a_secret(self, text: str) -> bool:
        """Tell whether a secret that is known may be half typed there."""
        for form in self._forms:
            start = text.find(form[:_LEAST_PART], -len(form))
            while start >= 0:
                if form.startswith(text[start:]):
                    return True
                start = text.find(form[:_LEAST_PART], start + 1)
        return False

    def _redact(self, text: str, alone: bool) -> str:
        # A placeholder can expose a secret that was glued to the one it replaced.
        for _ in range(_MAX_PASSES):
            found = self._many.within(text)
            spans = [
                *find_learned(text, {v: name for v, name in found.items() if is_distinctive(v)}),
                *find_alone(text, found if alone else {}),
                *find_in_fields(text, self._many.of_columns(found)),
                *find_learned(text, self._forms),
                *find_shapes(text),
                *find_assignments(text, self._values),
                *find_by_place(text),
                *find_table_cells(text),
            ]
            if not spans or (redacted := _replace(text, spans)) == text:
                break
            text = redacted
        return text

    def redact_data(self, value: Any) -> Any:
        """Return a copy of JSON-like data with its strings redacted, keys included."""
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, list | tuple):
            items = [self.redact_data(item) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if not isinstance(value, Mapping):
            return value
        result = {}
        for position, (key, item) in enumerate(value.items()):
            shown = self._string(key) if isinstance(key, str) else key
            result[f"{shown} {position}" if shown in result else shown] = self._field(key, item)
        return result

    def _string(self, text: str) -> str:
        if text in (clean := self._clean):
            return text
        # A field that equals a plain password, such as "user", is seldom that password.
        shown = self._redact(text, alone=False)
        if shown == text and len(text) <= MAX_NAME and len(clean) < _MAX_CLEAN:
            clean.add(text)
        return shown

    def _field(self, key: object, item: object) -> Any:
        redacted = self.redact_data(item)
        is_text = isinstance(redacted, str) and not has_placeholder(redacted)
        level = secrecy(key) if is_text and isinstance(key, str) else Secrecy.NONE
        if level > Secrecy.FAINT and is_secret_value(level, redacted):
            return _placeholder(str(key))
        return redacted


def _placeholder(name: str) -> str:
    safe = compiled(r"[^A-Za-z0-9_.-]").sub("_", name.lstrip("-")[:MAX_NAME])
    return f"[REDACTED:{safe or 'secret'}]"


def _replace(text: str, spans: list[Span]) -> str:
    """Replace overlapping spans as one, under the name of the earliest and longest."""
    present = [Span(*match.span(), match[1]) for match in compiled(_PLACEHOLDER).finditer(text)]
    parts, position = [], 0
    for start, end, name in sorted(present + spans, key=lambda span: (span.start, -span.end)):
        if start >= position:
            parts += [text[position:start], _placeholder(name)]
        position = max(position, end)
    return "".join(parts) + text[position:]
