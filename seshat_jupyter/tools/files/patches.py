"""The patch envelope: reading it, and applying its blocks to a text."""

from dataclasses import dataclass, field

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.text import listed
from seshat_jupyter.tools.files.targets import patch_header
from seshat_jupyter.tools.files.text import Text

_FORMAT = (
    "A patch is '*** Begin Patch', then sections that start with '*** Add File: p', "
    "'*** Update File: p' or '*** Delete File: p', then '*** End Patch'."
)


@dataclass
class Block:
    """`hints` are lines that come before it. Each of `lines` starts with a space, + or -."""

    hints: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    at_end: bool = False

    def side(self, sign: str) -> list[str]:
        return [line[1:] for line in self.lines if line[:1] in ("", " ", sign)]


@dataclass
class Section:
    verb: str
    path: str
    move_to: str | None = None
    blocks: list[Block] = field(default_factory=lambda: [Block()])


def parse(patch: str) -> list[Section]:
    lines = patch.replace("\r\n", "\n").strip().split("\n")
    if lines[0].strip() != "*** Begin Patch" or lines[-1].strip() != "*** End Patch":
        raise FileError(f"The patch is cut short, or is in another format. {_FORMAT}")
    sections: list[Section] = []
    for number, line in enumerate(lines[1:-1], 2):
        verb, path = patch_header(line) or ("", "")
        if verb.endswith("File"):
            sections.append(Section(verb.split()[0], path))
        elif not (_take(sections[-1], line, path) if sections else not line):
            raise FileError(
                f"Line {number} of the patch is out of place. {_FORMAT} Added lines start with +, "
                "removed ones with -, and others with a space."
            )
    for section in sections:
        for block in section.blocks:
            while block.lines[-1:] == [""]:  # Blank lines between blocks are not context.
                block.lines.pop()
        section.blocks = [block for block in section.blocks if block.lines]
        if section.verb == "Update" and not (section.blocks or section.move_to):
            raise FileError(f"The patch has no change for {section.path}.")
    if not sections:
        raise FileError(f"The patch is empty. {_FORMAT}")
    return sections


def _take(section: Section, line: str, move_to: str) -> bool:
    block = section.blocks[-1]
    if section.verb != "Update":
        if valid := not line or (section.verb == "Add" and line[0] == "+"):
            block.lines.append(line)
        return valid
    if move_to:
        section.move_to = move_to
    elif line.startswith("@@"):
        if any(block.lines):
            section.blocks.append(block := Block())
        block.lines.clear()
        # A unified diff's line numbers are often wrong, so only what follows them counts.
        hint = line[2:].partition("@@")[2] if line.startswith("@@ -") else line[2:]
        block.hints += [hint.strip()] if hint.strip() else []
    elif line.strip() == "*** End of File":
        block.at_end = True
    elif line[:1] in " +-":
        block.lines.append(line)
    else:
        return False
    return True


def added(section: Section) -> str:
    return "".join(f"{line}\n" for block in section.blocks for line in block.side("+"))


def patched(text: Text, blocks: list[Block]) -> Text:
    """Apply blocks in order. Lines that stay keep their bytes, and a file keeps how it ends."""
    lines = text.view.removesuffix("\n").split("\n") if text.view else []
    stop = "\r" if text.form.newline == "\r" else "\n"
    unended = bool(lines) and not text.view.endswith("\n")
    whole = text.raw + text.form.newline * unended
    originals = [line + stop for line in whole.split(stop)[:-1]]
    result: list[str] = []
    done = 0
    for number, block in enumerate(blocks, 1):
        at = _locate(lines, block, done, f"Block {number} for {text.name}")
        result += originals[done:at]
        done = at
        for line in block.lines:
            if line[:1] == "+":
                result.append(line[1:] + text.form.newline)
            else:
                result += [] if line[:1] == "-" else [originals[done]]
                done += 1
    result += originals[done:]
    if unended and result:
        crlf = result[-1].endswith("\r\n") and (
            text.form.newline == "\r\n" or not text.raw.endswith("\r")
        )
        result[-1] = result[-1][: -2 if crlf else -1]
    return Text(text.name, "".join(result), text.form)


def _locate(lines: list[str], block: Block, start: int, name: str) -> int:
    """With a hint, the first match after it. Without, the only match."""
    old, hinted = block.side("-"), start
    for hint in block.hints:
        later = range(start, len(lines))
        near = [n for n in later if lines[n].strip() == hint]
        near = near or [n for n in later if lines[n].strip().startswith(hint)]
        if not near:
            raise FileError(f"{name}: no line matches its @@ hint. Read the file again.")
        if (
            len(near) > 1
            and len(block.hints) == 1
            and (not old or len(_all(lines, old, start)) > 1)
        ):
            raise _ambiguous(name, near)
        hinted, start = near[0], near[0] + 1
    if not old:
        return start if block.hints and not block.at_end else len(lines)
    found = [n for n in _all(lines, old, hinted) if not block.at_end or n + len(old) == len(lines)]
    if not found:
        raise FileError(
            f"{name} does not match. Read the file again, copy its lines exactly, and give the "
            "blocks in the file's order."
        )
    if len(found) > 1 and not block.hints:
        raise _ambiguous(name, found)
    return found[0]


def _all(lines: list[str], old: list[str], start: int) -> list[int]:
    starts = (n for n in range(start, len(lines)) if lines[n] == old[0])
    return [n for n in starts if lines[n : n + len(old)] == old]


def _ambiguous(name: str, found: list[int]) -> FileError:
    return FileError(
        f"{name} is ambiguous: it fits at lines {listed([str(n + 1) for n in found])}. Add lines "
        "of context, or name a line above it after @@."
    )
