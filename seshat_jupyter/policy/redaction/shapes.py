"""Secrets that their own form gives away: vendors' keys, private keys and URL passwords.

No pattern may fail after reading an unbounded run that it could start in again.
"""

from collections.abc import Iterator
from typing import NamedTuple

from seshat_jupyter.policy.redaction.names import Secrecy, compiled, is_secret_value, looks_random


class Span(NamedTuple):
    start: int
    end: int
    name: str


# A word starts here too after an escaped line break, a URL escape or a colour code.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\dm))"
_BREAK = r"(?:\s|\\{1,2}[nr]|<br ?/?>)"
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_BREAK}++(?:Proc-Type|DEK-Info|Version|Comment): [\w ,.-]{{1,80}}+)*+"
    rf"{_BREAK}*+[A-Za-z0-9+/=]{{8,}}+(?:{_BREAK}++[A-Za-z0-9+/=]{{16,}}+)*+"
    rf"(?:(?:{_BREAK}++[A-Za-z0-9+/=]++){{0,2}}{_BREAK}*+-----END [A-Z ]{{1,40}}-----)?"
)
# Text that must be present, the placeholder's name, and the pattern.
_KEYS = (
    ("sk-ant-", "ANTHROPIC_API_KEY", r"sk-ant-[\w-]{16,}"),
    ("sk-or-", "OPENROUTER_API_KEY", r"sk-or-v\d-\w{20,}"),
    ("sk-", "OPENAI_API_KEY", r"sk-(?:(?:proj|svcacct|admin)-[\w-]{16,}|[A-Za-z0-9]{20}[\w-]*)"),
    ("AKIA", "AWS_ACCESS_KEY_ID", r"AKIA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("ASIA", "AWS_ACCESS_KEY_ID", r"ASIA(?=[A-Z]{0,15}\d)[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("gh", "GITHUB_TOKEN", r"gh[pousr]_[A-Za-z0-9]{30,}"),
    ("github_pat_", "GITHUB_TOKEN", r"github_pat_\w{30,}"),
    ("glpat-", "GITLAB_TOKEN", r"glpat-[\w-]{20,}"),
    ("AIza", "GOOGLE_API_KEY", r"AIza[\w-]{30,}"),
    ("ya29.", "GOOGLE_TOKEN", r"ya29\.[\w.-]{20,}"),
    ("GOCSPX-", "GOOGLE_CLIENT_SECRET", r"GOCSPX-[\w-]{20,}"),
    ("xox", "SLACK_TOKEN", r"xox[abeprs]-[A-Za-z0-9-]{10,}"),
    ("xapp-", "SLACK_TOKEN", r"xapp-\d-[A-Za-z0-9-]{10,}"),
    ("hooks.slack", "SLACK_WEBHOOK", r"(?<=hooks\.slack\.com/services/)[\w/]{20,}"),
    ("hf_", "HF_TOKEN", r"hf_[A-Za-z0-9]{30,}"),
    ("k_", "STRIPE_KEY", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    ("whsec_", "STRIPE_KEY", r"whsec_[A-Za-z0-9]{24,}"),
    ("gsk_", "GROQ_API_KEY", r"gsk_[A-Za-z0-9]{40,}"),
    ("xai-", "XAI_API_KEY", r"xai-[A-Za-z0-9]{40,}"),
    ("dapi", "DATABRICKS_TOKEN", r"dapi[0-9a-f]{32}(?:-\d)?"),
    ("pypi-", "PYPI_TOKEN", r"pypi-AgE[\w-]{40,}"),
    ("npm_", "NPM_TOKEN", r"npm_[A-Za-z0-9]{36,}"),
    ("SG.", "SENDGRID_API_KEY", r"SG\.[\w-]{22}\.[\w-]{40,}"),
    ("ignature=", "signature", r"(?<=[?&;-][Ss]ignature=)[\w%+/=-]{20,}"),
    ("ignature=", "signature", r"(?<=SharedAccessSignature=)(?!sv=)[\w%+/=-]{20,}"),
    ("sig=", "signature", r"(?<=[?&;]sig=)[\w%+/=-]{20,}"),
)
_JWT = r"eyJ[\w-]{8,}+(\.[\w-]{8,}+(?:\.[\w-]++)*+)?"
_SCHEME = r"(?i)(authorization\W{1,16})?\b(bearer|basic|token) +([\w+/=.~-]{6,}+)"
# A password may hold an unescaped @, so it runs to the last one before the path.
_URL_USER = r"://[^\s:/?#<>\"'\[]{0,200}+:"
_URL_PASSWORD = _URL_USER + r"([^\s/<>\"']{1,2000})@(?=[\w\[{$/-])"
# Outside the web, where no path has an @, it may hold a slash too.
_URL_WITH_SLASH = _URL_USER + r"((?:(?!://|\?\w{1,40}=)[^\s<>\"']){1,300})@(?=[\w\[{$-])"
_URL_CUT_SHORT = _URL_USER + r"([^\s@<>\"'…]{1,200}?)(?:\.\.\.|['\"]?…)"
_URL_TOKEN = r"://([\w-]{20,200}+)@"


def find_shapes(text: str) -> Iterator[Span]:
    for hint, name, pattern in _KEYS:
        if hint in text:
            for match in compiled(f"(?a){_START}{pattern}").finditer(text):
                yield Span(*match.span(), name)
    if "PRIVATE KEY" in text:
        for match in compiled(_PRIVATE_KEY).finditer(text):
            yield Span(*match.span(), "PRIVATE_KEY")
    if "eyJ" in text:
        for match in compiled(f"(?a){_START}{_JWT}").finditer(text):
            if match[1]:
                yield Span(*match.span(), "JWT")
    yield from find_url_passwords(text)
    yield from _find_headers(text)


def find_url_passwords(text: str) -> Iterator[Span]:
    if "://" not in text:
        return
    patterns = [_URL_PASSWORD, _URL_WITH_SLASH] * ("@" in text)
    patterns += [_URL_CUT_SHORT] * ("..." in text or "…" in text)
    for pattern in patterns:
        for match in compiled(pattern).finditer(text):
            value = match[1]
            is_web = text.endswith(("http", "https"), 0, match.start())
            is_port = compiled(r"(\d+|\$?\{\w+\}|\$\w+)([?#,;/]|$)").match(value)
            if pattern is _URL_PASSWORD:
                is_address = bool(is_port and is_port[2])
            elif pattern is _URL_WITH_SLASH:
                is_address = "/" not in value or (is_web and bool(is_port or "@" in value))
                is_address |= bool(compiled(r"\{[^{}]*\}@|\d+[?#,;]").match(value))
            else:
                is_address = bool(is_port)
            if not is_address and is_secret_value(Secrecy.CERTAIN, value):
                yield Span(*match.span(1), "password")
    for match in compiled(_URL_TOKEN).finditer(text) if "@" in text else ():
        if looks_random(match[1]) and text.endswith(("http", "https"), 0, match.start()):
            yield Span(*match.span(1), "token")


def _find_headers(text: str) -> Iterator[Span]:
    lowered = text.lower()
    if "bearer " in lowered or "authorization" in lowered:
        for match in compiled(_SCHEME).finditer(text):
            header, scheme, value = match.groups()
            if header:
                is_secret = not compiled(r"[A-Z]?[a-z_.]{1,15}|[A-Z_]+").fullmatch(value)
            else:
                is_secret = scheme.lower() == "bearer" and looks_random(value)
            if is_secret:
                yield Span(*match.span(3), "authorization")
