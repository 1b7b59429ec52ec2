"""The user's message for a turn: the state of the kernel, what `@` attached, and the prompt."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.messages import QUESTION_LABEL, Block, Image, Message, Text
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.core.text import CHARS_PER_TOKEN, clip, replace_surrogates
from seshat_jupyter.data.connections import connections_in
from seshat_jupyter.runtime.execution.assets import is_file_asset, read_image
from seshat_jupyter.runtime.execution.runner import RanCell
from seshat_jupyter.runtime.prompt.mentions import mentioned_file, mentioned_names
from seshat_jupyter.runtime.state.host import Host
from seshat_jupyter.runtime.state.privacy import Privacy
from seshat_jupyter.system.decoding import encoding_of

MAX_ATTACHMENTS = 8
SCHEMA_ONLY = (
    "Privacy is on: you get names, types and counts, but no values and no output. The user sees "
    "all output, so write code that shows them the answer, and do not guess what it was."
)

_CATALOGUE_SECONDS = 10

_Attachment = tuple[str, tuple[Image, ...]]


def brief(prompt: str, host: Host, model: ModelInfo, privacy: Privacy, extra: str = "") -> Message:
    """Build the message. This reads the namespace, so it runs on the thread that owns it."""
    briefing = _Briefing(prompt, host, model.small, privacy)
    blocks: list[Block] = []
    if model.small:
        briefing.prepare_copies(model)
    variables = briefing.variables()
    if state := "\n\n".join(filter(None, [variables, briefing.cells(), extra])):
        text = state if model.small else f"<kernel_state>\n{state}\n</kernel_state>"
        examples = briefing.examples() if model.small and model.label.startswith("local:") else ""
        blocks.append(Text(text, lists_variables=bool(variables), examples=examples))
    if privacy.schema_only:
        blocks.append(Text(SCHEMA_ONLY))
    blocks += briefing.attachments()
    blocks.append(Text(QUESTION_LABEL + prompt if model.small and blocks else prompt))
    return Message(
        "user",
        tuple(
            replace(b, text=replace_surrogates(privacy.redact(b.text)))
            if isinstance(b, Text)
            else b
            for b in blocks
            if model.sees_images or not isinstance(b, Image)
        ),
    )


class _Briefing:
    def __init__(self, prompt: str, host: Host, small: bool, privacy: Privacy) -> None:
        self._prompt = prompt
        self._workspace = host.workspace
        self._small = small
        self._privacy = privacy
        self._variables = privacy.variables()
        self._cells = host.runner.recent_cells()
        self._disclosure = privacy.disclosure()
        self._attachment_tokens = 400 if small else 1_500
        self._views: dict[str, object] = {}
        self._units: list[str] = []

    def prepare_copies(self, model: ModelInfo) -> None:
        """For a question, the embedded model is told of the tables as its code will find them."""
        from seshat_jupyter.runtime.small_models.questions import is_question
        from seshat_jupyter.runtime.small_models.working_copies import WorkingCopies

        if is_question(self._prompt, model):
            copies = WorkingCopies(self._variables, self._prompt, self._disclosure)
            self._views, self._units = copies.views, copies.units

    def variables(self) -> str:
        from seshat_jupyter.data.kinds import kind_of
        from seshat_jupyter.data.namespace import summarize_namespace

        variables = self._variables | self._views
        if self._small:
            # It mistakes the list of imports for a variable.
            variables = {name: v for name, v in variables.items() if kind_of(v) != "module"}
        if not variables:
            return ""
        recent = [self._prompt, *(cell.source[:2_000] for cell in reversed(self._cells))]
        words = dict.fromkeys(re.findall(r"\w+", " ".join(recent)))
        return "Variables:\n" + summarize_namespace(
            variables,
            budget=350 if self._small else 1_200,
            prefer=[word for word in words if word in variables],
            disclosure=self._disclosure,
        )

    def examples(self) -> str:
        from seshat_jupyter.runtime.small_models.text_columns import examples

        variables = self._variables | self._views
        shown = examples(variables, self._prompt, self._disclosure, advise=not self._views)
        return self._privacy.redact("\n".join(filter(None, [shown, *self._units])))

    def cells(self) -> str:
        # A small model copies any code that it is shown, so it only sees a cell that just failed.
        shown = [cell for cell in self._cells[-1:] if cell.failure] if self._small else self._cells
        return "\n".join(["Latest cells, oldest first:", *map(self._cell, shown)]) if shown else ""

    def _cell(self, cell: RanCell) -> str:
        # Redacted before it is cut, as half a secret would not be recognised.
        source = self._privacy.redact(self._privacy.code(cell.source[:100_000]))
        text = f"In [{cell.number or ' '}]: {clip(source.strip(), 600)}"
        if not cell.failure:
            return text
        failure = self._privacy.redact(self._privacy.failure(cell.failure))
        return f"{text}\nIt failed:\n{clip(failure, 600)}"

    def attachments(self) -> Iterator[Block]:
        attached = 0
        for name in mentioned_names(self._prompt):
            if found := self._variable(name) or self._file(name):
                text, images = found
                attached += 1
                if attached > MAX_ATTACHMENTS:
                    text, images = f"Not attached: a prompt takes {MAX_ATTACHMENTS} at most.", ()
                yield Text(f'<attachment name="{name}">\n{text}\n</attachment>')
                yield from images

    def _variable(self, name: str) -> _Attachment | None:
        from seshat_jupyter.data.lookup import resolve
        from seshat_jupyter.data.profile import profile

        if name.partition(".")[0] in connections_in(self._variables):
            from seshat_jupyter.data.sql.mentions import describe

            text = describe(self._variables, name, _CATALOGUE_SECONDS, self._privacy.veil())
            return clip(text, self._attachment_tokens * CHARS_PER_TOKEN), ()
        try:
            value = resolve(self._variables, name)
        except ToolError:
            return None
        found = profile(name, value, budget=self._attachment_tokens, disclosure=self._disclosure)
        return found.text, found.images

    def _file(self, name: str) -> _Attachment | None:
        if (path := mentioned_file(name, self._workspace)) is None:
            return None
        try:
            heading = f"The file {path}, {path.stat().st_size:,} bytes."
            if self._privacy.schema_only:
                return f"{heading} Its content is withheld.", ()
            text, images = _start_of(path, self._attachment_tokens * CHARS_PER_TOKEN)
        except OSError as error:
            return f"The file {path} cannot be read: {error.strerror}.", ()
        return f"{heading} {text}", images


def _start_of(path: Path, limit: int) -> _Attachment:
    size = path.stat().st_size
    if is_file_asset(path.name):
        image = read_image(path)
        return ("", (image,)) if image else ("It is not a usable image.", ())
    with path.open("rb") as file:
        if (encoding := encoding_of(file, limit)) is None:
            return "It is binary: open it with code.", ()
        file.seek(0)
        start = file.read(limit)
    text = encoding.decode(start).replace("\0", "")
    return f"{'It starts:' if size > len(start) else 'Content:'}\n{text}", ()
