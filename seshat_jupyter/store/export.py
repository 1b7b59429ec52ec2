"""Writes a notebook of plain cells that runs without this package."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seshat_jupyter.analysis.flags import leading_flags, variable_name
from seshat_jupyter.analysis.magic_text import agent_cell, without_our_magics
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import count, listed, replace_surrogates
from seshat_jupyter.documents.ipynb import MAX_BYTES, Document
from seshat_jupyter.store.kept import Block, as_comment, is_undone, split_cell
from seshat_jupyter.store.workspace.files import read_file, write_file

_PLAIN_KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}


@dataclass
class Export:
    """A converted notebook. The lists hold cell numbers, counted from 1."""

    notebook: dict[str, Any]
    blocks: set[str] = field(default_factory=set)
    unanswered: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    importing: list[str] = field(default_factory=list)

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
        lines = [f"Wrote {target}, with the code of {count(len(self.blocks), 'turn')}."]
        lines += [f"{text}: cell {listed(cells)}." for text, cells in remarks.items() if cells]
        return "\n".join(lines)


def convert(source: Path) -> Export:
    document = Document.parse(read_file(source.resolve(), MAX_BYTES), source.name)
    export = Export(document.notebook)
    for number, cell in enumerate(document.cells, 1):
        if cell["cell_type"] != "code":
            continue
        before = cell["source"]
        try:
            plain = plain_cell(before, cell.get("id"))
        except ConfigError as error:
            raise ConfigError(f"Cell {number} of {source.name}: {error}") from None
        export.blocks.update([plain.block.key] if plain.block else [])
        export.unanswered += [str(number)] * plain.unanswered
        export.skipped += [str(number)] * plain.skipped
        if (after := plain.source) != before:
            cell.update(source=after.splitlines(keepends=True), outputs=[], execution_count=None)
        if re.search(r"(?m)^\s*(from|import) +seshat_jupyter", after):
            export.importing.append(str(number))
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


def plain_cell(source: str, cell_id: str | None) -> PlainCell:
    if not (parts := agent_cell(source)):
        plain, skipped = without_our_magics(source)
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
