"""Splits text into words as bash does. It reads broken text too, which deny rules need."""

import codecs
import re
from dataclasses import dataclass, field

MAX_DEPTH = 30

_REDIRECT = re.compile(r"&>>?|[0-9]{0,4}(<<<|<<-?|>>|>\||<>|[<>]&|[<>](?!\())")
_PARAMETER = re.compile(r"\$(?:[A-Za-z_]\w*|[0-9@*#?$!-]|\{\w+\})", re.ASCII)
_ANSI_STRING = re.compile(r"\$'((?:[^'\\]|\\.)*)'", re.DOTALL)


class TooComplexError(Exception):
    """The text is past a limit, so nothing can be said about what it runs."""


@dataclass(frozen=True)
class Word:
    text: str  # After quote removal, with expansions as they were written.
    shape: str  # The same, with a NUL for each stretch that bash fills in.
    span: tuple[int, int] = (0, 0)

    @property
    def expands(self) -> bool:
        return "\0" in self.shape


@dataclass
class Scan:
    commands: list[tuple[Word, ...]] = field(default_factory=list)
    redirects: list[tuple[str, Word]] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)  # Heredoc bodies and here-strings.
    doubts: list[str] = field(default_factory=list)


def scan(text: str) -> Scan:
    found = Scan()
    _Scanner(text, found).commands()
    found.commands.sort(key=lambda words: words[0].span)
    return found


