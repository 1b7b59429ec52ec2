"""The text of an output's HTML. It needs no extra, since any cell may show some."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from seshat_jupyter.data.displays import Redact
from seshat_jupyter.data.displays.grids import grid_text

_UNSEEN = ("script", "style", "template", "title", "noscript")
_EMPTY = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_BLOCK = re.compile(
    "p|div|br|hr|h[1-6]|[uod]l|li|d[td]|pre|blockquote|section|article|header|footer|details"
    "|summary|figure|figcaption|caption|text"
)
_HIDING = re.compile(r"(?i)display\s*:\s*none")
# Without a sign, 10<sup>6</sup> would read as 106.
_SIGNS = {"sup": "^", "sub": "_", "li": "- ", "del": "~~", "s": "~~"}
_WIDEST_SPAN = 100


@dataclass
class _Cell:
    is_heading: bool
    columns: int
    rows: int
    parts: list[str] = field(default_factory=list)


@dataclass
class _Table:
    rows: list[list[_Cell]] = field(default_factory=list)
    head: int = 0
    cell: _Cell | None = None

    def text(self, redact: Redact) -> str:
        """A cell that spans is repeated, so that each row stands alone."""
        placed: list[dict[int, str]] = [{} for _ in self.rows]
        for number, row in enumerate(self.rows):
            at = 0
            for cell in row:
                while at in placed[number]:
                    at += 1
                text = re.sub(r"\s*\n\s*", " ", "".join(cell.parts)).strip()
                for below in placed[number : number + cell.rows]:
                    below |= dict.fromkeys(range(at, at + cell.columns), text)
        grid = [[row.get(at, "") for at in range(max(row, default=-1) + 1)] for row in placed]
        head = self.head or int(bool(grid) and all(cell.is_heading for cell in self.rows[0]))
        return grid_text(grid[:head], grid[head:], redact)


class _Reader(HTMLParser):
    def __init__(self, redact: Redact) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._tables: list[_Table] = []
        self._redact = redact
        self._unseen: list[str] = []
        self._preformatted = 0
        self._link = ""

    def _write(self, text: str) -> None:
        cell = next((table.cell for table in reversed(self._tables) if table.cell), None)
        (cell.parts if cell else self.parts).append(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if self._unseen:
            self._unseen += [tag] * (tag == self._unseen[0])
        elif tag in _UNSEEN or "hidden" in given or _HIDING.search(given.get("style", "")):
            self._unseen += [] if _EMPTY.fullmatch(tag) else [tag]
        elif tag == "table":
            self._tables.append(_Table())
        elif tag in ("tr", "td", "th") and self._tables:
            table = self._tables[-1]
            table.rows += [[]] if tag == "tr" or not table.rows else []
            if tag != "tr":
                table.cell = _Cell(tag == "th", _span(given, "colspan"), _span(given, "rowspan"))
                table.rows[-1].append(table.cell)
        elif tag in ("img", "iframe", "video", "audio"):
            self._write(f"[{tag}: {given['alt']}]" if given.get("alt") else f"[{tag}]")
        else:
            self._preformatted += tag == "pre"
            self._link = given.get("href", "") if tag == "a" else self._link
            self._write("\n" * bool(_BLOCK.fullmatch(tag)) + _SIGNS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            if tag == self._unseen[0]:
                self._unseen.pop()
        elif tag == "table" and self._tables:
            self._write(f"\n{self._tables.pop().text(self._redact)}\n")
        elif tag == "thead" and self._tables:
            self._tables[-1].head = len(self._tables[-1].rows)
        elif tag in ("td", "th") and self._tables:
            self._tables[-1].cell = None
        elif tag == "a" and self._link.startswith("http"):
            self._write(f" ({self._link})")
        elif tag in ("del", "s"):
            self._write(_SIGNS[tag])
        elif _BLOCK.fullmatch(tag):
            self._preformatted -= tag == "pre" and self._preformatted > 0
            self._write("\n")

    def close(self) -> None:
        super().close()
        self._unseen.clear()
        while self._tables:
            self.handle_endtag("table")

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            # Spaces that must stay are carried as no-break ones, past the tidying of lines.
            kept = self._preformatted
            self._write(data.replace(" ", "\xa0") if kept else re.sub(r"[ \t\r\n]+", " ", data))


def _span(attributes: dict[str, str], name: str) -> int:
    given = attributes.get(name, "")
    return min(int(given), _WIDEST_SPAN) if re.fullmatch("[1-9][0-9]{0,5}", given) else 1


def html_text(html: str, redact: Redact) -> str:
    reader = _Reader(redact)
    reader.feed(html)
    reader.close()
    lines = (line.strip(" ") for line in "".join(reader.parts).split("\n"))
    return "\n".join(filter(str.strip, lines)).replace("\xa0", " ")
