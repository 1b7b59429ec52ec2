"""Reads from a prompt how the answer is to be written, which a small model forgets."""

import json
import re
from dataclasses import dataclass
from typing import Self

from seshat_jupyter.core.messages import QUESTION_LABEL
from seshat_jupyter.providers.local.grammars import not_starting

# From the sentence that asks for a form of answer, to the end of the prompt.
_REQUEST = re.compile(
    rf"(?is)(?:^|(?<=\n)|(?<=[.?!] ))(?:{QUESTION_LABEL})?"
    r"((?:(?:answer|reply|respond|give)\b[^.?!\n]{0,80}?\b(?:form|format|as|like|like this)"
    r"|format)\s*:\s*(.+))"
)
_BLANK = re.compile(r"(\[[a-zA-Z_][\w ]*\]|<[a-zA-Z_][\w ]*>|\{[a-zA-Z_][\w ]*\})")
_NUMERIC = ("number", "int", "integer", "float")
_MARKS = r"\]\n`<>{}"
_LONGEST_PROMPT = 4_000
_LONGEST_TEMPLATE = 400


@dataclass(frozen=True, slots=True)
class AnswerForm:
    """`request` is the person's own sentence, and `template` what follows its colon."""

    request: str = ""
    template: str = ""

    @classmethod
    def of(cls, prompt: str) -> Self:
        found = _REQUEST.search(prompt[-_LONGEST_PROMPT:])
        return cls(found[1], found[2]) if found else cls()

    def grammar(self, output: str) -> str | None:
        """Allow only the template with its blanks filled in, if it has any."""
        *parts, rest = _BLANK.split(self.template)
        if not parts or len(self.template) - len(rest) > _LONGEST_TEMPLATE:
            return None
        rules = [
            _blank(part, parts[n - 1], output) if n % 2 else _literal(part)
            for n, part in enumerate(parts)
        ]
        # What follows the last blank is a unit or a closing bracket, or else an explanation.
        ending = re.split(r"(?i)\n|[.,;]\s|\.$|,?\s+where\b", rest)[0].rstrip()
        return f"root ::= {' '.join(rules)} {_literal(ending)}\nrest ::= [^{_MARKS}]{{0,120}}"


def _literal(text: str) -> str:
    return json.dumps(re.sub(r"[\x00-\x08\x0b-\x1f]", "", text), ensure_ascii=False)


def _blank(blank: str, before: str, output: str) -> str:
    numeric = blank[1:-1].lower() in _NUMERIC
    # Denied the comma of 4,298, a model writes 4.298.
    number = '"-"? [0-9]{1,20} ("," [0-9]{3}){0,6} ("." [0-9]{1,20})? ("e" [-+]? [0-9]{1,3})?'
    # It would copy the blank's own word. That may be meant if the output has it as a value.
    meant = re.search(rf"(?i)\b{re.escape(blank[1:-1])}(?!\s*[:=])", output)
    text = f"[^{_MARKS}] rest" if meant else not_starting(blank[1:-1], f" {_MARKS}", _MARKS, "rest")
    value = number if numeric else text
    # Brackets that touch a word are all that parts the value from it, so they stay.
    stay = before[-1:].isalnum()
    return f"{_literal(blank[0])} {value} {_literal(blank[-1])}" if stay else value
