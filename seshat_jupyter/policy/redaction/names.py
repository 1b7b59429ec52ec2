"""Telling names and values that hold secrets from a data scientist's ordinary ones.

The less a name says, the more its value must look like a secret.
"""

import re
from enum import IntEnum
from functools import cache, lru_cache

# Every secret name contains one of these, which makes a quick first test.
HINTS = ("pass", "pw", "psw", "secret", "token", "key", "cred", "auth", "cookie")
MAX_NAME = 80

_QUALIFIERS = "prod|production|dev|test|staging|live|old|new|base|value|str|string|b64|v"
_SERVICES = (
    "openai|anthropic|claude|gemini|google|azure|aws|github|gh|gitlab|hf|huggingface|slack|stripe"
    "|groq|mistral|cohere|openrouter|wandb|kaggle|mapbox|databricks|snowflake"
)
_CERTAIN = (
    r"(pass_?(word|wd|phrase|code)|apikey)s?$"
    r"|(^|_)(secret|(secret|access|private)key|clientsecret|(auth|access|api)token)$"
    r"|(^|_)(pw|psw|pswd|passw|pword)$|pwd$"
    r"|(^|_)(db|database|pg|sql|mysql|redis|smtp|mail|email|ftp|ssh|proxy|admin|user)_?(pass|pw)$"
    r"|(^|_)(api|access|secret|private|account|signing|encryption|subscription|master)_keys?$"
    rf"|(^|_)(api|access|auth|bearer|refresh|session|bot|oauth|private|sas|{_SERVICES})_token$"
    rf"|(^|_)({_SERVICES})_key$"
)
_LIKELY = r"(^|_)(pass|secrets|credentials?|creds?|authorization|auth)$"
_POSSIBLE = r"token$|(^|_)cookie$"
_FAINT = r"(^|_)(keys?|tokens|cookies)$|^(app|auth|license)key$"
_ORDINARY = (
    r"(^|_)(pad|padding|eos|bos|eot|sos|unk|unknown|oov|sep|cls|mask|special|start|end|stop|next"
    r"|last|first|prev|split|image|page|per|max|min|input|output|num|n|total)_tokens?$"
    r"|(^|_)(sort|primary|foreign|join|merge|group|partition|row|column|col|index|id|cache|hash"
    r"|object|s_3|file|label|target|text|date|time|public|unique|lookup|dict|customer|order"
    r"|product|surrogate|natural|composite|record|item|idempotency)_keys?$"
    r"|(^|_)(first|second|last|forward|backward|boarding|season|day|bus|high|low|band)_pass$"
    r"|(^|_)(has|is|use|needs|n|num)_[a-z]+$|^old_?pwd$"
)
# What is said about a secret or kept beside one, as in `password_file` or `creds["host"]`.
_ABOUT = (
    r"(^|_)(count|len|length|size|ids?|file|filename|path|dir|folder|url|uri|endpoint|type|kind"
    r"|name|names|label|col|cols|column|columns|field|env|var|method|mode|scheme|provider|status"
    r"|at|on|date|time|timestamp|expiry|expires|expiration|age|strength|score|rate|policy|pattern"
    r"|regex|prompt|hint|sock|user|username|login|uid|email|host|hostname|server|port|database"
    r"|dbname|db|schema|region|account|project|warehouse|role|bucket|driver|domain|scopes?|version"
    r"|model|tenant|changed|updated|created|reset|required)$"
)
_STAND_IN = (
    r"(?is)[\W_x]*|<.*>|&lt;.*&gt;|\[[a-z_ ]*\]|\$?\{\{?[a-z_][^{}]*\}?\}|\$\(.*|%\(\w+\)s|%s"
    r"|\$[a-z_]+|(your|insert|enter|paste)[-_ ].*|[a-z_-]{0,12}(\.\.\.|…)"
    r"|none|null|nan|true|false|str|string|text|object|category|bytes|bool|(int|float|[iuf])\d*"
    r"|required|optional|missing|withheld|hidden|unset|secretstr|varchar(\(\d+\))?|oauth\d?"
)


