"""Secrets that their place gives away: in a login, a pair of arguments, a command or markup."""

from collections.abc import Iterator

from seshat_jupyter.policy.redaction.names import Secrecy, compiled, is_secret_value, secrecy
from seshat_jupyter.policy.redaction.shapes import Span

_TEXT = r"""b?(?P<quote>["'])(?P<value>(?:(?!(?P=quote))[^\n]){1,300}+)(?P=quote)"""
_USER = r"""(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|[\w.]{1,80}+)"""
_NAME = r"(?P<name>[\w.-]{2,80}+)"
# Text that must be present, the most that the place can tell, and the pattern.
_PLACES = (
    (
        ("auth", "cred", "login"),
        Secrecy.CERTAIN,
        r"""(?:(?:auth|creds?|credentials?|login)["']?\]? ?[=:] ?|auth|credentials|\.login)"""
        rf"\(\s*+{_USER},\s*+{_TEXT},?\s*+\)",
    ),
    # As in `option("password", "…")`. A list of two columns looks the same, but for the value.
    ((",",), Secrecy.LIKELY, rf"""[(,] ?["']{_NAME}["'],\s*+{_TEXT}\)"""),
    (("</",), Secrecy.CERTAIN, rf"<{_NAME}>(?P<value>[^<\n]{{1,2000}}+)</"),
    (("password '", "identified by"), Secrecy.LIKELY, rf"\b(?:password|identified by) {_TEXT}"),
    (("login ",), Secrecy.CERTAIN, r"\bmachine \S++\s++login \S++\s++password (?P<value>\S++)"),
    (("curl ",), Secrecy.CERTAIN, r""" (?:-u|--user) ["']?[^\s:]{1,200}+:(?P<value>[^\s"']++)"""),
    (("mysql",), Secrecy.LIKELY, r""" -p["']?(?P<value>[^\s"']++)"""),
    (("jdbc:oracle",), Secrecy.CERTAIN, r"jdbc:oracle:\w++:\w++/(?P<value>\S{1,200}?)@"),
)


def find_by_place(text: str) -> Iterator[Span]:
    lowered = text.lower()
    for hints, most, pattern in _PLACES:
        if any(map(lowered.__contains__, hints)):
            for match in compiled(f"(?i){pattern}").finditer(text):
                name = match.groupdict().get("name", "password")
                level = min(most, secrecy(name))
                if level > Secrecy.FAINT and is_secret_value(level, match["value"]):
                    yield Span(*match.span("value"), name)
