"""Matches a rule's pattern against simple commands: narrowly to allow, widely to deny."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from seshat_jupyter.policy.shell.scanner import Scan, TooComplexError, Word, scan

Words = tuple[Word, ...]

_MAX_WORK = 300_000  # Characters read while looking through wrappers.
# Text that holds a control character is never understood, so no argument can forge these.
_GAP, _UNKNOWN = "\x01", "\x02"
_ASSIGNMENT = re.compile(r"\w+(\[.*\])?\+?=")
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su", "runuser", "script", "flock"}
_TAKES_SCRIPT = {"eval", "trap", "watch", "ssh", "parallel"}
# Each runs the command that follows its options and this many operands.
_WRAPPERS = {
    **dict.fromkeys(("if", "then", "elif", "else", "while", "until", "do", "!", "{", "coproc"), 0),
    **dict.fromkeys(("env", "sudo", "doas", "command", "builtin", "exec", "time", "nohup"), 0),
    **dict.fromkeys(("xargs", "nice", "ionice", "setsid", "stdbuf", "strace", "busybox"), 0),
    **dict.fromkeys(("timeout", "chroot", "flock", "taskset", "chrt", "function"), 1),
    **dict.fromkeys(("uv", "conda", "mamba", "micromamba", "poetry", "pixi", "pipenv"), 1),
}


def allowed(patterns: Sequence[str], found: Scan) -> bool:
    # `a | b` as a pattern must not allow `b` alone.
    simple = [read.commands[0] for read in map(_read, patterns) if len(read.commands) == 1]
    # A quoted star is only a star.
    globs = [tuple(_glob(w.text, stars="*" not in w.shape) for w in words) for words in simple]
    lines = [[_UNKNOWN if w.expands else w.text for w in words] for words in found.commands]
    return all(any(_matches(line, glob) for glob in globs) for line in lines)


def denied(pattern: str, found: Scan) -> bool:
    """Whether each command and each redirect in the pattern has a match."""
    wanted, run = _read(pattern), _everything_run(found)
    globs = [tuple(_glob(word.text) for word in words) for words in wanted.commands]
    redirected = (
        any(
            ("<" in operator) == ("<" in op) and fnmatchcase(word.text, _glob(target.text))
            for op, word in run.redirects
        )
        for operator, target in wanted.redirects
    )
    ran = (any(_could_run(glob, words) for words in run.commands) for glob in globs)
    return bool(globs or wanted.redirects) and all(redirected) and all(ran)


def _read(pattern: str) -> Scan:
    return scan(re.sub(r"(?<=.):\*$", " *", pattern.strip()))


def _glob(text: str, stars: bool = True) -> str:
    return re.sub(r"[\[?]" if stars else r"[\[?*]", r"[\g<0>]", text)


def _matches(texts: Sequence[str], pattern: tuple[str, ...]) -> bool:
    line = _GAP.join(texts)
    bare = pattern[-1] == "*" and fnmatchcase(line, _GAP.join(pattern[:-1]))
    return bare or fnmatchcase(line, _GAP.join(pattern))


def _could_run(pattern: tuple[str, ...], words: Words) -> bool:
    program, name = _program(pattern[0]), _program(words[0].shape)
    if "\0" in name and name.strip("\0") and _could_be(name, program):
        name = program
    if "*" not in program and name != program:
        return False
    wanted, rest = (program, *pattern[1:]), words[1:]
    # Options may come before the pattern's first argument, as in `git -C repo push`.
    for start in _after_options(rest):
        arguments = rest[start:]
        guessed = [
            want if word.expands and "*" not in want and _could_be(word.shape, want) else word.text
            for word, want in zip(arguments, wanted[1:], strict=False)
        ]
        written = [word.text for word in arguments]
        certain = [word.text for word in arguments if not word.expands]
        readings = (written, certain, guessed + written[len(guessed) :])
        if any(_matches([name, *reading], wanted) for reading in readings):
            return True
    return False


def _program(path: str) -> str:
    return path.rpartition("/")[2].lower()  # On macOS, RM finds rm.


def _could_be(shape: str, text: str) -> bool:
    return fnmatchcase(text, _glob(shape, stars=False).replace("\0", "*"))


def _after_options(words: Words) -> Iterator[int]:
    """Yield each place where the options could end, since any of them may take a value."""
    for index, word in enumerate(words):
        if index > 100:
            raise TooComplexError
        yield index
        is_value = index and re.fullmatch(r"-[A-Za-z-]*[A-Za-z]", words[index - 1].text)
        if not word.text.startswith("-") and not is_value:
            return
    yield len(words)


def _everything_run(found: Scan) -> Scan:
    """Add to a scan what its commands would run in turn."""
    commands, redirects, inputs = list(found.commands), list(found.redirects), list(found.inputs)
    seen, work = set(commands), 0
    for words in commands:
        if _program(words[0].text) in ("echo", "printf"):
            inputs.append(" ".join(word.text for word in words[1:]))
        for inner in _runs(words, inputs):
            nested = scan(inner) if isinstance(inner, str) else Scan([inner] if inner else [])
            work += len(inner) if isinstance(inner, str) else sum(len(w.text) + 1 for w in inner)
            if work > _MAX_WORK:
                raise TooComplexError
            inputs += nested.inputs
            redirects += nested.redirects
            commands += [command for command in nested.commands if command not in seen]
            seen.update(nested.commands)
    return Scan(commands, redirects)


def _runs(words: Words, inputs: list[str]) -> Iterator[Words | str]:
    """Yield the commands, as words, and the scripts, as text, that one command runs."""
    name, rest = _program(words[0].text), words[1:]
    texts = [word.text for word in rest]
    if _ASSIGNMENT.match(words[0].text) or not words[0].shape.strip("\0"):
        yield rest
    if name in _WRAPPERS and not (name == "command" and texts[:1] in (["-v"], ["-V"])):
        for start in _after_options(rest):
            operands = rest[start + _WRAPPERS[name] :]
            yield from (operands[index:] for index in _after_options(operands))
    if name in _TAKES_SCRIPT:
        yield from (" ".join(texts[start + (name == "ssh") :]) for start in _after_options(rest))
    if name in _SHELLS or name == "env":
        flags = [i for i, text in enumerate(texts) if re.fullmatch(r"-\w*[cS]\w*|--command", text)]
        yield from texts[flags[0] + 1 :] if flags else list(inputs) if name != "env" else []
    if name == "find":
        for index, text in enumerate(texts):
            if text in ("-exec", "-execdir", "-ok", "-okdir"):
                ends = (i for i in range(index, len(texts)) if texts[i] in (";", "+"))
                yield rest[index + 1 : next(ends, None)]
