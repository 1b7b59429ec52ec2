"""Writes a notebook of plain cells that runs without this package."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seshat_jupyter.analysis.flags import leading_flags, variable_name
from seshat_jupyter.analysis.magic_text import Rewrite, agent_cell, without_our_magics
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import cell_name, count, listed, replace_surrogates
from seshat_jupyter.documents.ipynb import MAX_BYTES
from seshat_jupyter.documents.ipynb.document import Document
from seshat_jupyter.store.kept import Block, as_comment, is_undone, split_cell
from seshat_jupyter.store.plain_calls import CallLog, PlainCalls
from seshat_jupyter.store.workspace.files import read_file, write_file

_PLAIN_KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}


@dataclass
class Export:
    """A converted notebook. `originals` is its code as it was, and the later lists name cells."""

    notebook: dict[str, Any]
    originals: list[str]
    ids: list[str]
    turns: int = 0
    unanswered: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    importing: list[str] = field(default_factory=list)
    calling: list[str] = field(default_factory=list)

    def write(self, source: Path, target: Path | None, force: bool) -> str:
        target = target or source.with_name(f"{source.stem}-plain.ipynb")
        if target.exists() and target.samefile(source):
            raise ConfigError("The export cannot replace the notebook itself. Name another file.")
        if target.exists() and not force:
            raise ConfigError(f"{target} already exists. Name another file, or add --force.")
        text = json.dumps(self.notebook, indent=1, ensure_ascii=False) + "\n"
        write_file(target.resolve(), replace_surrogates(text).encode())
        remarks = {
            "These prompts have no kept code, so they are only comments": self.unanswered,
            "%agent lines and other magics of ours keep no code, and were skipped": self.skipped,
            "These still import seshat_jupyter": self.importing,
        }
        lines = [f"Wrote {target}, with the code of {count(self.turns, 'turn')}."]
        lines += [f"{text}: {listed(cells)}." for text, cells in remarks.items() if cells]
        lines += [
            f"It still needs seshat_jupyter for the %agent_call in {c}." for c in self.calling
        ]
        return "\n".join(lines)


def convert(source: Path, shown: Document | None = None, calls: CallLog | None = None) -> Export:
    """`shown` is the editor's copy, which is taken in place of the file."""
    document = shown or Document.parse(read_file(source.resolve(), MAX_BYTES), source.name)
    cells = {n: cell for n, cell in enumerate(document.cells, 1) if cell["cell_type"] == "code"}
    export = Export(document.notebook, [c["source"] for c in cells.values()], document.handles)
    plain: dict[int, PlainCell] = {}
    for number, cell in cells.items():
        try:
            plain[number] = plain_cell(cell["source"], cell.get("id"))
        except ConfigError as error:
            name = cell_name(number, cell["source"])
            raise ConfigError(f"In {name} of {source.name}: {error}") from None
    code = {
        n: plain[n].source if agent_cell(c["source"]) else c["source"] for n, c in cells.items()
    }
    rewriter = PlainCalls(list(code.values()), source.absolute().parent, calls or CallLog())
    for number, cell in cells.items():
        before = cell["source"]
        rewriter.enter(code[number])
        made, name = plain_cell(before, cell.get("id"), rewriter.rewrite), cell_name(number, before)
        export.turns += made.block is not None
        export.unanswered += [name] * made.unanswered
        export.skipped += [name] * made.skipped
        export.calling += [f"{name}: {why}" for why in dict.fromkeys(rewriter.obstacles)]
        if (after := made.source) != before:
            cell.update(source=after.splitlines(keepends=True), outputs=[], execution_count=None)
        if re.search(r"(?m)^\s*(from|import) +seshat_jupyter", after):
            export.importing.append(name)
    if document.kernel_name == "seshat":
        document.metadata["kernelspec"] = _PLAIN_KERNEL
    return export


@dataclass(frozen=True)
class PlainCell:
    """A code cell without our magics.

    Attributes:
        block: The kept block that it became.
        unanswered: It was a `%%agent` cell with no block that holds.
        skipped: It had a line magic of ours, which is now a comment.
    """

    source: str
    block: Block | None = None
    unanswered: bool = False
    skipped: bool = False


def plain_cell(source: str, cell_id: str | None, rewrite: Rewrite | None = None) -> PlainCell:
    if not (parts := agent_cell(source)):
        plain, skipped = without_our_magics(source, rewrite)
        return PlainCell(plain, skipped=skipped)
    flags, first_line = leading_flags("agent", parts[0])
    body, block = split_cell(parts[1])
    prompt = f"{first_line}\n{body}".strip()
    lines = [as_comment(prompt, "#")]
    if block is None or not block.answers(prompt) or is_undone(block, cell_id):
        return PlainCell(lines[0], unanswered=True)
    if name := variable_name(flags):
        fields = f"text={block.answer!r}, stop_reason='end_turn'"
        lines.append(f"{name} = __import__('types').SimpleNamespace({fields})")
    lines += [block.code, as_comment(block.answer, "#>")]
    return PlainCell("\n".join(filter(None, lines)), block)
