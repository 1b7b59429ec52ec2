"""What may leave the kernel: secrets never, and under `schema` no cell values either."""

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.settings import PrivacyLevel, Settings
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.policy.redaction import Redactor
from seshat_jupyter.policy.redaction.settings import secrets_in
from seshat_jupyter.policy.redaction.unasked import holds_secrets, without_likely_secrets
from seshat_jupyter.runtime.execution.failures import Failure
from seshat_jupyter.runtime.execution.runner import CodeRunner

if TYPE_CHECKING:
    from seshat_jupyter.data.labels import KnownLabels
    from seshat_jupyter.data.sql.veil import Veil

WITHHELD = "The user sees the result. It is withheld from you, because it may hold their data."

_MAKES_NAMES = ("globals", "locals", "vars", "exec", "user_ns")
_STRING = re.compile(r"""'[^'\n]*'|"[^"\n]*\"""")


class Privacy:
    """One per session. Methods that read the namespace run on the thread that owns it."""

    def __init__(self, runner: CodeRunner) -> None:
        self.level: PrivacyLevel = "secrets"
        self.redactor = Redactor()
        self._runner = runner
        self._words: set[str] = set()
        self._sources_read = 0
        self._settings: Settings | None = None
        self._labels: KnownLabels | None = None

    @property
    def schema_only(self) -> bool:
        return self.level == "schema"

    def learn_secrets(self) -> None:
        self.redactor.learn_environment(os.environ)
        self.redactor.learn_variables(self._runner.namespace)

    def learn_settings(self, settings: Settings) -> None:
        if settings is not self._settings:
            self._settings = settings
            for name, secret in secrets_in(settings):
                self.redactor.learn(name, secret)

    def redact(self, text: str) -> str:
        return text if self.level == "off" else self.redactor.redact(text)

    def redact_data(self, value: Any) -> Any:
        return value if self.level == "off" else self.redactor.redact_data(value)

    def redact_change(self, line: str) -> str:
        """Nobody asked to see a changed string, so one that looks like a secret is not shown."""
        return line if self.level == "off" else without_likely_secrets(self.redact(line))

    def redact_result(self, result: ToolResult) -> ToolResult:
        text, changes = result.text, tuple(map(self.redact_change, result.changes))
        for line, shown in zip(result.changes, changes, strict=True):
            text = text.replace(line, shown)
        return replace(
            result,
            text=self.redact(text),
            without_values=result.without_values and self.redact(result.without_values),
            remark=result.remark and self.redact(result.remark),
            changes=changes,
            warnings=tuple(map(self.redact, result.warnings)),
        )

    def for_model(self, result: ToolResult) -> ToolResult:
        """Under `schema`, only what a tool has marked as free of values gets through."""
        if not self.schema_only:
            return result
        return ToolResult(result.without_values or WITHHELD, result.is_error, reason=result.reason)

    def shows_names(self, *names: str) -> bool:
        """Under `schema`, code such as `globals()[city] = rows` names variables after values."""
        if not self.schema_only:
            return True
        for source in self._runner.sources[self._sources_read :]:
            self._words.update(re.findall(r"\w+", _STRING.sub(" ", source)))
        self._sources_read = len(self._runner.sources)
        return self._words.issuperset(names) or self._words.isdisjoint(_MAKES_NAMES)

    def variables(self) -> dict[str, object]:
        """The variables that the model may be told of."""
        return {n: value for n, value in self._runner.variables().items() if self.shows_names(n)}

    def all_but_secrets(self) -> Disclosure:
        return EVERYTHING if self.level == "off" else Disclosure(is_secret=holds_secrets)

    def disclosure(self, variables: dict[str, object] | None = None) -> Disclosure:
        if not self.schema_only:
            return self.all_but_secrets()
        from seshat_jupyter.data.labels import KnownLabels

        runner = self._runner
        self._labels = self._labels or KnownLabels()
        variables = variables or runner.variables()
        return self._labels.disclosure(variables, runner.sources, runner.running_cell())

    def veil(self) -> "Veil":
        from seshat_jupyter.data.sql.veil import Veil

        return Veil(self._runner.sources if self.schema_only else None)

    def code(self, source: str) -> str:
        """The person's own code, whose literals may be their data."""
        if not self.schema_only:
            return source
        from seshat_jupyter.data.labels import shown_labels
        from seshat_jupyter.data.masking import mask_literals

        labels = shown_labels(self._runner.variables(), self.disclosure())
        return mask_literals(source, labels.__contains__)

    def failure(self, failure: Failure) -> str:
        return failure.without_values() if self.schema_only else str(failure)
