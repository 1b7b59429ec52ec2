"""The kept-code format: a marker, the code, and the answer, below a `%%agent` prompt."""

import hashlib
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.store import undone as undone_marks
from seshat_jupyter.store.repeatable import PRINTED_CHARACTERS

VERSION = 2

_MARKER = re.compile(r"^# --- seshat: kept code v(\d+)\b(.*)$", re.MULTILINE)
_HASHES = re.compile(
    r" \((?P<prompt>[0-9a-f]{6}) (?P<output>[0-9a-f]{6})"
    r"(?: out:(?P<results>[^\s:]+):(?P<after>\w{6}))?"
    r"(?: in:(?P<inputs>[^\s:]+):(?P<before>\w{6}):(?P<again>\w{6}))?"
    r"(?: unchecked:(?P<unchecked>[^\s:]+))?\) ---\s*"
)


def _hash(text: str, length: int = 6) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def _prompt_hash(prompt: str) -> str:
    return _hash(" ".join(prompt.split()))


def as_comment(text: str, lead: str) -> str:
    """Make text a comment. Every kind of line break gets the lead, so none can start code."""
    return "\n".join(f"{lead} {line}".rstrip() for line in text.replace("\0", "").splitlines())


class Basis(NamedTuple):
    """What an answer rested on, beside its code's output. Version 1 has none.

    Attributes:
        results: Variables, and files that start with `./`. `after` is their digest after the code.
        inputs: Variables that the code read and changed. `before` has their digest on each side.
        unchecked: What cannot be compared.
    """

    results: tuple[str, ...] = ()
    after: str = ""
    inputs: tuple[str, ...] = ()
    before: tuple[str, str] = ("", "")
    unchecked: tuple[str, ...] = ()

    def __str__(self) -> str:
        def names(some: tuple[str, ...]) -> str:
            return ",".join(quote(name, errors="replace") for name in some)

        text = f" out:{names(self.results)}:{self.after}" * bool(self.results)
        text += f" in:{names(self.inputs)}:{':'.join(self.before)}" * bool(self.inputs)
        return text + f" unchecked:{names(self.unchecked)}" * bool(self.unchecked)


def _basis(found: re.Match[str]) -> Basis:
    def names(group: str) -> tuple[str, ...]:
        return tuple(map(unquote, found[group].split(","))) if found[group] else ()

    before = (found["before"] or "", found["again"] or "")
    return Basis(
        names("results"), found["after"] or "", names("inputs"), before, names("unchecked")
    )


class Block(NamedTuple):
    prompt_hash: str
    output_hash: str
    code: str
    answer: str
    basis: Basis = Basis()

    @classmethod
    def of(
        cls, prompt: str, code: str, printed: str, answer: str, basis: Basis | None = None
    ) -> "Block":
        answer = answer.replace("\0", "")  # A cell cannot hold one, and `key` must survive it.
        return cls(
            _prompt_hash(prompt),
            _hash(printed[:PRINTED_CHARACTERS]),
            code,
            answer,
            basis or Basis(),
        )

    @property
    def key(self) -> str:
        """Tells blocks apart. It survives an edit of the code."""
        return self.prompt_hash + self.output_hash + _hash(" ".join(self.answer.split()))

    def answers(self, prompt: str) -> bool:
        return self.prompt_hash == _prompt_hash(prompt)

    def put_out(self, printed: str) -> bool:
        return self.output_hash == _hash(printed[:PRINTED_CHARACTERS])

    def __str__(self) -> str:
        hashes = f"{self.prompt_hash} {self.output_hash}{self.basis}"
        marker = f"# --- seshat: kept code v{VERSION if str(self.basis) else 1} ({hashes}) ---"
        # An empty line keeps a comment of the code's own from reading as part of the answer.
        code = self.code + "\n" * self.code.rpartition("\n")[2].startswith("#>")
        return "\n".join(filter(None, [marker, code, as_comment(self.answer, "#>") or "#>"]))


def split_cell(body: str) -> tuple[str, Block | None]:
    """Split the body of a `%%agent` cell into its prompt and its block."""
    body = body.replace("\r\n", "\n")
    if not (marker := _MARKER.search(body)):
        return body.strip(), None
    if marker[1] not in ("1", str(VERSION)):
        raise ConfigError("This kept code is from a newer seshat-jupyter. Please upgrade.")
    if not (hashes := _HASHES.fullmatch(marker[2])):
        raise ConfigError(
            "The kept-code marker in this cell is damaged. Restore that line, or delete it and "
            "everything below it to ask again."
        )
    lines = body[marker.end() :].strip("\n").rstrip().split("\n")
    # The person may have added code below the answer.
    end = max((n + 1 for n, line in enumerate(lines) if line.startswith("#>")), default=0)
    start = end
    while start and lines[start - 1].startswith("#>"):
        start -= 1
    answer = "\n".join(line[2:].removeprefix(" ") for line in lines[start:end])
    code = "\n".join(lines[:start] + lines[end:]).strip("\n")
    return body[: marker.start()].strip(), Block(
        hashes["prompt"], hashes["output"], code, answer, _basis(hashes)
    )


def is_undone(block: Block, cell_id: str | None) -> bool:
    """Tell whether the person undid the turn that wrote this block, in any kernel."""
    return undone_marks.is_marked(block.key, cell_id)


def mark_undone(block: Block, cell_id: str | None, undone: bool) -> None:
    undone_marks.mark(block.key, cell_id, undone)
