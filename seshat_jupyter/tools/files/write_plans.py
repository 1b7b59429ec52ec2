"""Plans for write_file, edit_file and apply_patch, and carrying a plan out. All block."""

import base64
import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import PlannedWrite, Prepared, Preview
from seshat_jupyter.core.text import clip, count, size_text
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import (
    StaleFileError,
    check_write,
    read_file,
    sha256,
)
from seshat_jupyter.store.workspace.versions import Versions
from seshat_jupyter.tools.files import patches
from seshat_jupyter.tools.files.file_changes import FileChange, apply_changes, diff_preview
from seshat_jupyter.tools.files.formatters import format_file
from seshat_jupyter.tools.files.replacement import MAX_BYTES, edit
from seshat_jupyter.tools.files.text import Form, Text, form_of
from seshat_jupyter.tools.files.walk import shown


def refuse_notebook(path: Path) -> None:
    if path.suffix.lower() == ".ipynb":
        raise FileError(
            f"{path.name} is a notebook, which editing as text would break. Use notebook_edit, "
            "notebook_write or notebook_create."
        )


@dataclass
class Draft:
    """Files as they will be. A later change sees the earlier ones."""

    context: ToolContext

    def __post_init__(self) -> None:
        self._changes: dict[Path, FileChange] = {}
        self._moves: dict[Path, Path] = {}

    def name(self, path: Path) -> str:
        return shown(path, self.context.workspace)

    def read(self, path: Path, expected: str | None = None) -> bytes | None:
        if path not in self._changes:
            refuse_notebook(path)
            content = read_file(path, MAX_BYTES) if os.path.lexists(path) else None
            self._changes[path] = FileChange(path, content, content)
        if expected:
            if len(expected := expected.strip().lower()) != 64:
                raise FileError("expected_sha256 is the 64 digits that read_file gives.")
            if expected != self._changes[path].expected:
                raise StaleFileError(self.name(path))
        return self._changes[path].after

    def text(self, path: Path, expected: str | None = None, encoding: str | None = None) -> Text:
        if (content := self.read(path, expected)) is None:
            raise FileError(f"{self.name(path)} does not exist. To create it, use write_file.")
        return Text.of(content, self.name(path), encoding)

    def put(self, path: Path, content: bytes | None) -> None:
        if content and len(content) > MAX_BYTES:
            size, limit = size_text(len(content)), size_text(MAX_BYTES)
            raise FileError(f"{self.name(path)} would have {size}, past the limit of {limit}.")
        self._changes[path] = replace(self._changes[path], after=content)

    def move(self, source: Path, target: Path) -> None:
        """Moves come last, so nothing may address the file afterwards."""
        refuse_notebook(target)
        if self.read(target) is not None or target in self._moves.values():
            raise FileError(f"{self.name(target)} already exists, and was left as it is.")
        self._moves[source] = target

    def prepared(self) -> Prepared:
        changes = [change for change in self._changes.values() if change.before != change.after]
        for change in changes:
            check_write(change.path, change.expected)
        moves = [f"rename {self.name(a)} → {self.name(b)}" for a, b in self._moves.items()]
        diff = [diff_preview(changes, self.context.workspace).text] if changes or not moves else []
        writes = [PlannedWrite(change.path, change.before, change.after) for change in changes]
        writes += [PlannedWrite(path) for move in self._moves.items() for path in move]
        preview = Preview("\n".join(moves + diff), "diff")
        return Prepared(preview, lambda: self._apply(changes), tuple(writes))

    def _apply(self, changes: list[FileChange]) -> str:
        with (undo := self.context.files).all_or_nothing():
            apply_changes(self.context, changes)
            for source, target in self._moves.items():
                undo.move(source, target)
        lines = [f"Moved {self.name(a)} to {self.name(b)}." for a, b in self._moves.items()]
        for change in changes:
            path = self._moves.get(change.path, change.path)
            if change.after is None:
                lines.append(f"Deleted {self.name(path)}.")
                continue
            content, remark = format_file(self.context, path, change.after)
            verb = "Created" if change.before is None else "Changed"
            facts = [size_text(len(content)), str(form_of(content) or "")]
            facts.append(f"sha256 {sha256(content)}")
            lines.append(f"{verb} {self.name(path)} ({', '.join(filter(None, facts))}).{remark}")
        if len(changes) > 1:
            lines.insert(0, f"{count(len(changes), 'file')}:")
        return clip("\n".join(lines), 8_000) or "Nothing was written: the content is the same."