@dataclass
class _Scanner:
    text: str
    found: Scan
    offset: int = 0
    depth: int = 0
    at: int = 0

    def __post_init__(self) -> None:
        if self.depth > MAX_DEPTH:
            raise TooComplexError

    def sees(self, *starts: str) -> bool:
        return self.text.startswith(starts, self.at)

    def inside(self, text: str, start: int) -> "_Scanner":
        return _Scanner(text, self.found, self.offset + start, self.depth + 1)

    def take_until(self, end: str) -> str:
        taken = self.text[self.at :].partition(end)[0]
        self.at += len(taken)
        return taken

    def commands(self, substitution: bool = False) -> None:
        """Read to the end, or to the parenthesis that closes a substitution."""
        words: list[Word] = []
        heredocs: list[tuple[str, Word]] = []
        opened = cases = 0
        while self.at < len(self.text):
            char = self.text[self.at]
            if self.sees(" ", "\t", "\\\n"):
                self.at += 2 if char == "\\" else 1
            elif char == "#":
                self.take_until("\n")
            elif redirect := _REDIRECT.match(self.text, self.at):
                heredocs += self.redirect(redirect)
            elif char in ";&|()\n":
                self.at += 1
                # A case label ends in a parenthesis that closes nothing.
                texts = [word.text for word in words]
                cases += ("case" in texts and "in" in texts) - (texts[:1] == ["esac"])
                opened += (char == "(") - (char == ")" and (opened > 0 or cases <= 0))
                self.found.commands += [tuple(words)] if words else []
                words = []
                if substitution and opened < 0:
                    return
                while char == "\n" and heredocs:
                    self.heredoc(*heredocs.pop(0))
            elif (word := self.word()).text not in ("{", "}") or words or self.quoted(word):
                words.append(word)
        self.found.commands += [tuple(words)] if words else []
        if substitution or heredocs:
            self.found.doubts.append("an unclosed substitution or heredoc")

    def quoted(self, word: Word) -> bool:
        return word.span[1] - word.span[0] != len(word.text)

    def redirect(self, match: re.Match[str]) -> list[tuple[str, Word]]:
        operator, self.at = match[1] or match[0], match.end()
        while self.sees(" ", "\t"):
            self.at += 1
        if operator.endswith("&") and self.sees("-"):
            self.at += 1  # This closes a descriptor, and a new word may follow with no space.
            return []
        target = self.word()
        if operator in ("<<", "<<-"):
            return [(operator, target)]
        self.found.redirects.append((operator, target))
        if operator == ">&" and not target.expands:
            self.inside(target.text, target.span[0]).string(closer="\0")  # Bash expands it twice.
        if operator == "<<<":
            self.found.inputs.append(target.text)
        return []

    def heredoc(self, operator: str, delimiter: Word) -> None:
        start, body = self.at, ""
        while self.at < len(self.text):
            line = self.take_until("\n")
            self.at += 1
            if (line.lstrip("\t") if operator == "<<-" else line) == delimiter.text:
                break
            body += line + "\n"
        else:
            self.found.doubts.append("an unclosed heredoc")
        self.found.inputs.append(body)
        if not re.fullmatch(r"\w+", delimiter.text, re.ASCII):
            self.found.doubts.append("an unusual heredoc delimiter")
        if not self.quoted(delimiter) and re.search(r"[$`\\]", body):
            self.found.doubts.append("an expansion in a heredoc")
            self.inside(body, start).string(closer="\0")
        if self.depth or re.search(r"\(\(|\$\[", self.text[:start]):
            # Versions of bash end a nested heredoc differently, and in arithmetic << is a shift.
            self.found.doubts.append("a heredoc in a substitution or after arithmetic")
            if not self.quoted(delimiter):
                self.inside(body, start).commands()

    def word(self) -> Word:
        start, text, shape, bare = self.at, "", "", ""
        while self.at < len(self.text):
            if self.text[self.at] in " \t\n;&|()<>" and not self.sees("<(", ">("):
                break
            piece, piece_shape, is_bare = self.piece()
            text, shape = text + piece, shape + piece_shape
            bare += piece if is_bare else "_" * len(piece_shape)
        if bare.startswith("{") and self.sees("<", ">"):
            self.found.doubts.append("a redirect that sets a variable")
        globs = r"[*?]|\[.*\]|\{[^,.]*+(?:,|\.).*\}|(?<![^=:])~[^/]*"
        for match in reversed(list(re.finditer(globs, bare))):
            shape = shape[: match.start()] + "\0" + shape[match.end() :]
        return Word(text, shape, (self.offset + start, self.offset + self.at))

    def piece(self) -> tuple[str, str, bool]:
        """Read the next bit of a word: its text, its shape, and whether it is a bare character."""
        char = self.text[self.at]
        if ansi := _ANSI_STRING.match(self.text, self.at):
            self.at = ansi.end()
            self.found.doubts.append("$'…' quoting")
            known = re.sub(r"\\(?![0-3][0-7]{2}|[xuUnt'\"\\])", r"\\\\", ansi[1])
            text = codecs.decode(known.encode(errors="ignore"), "unicode_escape", "ignore")
            return text, text, False
        if self.sees('"', '$"'):
            self.at += 1 + (char == "$")
            return *self.string(closer='"'), False
        if expansion := self.expansion(self.sees("$(", "<(", ">(")):
            return expansion, "\0", False
        self.at += 1
        if char not in "'\\":
            return char, char, True
        text = self.take_until("'") if char == "'" else self.text[self.at : self.at + 1].strip("\n")
        self.at += 1
        return text, text, False

    def string(self, closer: str) -> tuple[str, str]:
        text = shape = ""
        while self.at < len(self.text) and not self.sees(closer):
            if expansion := self.expansion(self.sees("$(")):
                text, shape = text + expansion, shape + "\0"
                continue
            escaped = self.sees("\\$", "\\`", '\\"', "\\\\", "\\\n")
            char = "" if self.sees("\\\n") else self.text[self.at + escaped]
            text, shape = text + char, shape + char
            self.at += 1 + escaped
        self.at += 1
        return text, shape

    def expansion(self, substitution: bool) -> str:
        """Read the expansion that starts here, if one does, and return it as written."""
        start = self.at
        if substitution or (self.sees("${") and not _PARAMETER.match(self.text, start)):
            inner = self.inside(self.text[start + 2 :], start + 2)
            if substitution:
                inner.commands(substitution=True)
            else:
                self.found.doubts.append("a ${…} with an operator")
                inner.string(closer="}")
            self.at += 2 + inner.at
        elif parameter := _PARAMETER.match(self.text, start):
            self.at = parameter.end()
        elif self.sees("$["):
            self.found.doubts.append("arithmetic")
        elif self.sees("`") and (match := re.match(r"(?s)`((?:[^`\\]|\\.)*)`?", self.text[start:])):
            self.at += match.end()
            if "\\" in match[1]:
                self.found.doubts.append("a backslash between backticks")
            self.inside(re.sub(r"\\([`$\\])", r"\1", match[1]), start + 1).commands()
        return self.text[start : self.at]
