"""What may be sent of code that is still being typed.

The usual filters expect whole values in whole statements. Half a password has no closing quote,
and half a key has no known shape. Where the cursor may be in a secret, nothing is sent.
"""

import re
from dataclasses import dataclass

from seshat_jupyter.analysis.unfinished import (
    literal_at,
    literals,
    missing_brackets,
    with_strings_closed,
)
from seshat_jupyter.core.text import replace_surrogates
from seshat_jupyter.data.masking import mask_literals
from seshat_jupyter.policy.redaction import Redactor
from seshat_jupyter.policy.redaction.names import looks_random
from seshat_jupyter.runtime.suggestions.scene import Scene

MOST_CELL_CHARACTERS = 20_000

_BEFORE, _AFTER, _ABOVE, _KERNEL = 4_000, 1_000, 4_000, 3_000
_PROBED = 500
# It stands for whatever is typed next, and looks like a key or a password wherever one can be.
_PROBE = "Zq8x4Lm0Pw7Kd3Vb9Nc2Rt6Hy5Fg1Js4Ue7Wa0Xo8Mi3"
_CURSOR = "seshat_cursor_ "
_ENDS_HIDDEN = re.compile(r"\[REDACTED:[\w.-]+\]\Z")
_LONG_WORD = re.compile(r"[A-Za-z0-9]{16,}")
_MAGIC = re.compile(r"\s*[%!]")
# The name of a magic is for Tab to complete, and a prompt is not code.
_NOT_CODE = re.compile(r"\A\s*%%agent|(?:\A|\n)[ \t]*%(?:%?\w*|agent.*)\Z")


@dataclass(frozen=True)
class Excerpt:
    """All that a model is told. With `is_masked`, `...` stands for each literal."""

    kernel: str
    above: str
    before: str
    after: str
    is_masked: bool = False


def excerpt_of(
    before: str, after: str, above: list[str], scene: Scene, redactor: Redactor
) -> Excerpt | None:
    """`above` are the code cells before this one. None means that nothing may be sent."""
    if not before.strip() or len(before + after) > MOST_CELL_CHARACTERS or _NOT_CODE.search(before):
        return None
    sides: tuple[str, str] | None = (before, after)
    if scene.privacy == "schema":
        sides = _masked(before, after, scene.labels)
    if sides and scene.privacy != "off":
        sides = _redacted(*sides, redactor)
    if not sides:
        return None
    # Cut only now, as half a secret would not be recognised.
    parts = (
        scene.text(set(re.findall(r"\w+", before[-_BEFORE:] + after[:_AFTER])), _KERNEL),
        _cells_above(above, scene, redactor),
        sides[0][-_BEFORE:],
        sides[1][:_AFTER],
    )
    kernel, cells, before, after = map(replace_surrogates, parts)
    return Excerpt(kernel, cells, before, after, scene.privacy == "schema")


def _cells_above(sources: list[str], scene: Scene, redactor: Redactor) -> str:
    shown: dict[str, str] = {}
    for source in reversed(sources):
        if sum(map(len, shown.values())) > _ABOVE:
            break
        if source.strip() and len(source) <= MOST_CELL_CHARACTERS:
            shown[source] = scene.cells.get(source) or _whole_cell(source, scene, redactor)
    scene.cells = shown
    return "\n\n".join(reversed(shown.values()))[-_ABOVE:]


def _whole_cell(source: str, scene: Scene, redactor: Redactor) -> str:
    if scene.privacy == "off":
        return source
    if scene.privacy == "schema":
        source = mask_literals(source, scene.labels.__contains__)
    return _without_secrets("".join(with_strings_closed(source, "")), redactor)


def _masked(before: str, after: str, labels: set[str]) -> tuple[str, str] | None:
    """The cursor goes through masking as a name. It is lost if it was in something masked."""
    opened = closing = ""
    if found := literal_at(code := before + after, len(before)):
        opened, closing = before[found.start :], found.quote * found.is_closed
        begins_label = any((found.quote + label).startswith(opened) for label in labels)
        if not (found.quote and begins_label):
            return None
        before, after = code[: found.start], code[found.end :]
    plain, marked = (
        mask_literals(f"{code}\n{missing_brackets(code)}", labels.__contains__).rpartition("\n")[0]
        for code in (before + after, before + _CURSOR + after)
    )
    before, cursor, after = marked.partition(_CURSOR.strip())
    # That name can change how a line is read, as when it splits a number or precedes a magic.
    if not cursor or "".join((before + after).split()) != "".join(plain.split()):
        return None
    if before.endswith("..."):
        return None
    return before + opened, closing + after.removeprefix(" ")


def _redacted(before: str, after: str, redactor: Redactor) -> tuple[str, str] | None:
    if _may_be_in_a_secret(before, redactor):
        return None
    before, closed = with_strings_closed(before, after)
    # Only parts of this are sent. Each side alone just tells where the cursor has got to.
    whole = _without_secrets(before + closed, redactor)
    if whole.startswith(start := _without_secrets(before, redactor)):
        rest = whole[len(start) :]
    elif whole.endswith(rest := _without_secrets(closed, redactor)):
        start = whole[: len(whole) - len(rest)]
    else:
        return None
    if _ENDS_HIDDEN.search(start):
        return None
    is_at_end = not after.partition("\n")[0]
    return start, rest.lstrip("\"'") if is_at_end else rest


def _may_be_in_a_secret(before: str, redactor: Redactor) -> bool:
    found = literal_at(before, len(before))
    if not (found or _MAGIC.match(before) or _MAGIC.match(before.rpartition("\n")[2])):
        return False
    tail, quote = before[-_PROBED:], found.quote if found else ""
    endings = (f"{quote})", f"@host/{quote})")
    return redactor.ends_with_part_of_a_secret(tail) or any(
        _PROBE not in redactor.redact(tail + _PROBE + ending) for ending in endings
    )


def _without_secrets(code: str, redactor: Redactor) -> str:
    """A key is often pasted first and named afterwards, so any random word counts as one."""

    def hidden(word: re.Match[str]) -> str:
        is_token = not word[0].isalpha() and looks_random(word[0])
        return "[REDACTED:secret]" if is_token else word[0]

    def as_if_closed(line: str) -> str:
        closers = missing_brackets(line)
        return redactor.redact(line + closers).removesuffix(closers) if closers else line

    code = redactor.redact(code)
    if missing_brackets(code):  # Only its place in a whole call may show that it is a password.
        code = "\n".join(map(as_if_closed, code.split("\n")))
    for start, end, _, _ in reversed(list(literals(code))):
        code = code[:start] + _LONG_WORD.sub(hidden, code[start:end]) + code[end:]
    return code
