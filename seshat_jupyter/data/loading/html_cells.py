"""The functions that read an HTML table. Their source goes into the notebook, so they stand alone.

pandas.read_html takes 007 for 7 and 10<sup>6</sup> for 106. They import even the builtins that
they use, since notebooks rebind those.
"""

# ruff: noqa: UP029
from io import StringIO
from typing import Any


def _html_tables(path: str, encoding: str) -> list[Any]:
    from pathlib import Path

    from lxml import html

    parser = html.HTMLParser(encoding="utf-8", huge_tree=True)
    page = html.document_fromstring(Path(path).read_text(encoding).encode(), parser)
    hidden = "@hidden or contains(translate(@style, ' ', ''), 'display:none')"
    unread = f"{hidden} or self::script or self::style or self::sup//a"
    for part in page.xpath(f"/descendant::*[{unread}][ancestor::table]"):
        part.drop_tree()
    for part in page.iter("sup", "br", "p", "div", "li", "td", "th"):
        part.text = ("^" if part.tag == "sup" else " ") + (part.text or "")
        part.tail = ("" if part.tag == "sup" else " ") + (part.tail or "")
    return [*page.iter("table")]


def _html_rows(table: Any) -> list[Any]:
    own = f"[td or th][count(ancestor::table) = {table.xpath('count(ancestor::table)')} + 1]"
    rows = table.xpath(f"(.//tr | thead){own}")
    rows.sort(key=lambda row: row.getparent().tag == "tfoot")
    return [*rows]


def _html_as_csv(table: Any) -> StringIO:
    import csv
    import io
    import re
    from builtins import enumerate, int, len, max, range

    rows = _html_rows(table)
    grid: list[dict[int, str]] = [{} for _ in rows]
    for y, row in enumerate(rows):
        x, cells = 0, row.xpath("td | th")
        for cell in cells:
            # Figures in two elements, such as a sort key and its value, are not one number.
            text = re.sub(r"(?<=\d)\s*\0[\s\0]*(?=\d)", " | ", "\0".join(cell.xpath(".//text()")))
            text = " ".join(text.replace("\0", "").split())
            spans = (re.match(r"\s*\d{1,5}", cell.get(key, "")) for key in ("colspan", "rowspan"))
            wide, high = (int(span[0]) if span else 1 for span in spans)
            while x in grid[y]:
                x += 1
            wide = 1 if len(cells) == 1 and not x else wide or 1  # A title or a note stands once.
            if (x + wide) * len(rows) > 10_000_000:
                raise ValueError("The table spans over 10 million cells. Save it as CSV.")
            for below in range(y, y + (high or len(rows)))[: len(rows) - y]:
                if rows[below].getparent() is row.getparent():
                    grid[below].update({x + n: text for n in range(wide)})
    columns = range(max(max(line, default=0) for line in grid) + 1)
    buffer = io.StringIO()
    csv.writer(buffer).writerows([line.get(x, "") for x in columns] for line in grid)
    buffer.seek(0)
    return buffer
