"""The `SKILL.md` format: frontmatter as people really write it, then Markdown."""

import re
from pathlib import Path
from typing import NamedTuple

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.store.workspace.files import read_file
from seshat_jupyter.system.decoding import decode

FILE_NAME = "skill.md"
MAX_BYTES = 1_000_000
MAX_FRONTMATTER = 16_000
PROSE_FIELDS = ("description", "when_to_use")

_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"""["']?(\w[\w-]*)["']?[ \t]*:(.*)""")
_YAML_SIGNS = ('"', "'", "[", "{", "|", ">", "#")


class Definition(NamedTuple):
    """Fields are only ever read as text: none of them runs anything or grants a right."""

    fields: dict[str, object]
    frontmatter: str
    body: str

    def text(self, field: str) -> str:
        value = self.fields.get(field)
        return " ".join(value.split()) if isinstance(value, str) else ""

    def switch(self, field: str, default: bool) -> bool:
        value = self.text(field).lower()
        return value in ("true", "yes", "on") if value else default

    def argument_names(self) -> list[str]:
        listed = self.fields.get("arguments")
        if not isinstance(listed, list):
            return re.findall(r"[\w-]+", self.text("arguments"))
        names = (item.get("name") if isinstance(item, dict) else item for item in listed)
        return [name for name in names if isinstance(name, str)]


def read_text(path: Path) -> str:
    """Read a path that has no link left in it, in whatever form an editor saved it."""
    text = decode(read_file(path, MAX_BYTES))
    if text is None or "\0" in text:
        raise FileError(f"{path} is not a text file.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse(text: str) -> Definition:
    """Errors give line numbers and never quote the file, which could be anything."""
    start = len(text) - len(text.lstrip())
    if not (found := _FRONTMATTER.match(text, start, start + MAX_FRONTMATTER)):
        raise FileError(
            "It must start with frontmatter: name and description between two lines of ---, "
            f"in at most {MAX_FRONTMATTER:,} characters."
        )
    entries: list[tuple[int, str, list[str]]] = []
    for number, line in enumerate(found[1].split("\n"), text.count("\n", 0, start) + 2):
        if field := _FIELD.fullmatch(line):
            entries.append((number, field[1], [field[2].strip()]))
        elif line.startswith("#") or not (entries or line.strip()):
            continue
        elif entries and (line[:1] in " \t-]}" or entries[-1][2][0].startswith(_YAML_SIGNS)):
            entries[-1][2].append(line)
        else:
            raise FileError(f"Bad frontmatter: line {number} is not of the form `field: value`.")
    fields = {name: _value(number, name, lines) for number, name, lines in entries}
    return Definition(fields, found[1], text[found.end() :].strip())


def _value(number: int, name: str, lines: list[str]) -> object:
    """Plain text needs no YAML parser, which would also reject a colon in it."""
    text = "\n".join(lines).rstrip()
    if not text.startswith((*_YAML_SIGNS, "\n")):
        return text if name in PROSE_FIELDS else text.partition(" #")[0]
    import yaml

    try:
        value = yaml.load(f"value: {text}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError):
        # Such as `argument-hint: [file] [format]`, or a sentence that opens with a quotation.
        if name in (*PROSE_FIELDS, "argument-hint"):
            return text
        raise FileError(f"Bad frontmatter: the field on line {number} is not valid YAML.") from None
    return text if name in PROSE_FIELDS and not isinstance(value, str) else value
