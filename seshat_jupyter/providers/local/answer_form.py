"""Reads from a prompt how the answer is to be written. A very small model forgets, or cannot."""

import json
import re
from dataclasses import dataclass
from typing import Self

from seshat_jupyter.core.messages import QUESTION_LABEL

# From the sentence that asks for a form of answer, to the end of the prompt.
_REQUEST = re.compile(
    rf"(?is)(?:^|(?<=\n)|(?<=[.?!] ))(?:{QUESTION_LABEL})?"
    r"((?:(?:answer|reply|respond|give)\b[^.?!\n]{0,80}?\b(?:form|format|as|like|like this)"
    r"|format)\s*:\s*(.+))"
)
_BLANK = re.compile(r"(\[[a-zA-Z_][\w ]*\]|<[a-zA-Z_][\w ]*>|\{[a-zA-Z_][\w ]*\})")
_NUMERIC = ("number", "int", "integer", "float")
_COUNTS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_PLACES = re.compile(rf"(?i)\b(\d|{'|'.join(_COUNTS)}) decimal")
_FRACTION = re.compile(r"(?<![\w.:])\d{1,15}\.(\d+)(?![\w:]|\.\d)")
_LONGEST_PROMPT = 4_000
_LONGEST_TEMPLATE = 400


@dataclass(frozen=True, slots=True)
class AnswerForm:
    """`request` is the person's own sentence, and `template` what follows its colon."""

    request: str = ""
    template: str = ""
    places: int | None = None

    @classmethod
    def of(cls, prompt: str) -> Self:
        prompt = prompt[-_LONGEST_PROMPT:]
        found = _REQUEST.search(prompt)
        places = {_COUNTS.get(word.lower()) or int(word) for word in _PLACES.findall(prompt)}
        # With two precisions there is no telling which number gets which.
        only = places.pop() if len(places) == 1 else None
        return cls(found[1], found[2], only) if found else cls(places=only)

    def wanted(self) -> list[str]:
        """Name the template's values: each by the label just before its blank, or by the blank."""
        parts = _BLANK.split(self.template[:_LONGEST_TEMPLATE])
        labels = (re.search(r"(\w+)(\"?\s*[:=]\s*\"?)?$", text) for text in parts[::2])
        pairs = zip(labels, parts[1::2], strict=False)
        return list(dict.fromkeys(label[1] if label else blank[1:-1] for label, blank in pairs))

    def rounded(self, output: str) -> str:
        def shorter(number: re.Match[str]) -> str:
            if self.places is None or len(number[1]) <= self.places:
                return number[0]
            return f"{float(number[0]):.{self.places}f}"

        return _FRACTION.sub(shorter, output)

    def grammar(self) -> str | None:
        """Allow only the template with its blanks filled in, if it has any."""
        *parts, rest = _BLANK.split(self.template)
        if not parts or len(self.template) - len(rest) > _LONGEST_TEMPLATE:
            return None
        rules = [_blank(part) if n % 2 else _literal(part) for n, part in enumerate(parts)]
        # What follows the last blank is a unit or a closing bracket, or else an explanation.
        ending = re.split(r"(?i)\n|[.,;]\s|\.$|,?\s+where\b", rest)[0].rstrip()
        return f"root ::= {' '.join(rules)} {_literal(ending)}"


def _literal(text: str) -> str:
    return json.dumps(re.sub(r"[\x00-\x08\x0b-\x1f]", "", text), ensure_ascii=False)


def _blank(blank: str) -> str:
    numeric = blank[1:-1].lower() in _NUMERIC
    number = '"-"? [0-9]{1,20} ("." [0-9]{1,20})? ("e" [-+]? [0-9]{1,3})?'
    value = number if numeric else r"[^\]\n`<>{}]{1,120}"
    return f'"[" {value} "]"' if blank.startswith("[") else value
