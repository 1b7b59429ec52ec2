"""Reads a magic's flags and leaves the rest of its line alone."""

import keyword
import re
from collections.abc import Mapping

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.core.values import split_outside

# Each magic's flags, with the name of the value where a flag takes one.
FLAGS: dict[str, dict[str, str | None]] = {
    "agent": {
        "--model": "MODEL",
        "--mode": "MODE",
        "--profile": "PROFILE",
        "--to": "NAME",
        "--plan": None,
        "--fresh": None,
        "--no-keep": None,
    },
    "agent_fix": {"--model": "MODEL", "--mode": "MODE"},
    "agent_undo": {"--force": None},
    "agent_redo": {"--force": None},
    "agent_share": {},
    "agent_files": {"--restore": "ID"},
    "agent_sessions": {"--all": None},
    "agent_export": {"--notebook": "PATH", "--force": None},
    "agent_model": {"--base-url": "URL", "--key": None, "--save": None},
    "agent_mode": {"--revoke": "ID"},
    "agent_tools": {"--remove": "TOOLS", "--restore": "TOOLS"},
    "agent_call": {"--to": "NAME"},
    "agent_config": {"--save": None, "--remove": None, "--trust": None},
    "agent_verify": {"--timeout": "SECONDS", "--kernel": "NAME"},
    "agent_mcp": {"--save": None, "--trusted": None},
    "agent_channels": {"--channel": "NAME"},
    "agent_memory": {"--all": None},
    "agent_doctor": {"--ping": None},
}

_WORD = re.compile(r"""\s*((?:"[^"]*"|'[^']*'|\S)+)\s*""")
_FLAG = re.compile(r"\s*(--[A-Za-z]|--(\s|$)|-[A-Za-z](\s|$))")


def leading_flags(magic: str, line: str) -> tuple[dict[str, str], str]:
    """Split a line into its leading flags and the literal text after them, or after `--`."""
    known: Mapping[str, str | None] = FLAGS.get(magic, {})
    found: dict[str, str] = {}
    while _FLAG.match(line):
        word, line = _next_word(line)
        if word == "--":
            break
        flag, equals, value = word.partition("=")
        if flag not in known:
            raise ConfigError(unknown_name("flag", flag, known))
        if known[flag] is None and equals:
            raise ConfigError(f"{flag} takes no value.")
        if known[flag] and not equals and not _FLAG.match(line):
            value, line = _next_word(line)
        if known[flag] and not value:
            raise ConfigError(f"{flag} needs a value: {flag} {known[flag]}")
        found = _merged(found, {flag.removeprefix("--").replace("-", "_"): _unquote(value)})
    return found, line.strip()


def flags_and_words(magic: str, line: str, most: int) -> tuple[dict[str, str], list[str]]:
    """Read a line of flags, in any position, and at most `most` other words."""
    flags: dict[str, str] = {}
    words = []
    while line.strip():
        found, line = leading_flags(magic, line)
        flags = _merged(flags, found)
        word, line = _next_word(line)
        words += [_unquote(word)] if word else []
    if len(words) > most:
        # The extra word is not repeated: it may be a key.
        raise ConfigError(f"Too many arguments for %{magic}. See %{magic}? for its use.")
    return flags, words


def without_comment(line: str) -> str:
    return split_outside(line, r"(?:^|\s)#")[0].strip()


def flags_anywhere(magic: str, line: str) -> tuple[dict[str, str], str]:
    """Take flags that have no value from anywhere outside quotation marks and brackets."""
    first, *others = split_outside(f" {line}", r"\s(?=--[A-Za-z])")
    flags: dict[str, str] = {}
    rest = [first]
    for part in others:
        found, after = leading_flags(magic, part)
        flags = _merged(flags, found)
        rest.append(after)
    return flags, " ".join(filter(None, map(str.strip, rest)))


def variable_name(flags: Mapping[str, str]) -> str | None:
    name = flags.get("to")
    if name and (not name.isidentifier() or keyword.iskeyword(name)):
        raise ConfigError(f"--to needs a variable name, and {name!r} is not one.")
    return name


def _merged(flags: dict[str, str], more: dict[str, str]) -> dict[str, str]:
    for name in flags.keys() & more.keys():
        raise ConfigError(f"--{name.replace('_', '-')} is given twice.")
    return flags | more


def _next_word(line: str) -> tuple[str, str]:
    match = _WORD.match(line)
    return (match[1], line[match.end() :]) if match else ("", "")


def _unquote(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"" else word
