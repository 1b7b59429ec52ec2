"""Secrets that stand beside their name, in code, settings files and connection strings."""

import re
from collections.abc import Container, Iterator

from seshat_jupyter.policy.redaction.names import (
    Secrecy,
    compiled,
    has_hint,
    is_secret,
    is_secret_name,
    is_secret_value,
    looks_random,
    secrecy,
)
from seshat_jupyter.policy.redaction.shapes import Span

_QUOTE = r"(?:\"\"\"|'''|\\?[\"']|&quot;|&#x27;|&#3[49];)"
_NAME = (
    r"(?a)(?:(?<![\w-])|(?<=\\n))(?!(?<=\\)n)(?P<name>[\w-]{2,80}+)"
    rf"(?:{_QUOTE}\]?)?+(?:: ?(?:str|bytes)(?= ?=))?"
    r"(?P<sign>[ \t]{0,40}+(?:=(?!=)|:=?)[ \t]{0,40}+| (?=[^\s-]))"
)
_OPENING = rf"(?:SecretStr\()?[rbuf]{{0,2}}({_QUOTE})"
# Up to a space, a quote, markup, or the next field of a query or connection string.
_BARE = (
    r"(?:(?!&(?:amp;)?[\w-]{1,40}=|&(?:quot|lt|gt|#x27|#3[49]);|;[\w ]{1,40}=|,\w{1,40}=)"
    r"(?:&amp;|[^\s\"'`<>\\]))++"
)
# The quote closed a string or an attribute, as in `input("Password: ")`, and opened nothing.
_NOT_A_VALUE = (
    r"^(?:[\s,)>]|/>|\+.*\+$|\.format\()"
    r"|</?[A-Za-z][\w-]{0,20}(?:[\s>]|/>)|[\"'](?: ?/?>| [\w-]{1,40}=[\"'])"
)
# ODBC puts a value in braces, and doubles a closing one inside. A display may cut it short.
_BRACED = r"\{((?:[^}\n…]|\}\}){1,300}+)(?:\}(?=[;\s\"']|$)|…)"
_TEMPLATE = r"\{.*|[a-z_.]+\d?|[A-Z_]+\d?|\d|[\w.]+[(\[].*[)\]]|\s*[\"'].*"
# Between the semicolons of a connection string, a value may hold spaces and brackets.
_FIELD = r"(?![{$%])[^;\"'\n\\<]{1,200}+(?=;(?:[\w ]{1,40}=|[\"']|$)|[\"'])"
_BEFORE_SETTING = r"(?:^|\n|\\n|[;?&\"'>]|[^\s,(] )$"
_LINE_END = r"[ \t]{0,40}(?:$|[\r\n#<]|\\n)"


def find_assignments(text: str, known: Container[str]) -> Iterator[Span]:
    """Find the values of secret names. One in `known` counts even where it looks like code."""
    if not has_hint(text):
        return
    position = 0
    while match := compiled(_NAME).search(text, position):
        position = match.end()
        if not (level := _level(match)):
            continue
        is_field = match["sign"] == "=" and text.endswith(";", 0, match.start())
        if opening := compiled(_OPENING).match(text, position):
            start, value = opening.end(), _quoted(opening)
            is_hidden = _is_secret(match, level, value)
        elif match["sign"] == "=" and (braced := compiled(_BRACED).match(text, position)):
            start, value = braced.start(1), braced[1]
            is_hidden = level is Secrecy.CERTAIN and not compiled(_TEMPLATE).fullmatch(value)
        elif is_field and (field := compiled(_FIELD).match(text, position)):
            start, value = position, field[0]
            is_hidden = _is_secret(match, level, value)
        elif bare := compiled(_BARE).match(text, position):
            start, value, position = position, bare[0].rstrip(",;"), bare.end()
            value = value if compiled(r"[(\[{]").search(value) else value.rstrip(",;)]}")
            is_hidden = _is_secret(match, level, value) and _is_setting(match, value)
        else:
            continue
        if is_hidden or (value in known and level > Secrecy.FAINT):
            yield Span(start, start + len(value), match["name"])


def _level(match: re.Match[str]) -> Secrecy:
    name, text, start = match["name"], match.string, match.start()
    if match["sign"] == " " and not (name[:2] == "--" or text.endswith("env ", 0, start)):
        return Secrecy.NONE
    # With a path, it is the working directory.
    if name == "PWD":
        is_field = text.endswith((";", "; "), 0, start)
        is_path = not is_field and compiled(r"[\"']?/").match(text, match.end())
        return Secrecy.NONE if is_path else Secrecy.CERTAIN
    # A record's `"key": "…"` is an id.
    return Secrecy.NONE if name.lower() == "key" and ":" in match["sign"] else secrecy(name)


def _is_secret(match: re.Match[str], level: Secrecy, value: str) -> bool:
    name = match["name"]
    return is_secret(name, value) if level is Secrecy.FAINT else is_secret_value(level, value)


def _quoted(opening: re.Match[str]) -> str:
    """Return the text up to the closing quote, or to the ellipsis of a display that cut it."""
    quote = re.escape(opening[1])
    body = compiled(rf"((?:(?!{quote})(?:\\.|[^\\\n])){{0,8000}}+)({quote})?")
    match = body.match(opening.string, opening.end())
    if match and not match[2]:
        match = compiled(r"([^\s<>]{1,200}?)(?:\.\.\.|…)").match(match[1])
    return match[1] if match and not compiled(_NOT_A_VALUE).search(match[1]) else ""


def _is_setting(match: re.Match[str], value: str) -> bool:
    """Tell an unquoted secret from code such as `password=args.password`, and from prose."""
    text, sign, end = match.string, match["sign"], match.end() + len(value)
    if compiled(r"[A-Za-z_][\w.]*+[(\[]|[(\[{]|\d{1,3}$|\d+[.,]\d+%?$").match(value):
        return False
    is_name = all(part.isidentifier() for part in value.split("."))
    if looks_random(value) and not (is_name and value.islower() and "_" in value):
        return True
    if is_name and ("." in value or (is_secret_name(value) and ("_" in value or sign == " = "))):
        return False
    ends_line = bool(compiled(_LINE_END).match(text, end))
    before = text[max(0, match.start() - 3) : match.start()]
    if sign.strip() == ":":
        is_path = value.startswith("/")
        return not is_path and (ends_line or not compiled(r"[A-Za-z_.-]+|\d+").fullmatch(value))
    if not is_name or sign == " ":
        return True
    if sign == "=" and compiled(_BEFORE_SETTING).search(before):
        return text[end : end + 1] not in (",", ")")
    return ends_line and bool(compiled(r"(?=.{6})[A-Za-z]+\d[A-Za-z\d]*").fullmatch(value))