class Secrecy(IntEnum):
    NONE = 0
    FAINT = 1  # `fred_key`: if the value looks random, and is not one of a column of ids.
    POSSIBLE = 2  # `token`: if the value looks random.
    LIKELY = 3  # `pass`: if the value looks random or like a password.
    CERTAIN = 4


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compile on first use, out of reach of the person's code filling `re`'s own cache."""
    return re.compile(pattern)


def has_hint(text: str) -> bool:
    return any(map(text.lower().__contains__, HINTS))


def _words(name: str) -> list[str]:
    words = [word.lower() for word in compiled(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+").findall(name)]
    while words and compiled(rf"\d+|{_QUALIFIERS}").fullmatch(words[-1]):
        words.pop()
    return words


@lru_cache(maxsize=32_768)
def secrecy(name: str) -> Secrecy:
    if len(name) > MAX_NAME or name == "PWD" or not has_hint(name):
        return Secrecy.NONE
    words = _words(name)
    if level := _by_ending(plain := "_".join(words)):
        if name.isupper() and plain.endswith("_token"):
            return Secrecy.CERTAIN
        return max(level, Secrecy.POSSIBLE) if name.isupper() and "_" in plain else level
    if compiled(_ORDINARY).search(plain) or (is_about(name) and words[-1] != "db"):
        return Secrecy.NONE
    # Any other last words may say whose secret it is, as in `password_reader` or `token_fred`.
    stem = max((_by_ending("_".join(words[:end])) for end in range(1, len(words))), default=0)
    if stem == Secrecy.CERTAIN:
        return Secrecy.LIKELY
    return Secrecy.FAINT if stem else Secrecy.NONE


def _by_ending(plain: str) -> Secrecy:
    if compiled(_ORDINARY).search(plain):
        return Secrecy.NONE
    endings = zip((_CERTAIN, _LIKELY, _POSSIBLE, _FAINT), sorted(Secrecy)[::-1], strict=False)
    return next((level for end, level in endings if compiled(end).search(plain)), Secrecy.NONE)


@lru_cache(maxsize=4_096)
def is_about(name: str) -> bool:
    """Tell whether a name is that of something public, even among secrets."""
    return bool(compiled(_ABOUT).search("_".join(_words(name))))


def is_secret_name(name: str) -> bool:
    """Tell whether a variable, key or environment name suggests that it holds a secret."""
    return secrecy(name) >= Secrecy.POSSIBLE


def looks_random(value: str) -> bool:
    """Tell a generated token from words, paths and numbers."""
    if len(value) < 16 or not compiled(r"[\w+/=.~:|-]+").fullmatch(value) or _is_path(value):
        return False
    changes = compiled(r"[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z]").findall(value[:200])
    return len(changes) >= (2 if compiled(r"\d").search(value) else 5)


def looks_like_password(value: str) -> bool:
    """Tell letters mixed with digits or signs from words, numbers, dates and addresses."""
    if len(value) < 6 or compiled(r"\s|://").search(value) or _is_path(value):
        return False
    if compiled(r"[\w.+-]+@[\w-]+\.[a-z.]+|\d{4}-\d\d-\d\dT[\d:.+Z-]+").fullmatch(value):
        return False
    is_mixed = compiled(r"[^\W\d]").search(value) and compiled(r"[\d!@#$%^&*?+=~]").search(value)
    return bool(is_mixed) or looks_random(value)


def looks_made_up(value: str) -> bool:
    """Tell a password with signs in it from the name of a host, an account or a model."""
    return bool(compiled(r"[!#$%^&*]").search(value)) and looks_like_password(value)


def is_distinctive(value: str) -> bool:
    """Tell whether a secret can be hidden everywhere without blanking ordinary text."""
    if len(value) >= 14:
        return True
    is_plain = compiled(r"[\d.,-]+|[^\W\d_][a-z_ .-]*|[A-Z_]+").fullmatch(value)
    return len(value) >= 6 and not is_plain


def is_secret_value(level: Secrecy, value: str) -> bool:
    """Tell whether the value that goes by a name of this level is a secret."""
    if level is Secrecy.FAINT:
        # Object stores and tables have keys too: file names, and ids with words or dates in them.
        is_id = compiled(r"\.\w{2,8}$|[a-z]{4}[/:]|\d{4}-\d\d-\d\d(?![\da-f])|^([a-z]+_){2}")
        return looks_random(value) and not is_id.search(value)
    if level < Secrecy.LIKELY:
        return level is Secrecy.POSSIBLE and looks_random(value)
    if compiled(_STAND_IN).fullmatch(value) or _is_path(value):
        return False
    # As in `api_key = "OPENAI_API_KEY"`, which says where the secret is.
    if compiled(r"[A-Z]+(_[A-Z]+)+").fullmatch(value) and is_secret_name(value):
        return False
    return level is Secrecy.CERTAIN or looks_like_password(value)


def is_secret(name: str, value: str) -> bool:
    """Tell whether a single value is a secret, going by its own name."""
    if name.lower() == "key" and compiled(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-\w+").fullmatch(value):
        return False
    return is_secret_value(secrecy(name), value)


def is_secret_cell(column: str, value: str) -> bool:
    """In a column, keys are for joining, and small numbers are measurements or counts."""
    is_number = compiled(r"-?\d{1,3}|-?\d*\.\d+(e[+-]\d+)?").fullmatch(value)
    return not is_number and is_secret_column(column) and is_secret(column, value)


def is_secret_column(name: str) -> bool:
    level = secrecy(name)
    return level > Secrecy.POSSIBLE or (level is Secrecy.POSSIBLE and "key" not in name.lower())


def _is_path(value: str) -> bool:
    path = r"(~|\.{1,2})/|[A-Z]:\\|/(home|Users|etc|run|var|tmp|opt|mnt)/|/[a-z]{3,}(/|$)"
    return bool(compiled(path).match(value)) or value.endswith((".json", ".pem", ".txt", ".csv"))