def plan_write(context: ToolContext, arguments: Arguments) -> Prepared:
    content, encoded = arguments.get("content"), arguments.get("content_base64")
    if (content is None) == (encoded is None):
        raise FileError("Give either content or content_base64.")
    if arguments["path"].endswith(("/", os.sep)):
        raise FileError(f"{arguments['path']} names a folder. Add the name of the file.")
    draft, path = Draft(context), context.real_path(arguments["path"])
    before = draft.read(path, expected := arguments.get("expected_sha256"))
    seen = context.resource(Versions).get(path)
    if before is not None and not expected and seen not in (None, sha256(before)):
        raise StaleFileError(draft.name(path))
    if content is not None:
        draft.put(path, _saved_like(before, content, draft.name(path)))
    else:
        try:
            draft.put(path, base64.b64decode("".join(str(encoded).split()), validate=True))
        except ValueError:
            raise FileError("content_base64 is not valid base64.") from None
    return draft.prepared()


def _saved_like(before: bytes | None, content: str, name: str) -> bytes:
    """A file keeps its encoding, BOM and line endings, where the new content allows."""
    form = (before and form_of(before)) or Form()
    content = content.removeprefix("\ufeff") if form.bom else content
    content = content if "\r" in content else content.replace("\n", form.newline)
    with contextlib.suppress(UnicodeError):
        return form.bom + content.encode(form.name)
    return Text(name, content, Form()).encode()


def plan_edit(context: ToolContext, arguments: Arguments) -> Prepared:
    old, new, several = (arguments.get(key) for key in ("old_text", "new_text", "edits"))
    if (old, new) != (None, None) if several else None in (old, new):
        raise FileError("Give either old_text and new_text, or edits.")
    draft, path = Draft(context), context.real_path(arguments["path"])
    text = draft.text(path, arguments.get("expected_sha256"), arguments.get("encoding"))
    everywhere, regex = arguments.get("replace_all", False), arguments.get("regex", False)
    if not several:
        text = edit(text, str(old), str(new), everywhere, regex)
    for number, one in enumerate(several or (), 1):
        try:
            text = edit(text, one.old_text, one.new_text, one.replace_all or everywhere, regex)
        except FileError as error:
            raise FileError(f"No edit was made, because of edit {number}. {error}") from None
    draft.put(path, text.encode())
    return draft.prepared()


def plan_patch(context: ToolContext, arguments: Arguments) -> Prepared:
    patch, hunks = arguments.get("patch"), arguments.get("hunks")
    if bool(patch) == bool(hunks):
        raise FileError("Give either patch or hunks.")
    draft = Draft(context)
    for number, hunk in enumerate(hunks or (), 1):
        try:
            text = _utf8(draft.text(path := context.real_path(hunk.path), hunk.expected_sha256))
            draft.put(path, edit(text, hunk.old_text, hunk.new_text, hunk.replace_all).encode())
        except FileError as error:
            raise FileError(f"Nothing was changed, because of hunk {number}. {error}") from None
    moved: set[Path] = set()
    for section in patches.parse(patch) if patch else ():
        if (path := context.real_path(section.path)) in moved:
            raise FileError(f"The patch moves {section.path}, so no later section can name it.")
        _draft_section(draft, section, path)
        if section.move_to and (target := context.real_path(section.move_to)) != path:
            draft.move(path, target)
            moved |= {path, target}
    return draft.prepared()


def _draft_section(draft: Draft, section: patches.Section, path: Path) -> None:
    if (section.verb == "Delete" or section.move_to) and (
        draft.context.workspace / section.path
    ).is_symlink():
        raise FileError(f"{section.path} is a link. Use remove_file or move_file.")
    if section.verb == "Add":
        if draft.read(path) is not None:
            raise FileError(f"{section.path} already exists. Use '*** Update File:'.")
        draft.put(path, Text(section.path, patches.added(section), Form()).encode())
    else:
        text = _utf8(draft.text(path))
        updating = section.verb == "Update"
        draft.put(path, patches.patched(text, section.blocks).encode() if updating else None)


def _utf8(text: Text) -> Text:
    with contextlib.suppress(UnicodeError):
        if text.form.name == "utf-8":
            text.raw.encode()
            return text
    raise FileError(f"{text.name} is not UTF-8, so it cannot be patched. Use edit_file.")
