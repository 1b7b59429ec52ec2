"""A parsed command, and what a rule may conclude from it."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from seshat_jupyter.policy.shell.grammar import objection
from seshat_jupyter.policy.shell.patterns import allowed, denied
from seshat_jupyter.policy.shell.scanner import MAX_DEPTH, Scan, TooComplexError, Word, scan

MAX_LENGTH = 10_000

# Keywords, and builtins that set variables, evaluate text or change what later words mean.
_CHANGES_THE_SHELL = re.compile(
    r"[.!{}]|\[\[?|\]\]|\w+\+?=.*|alias|bind|builtin|case|command|compgen|complete|coproc|declare"
    r"|do|done|elif|else|enable|esac|eval|exec|export|fc|fi|for|function|getopts|hash|history|if"
    r"|in|jobs|let|local|mapfile|read|readarray|readonly|select|set|shopt|source|then|time|trap"
    r"|typeset|unset|until|wait|while",
    re.DOTALL,
)


@dataclass(frozen=True)
class Command:
    """What a bash command runs, reads and writes. Trust the lists only if it is `understood`."""

    parts: tuple[tuple[str, ...], ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    understood: bool = False
    reason: str = ""  # What was not understood, such as "variable assignment".
    _scan: Scan | None = field(default=None, repr=False, compare=False)

    def allowed_by(self, patterns: Sequence[str]) -> bool:
        """Whether it is understood and each part matches a pattern. Redirects are not judged."""
        return self.understood and self._scan is not None and allowed(patterns, self._scan)

    def denied_by(self, pattern: str) -> bool:
        """Whether anything that it may run matches. True if it is too big to rule that out."""
        try:
            return self._scan is None or denied(pattern, self._scan)
        except TooComplexError:
            return True


def parse_command(text: str) -> Command:
    """Read a command for bash. Whatever cannot be read with certainty is not `understood`."""
    if len(text) > MAX_LENGTH:
        return Command(reason=f"more than {MAX_LENGTH:,} characters")
    try:
        found = scan(text.replace("\0", ""))
    except TooComplexError:
        return Command(reason=f"more than {MAX_DEPTH} levels of nesting")
    files = [(op, word) for op, word in found.redirects if _names_a_file(op, word)]
    reason = next(_doubts(text, found, [word for _, word in files]), "")
    return Command(
        parts=tuple(tuple(word.text for word in words) for words in found.commands),
        reads=tuple(word.text for op, word in files if "<" in op),
        writes=tuple(word.text for op, word in files if ">" in op),
        understood=not reason,
        reason=reason,
        _scan=found,
    )


def _names_a_file(operator: str, target: Word) -> bool:
    duplicates = operator.endswith("&") and re.fullmatch(r"[0-9]+", target.text)
    return not (duplicates or operator == "<<<" or target.text == "/dev/null")


def _doubts(text: str, found: Scan, files: list[Word]) -> Iterator[str]:
    if re.search(r"[\0-\x08\x0b-\x1f\x7f\ud800-\udfff]|\\\n", text):
        yield "a control character or a line continuation"
    yield from found.doubts
    if objected := objection(text, found):
        yield objected
    if not found.commands:
        yield "no command"
    for name, *arguments in found.commands:
        if name.expands:
            yield "a command name that comes from an expansion"
        if _CHANGES_THE_SHELL.fullmatch(name.text) or _names_a_variable(name.text, arguments):
            yield f"{name.text}, which can change the shell or run other text"
    moves = [words[0].span for words in found.commands if words[0].text in ("cd", "pushd", "popd")]
    for file in files:
        # Bash expands the target of >& twice, so even a quoted $ or * can be live.
        twice = (">&", file) in found.redirects and not re.fullmatch(r"[\w./]+", file.text)
        if file.expands or twice or not file.text:
            yield "a redirect to a name that comes from an expansion"
        if re.match(r"/+(dev|proc)/", posixpath.normpath(file.text)):
            yield "a redirect to a device, a process or the network"
        if moves and moves[0] < file.span and not file.text.startswith("/"):
            yield "a relative redirect after cd"


def _names_a_variable(name: str, arguments: list[Word]) -> bool:
    """Spot `printf -v`, `printf %n` and `test -v`: bash runs code in a variable's subscript."""
    if name == "printf":
        return any(w.expands or re.search(r"^-|%[^a-gi-km-su-y%]*n", w.text) for w in arguments[:1])
    return name == "test" and any(word.expands or word.text == "-v" for word in arguments)
