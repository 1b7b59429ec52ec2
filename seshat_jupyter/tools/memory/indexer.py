"""Brings the index up to date with texts, files and folders."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from seshat_jupyter.core.errors import FileError, PlainError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import count, listed, replace_surrogates
from seshat_jupyter.documents.errors import DocumentError
from seshat_jupyter.documents.markdown import MAX_BYTES, TEXT_VERSION
from seshat_jupyter.providers.local.progress import Bar
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.index.storage import Index, IndexedDocument, as_json, stamp_of
from seshat_jupyter.store.workspace.files import read_file, sha256
from seshat_jupyter.tools.files.walk import IGNORED, Guard, Walk, shown
from seshat_jupyter.tools.memory import embedder
from seshat_jupyter.tools.memory.passages import DOCUMENTS, file_passages, text_passages
from seshat_jupyter.tools.memory.recall import storable

MAX_FILES = 10_000
MAX_TEXT_BYTES = 20_000_000
MAX_METADATA = 2_000
TEXT_PREFIX = "text:"

_CODE = (
    ".py .pyi .ipynb .r .rmd .qmd .jl .sql .sh .js .ts .go .rs .java .scala .c .h .cpp .stan .md"
)
CODE = frozenset(_CODE.split())
_READABLE = (
    CODE | DOCUMENTS.keys() | {".txt", ".text", ".markdown", ".rst", ".tex", ".org", ".adoc"}
)
_BLOCKS_AT_ONCE = 2


@dataclass
class Update:
    """One run of bringing a corpus up to date. Each file is stored whole as soon as it is read.

    Attributes:
        metadata: As JSON, or None to keep what each document has.
        current: The names of the sources that were found in place.
    """

    context: ToolContext
    corpus: str
    metadata: str | None = None
    outputs: bool = True
    tally: Counter[str] = field(default_factory=Counter)
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    current: set[str] = field(default_factory=set)

    @property
    def index(self) -> Index:
        return Index(self.context.project)

    async def read_path(self, root: Path, suffixes: Collection[str]) -> None:
        files = await asyncio.to_thread(self._files, root, suffixes)
        known = {s.name: s for s in await asyncio.to_thread(self.index.sources, self.corpus)}
        if due := await asyncio.to_thread(lambda: [f for f in files if self._is_due(f, known)]):
            with Bar(self.context.emit, "Indexing files", len(due)) as bar:
                for done, path in enumerate(due, 1):
                    try:
                        await asyncio.to_thread(self._read_file, path, known.get(str(path)))
                    except (FileError, DocumentError) as error:
                        self.skipped[str(error).rstrip(".")].append(self._shown(path))
                    bar.update(done)
        await asyncio.to_thread(self._drop_stale, root, known.values())

    def read_text(self, filename: str, text: str) -> None:
        name, digest = TEXT_PREFIX + self._redact(filename), sha256(text.encode(errors="replace"))
        private = self.context.hides_values
        old = next((s for s in self.index.sources(self.corpus) if s.name == name), None)
        source = IndexedDocument(self.corpus, name, "", digest, self._labels(old), private)
        self.index.put(source, text_passages(text, self._redact))
        self.tally["indexed"] += 1

    async def add_vectors(self) -> None:
        model, index = self.context.settings.embedding_model, self.index

        def embed(blocks: list[range]) -> None:
            texts = ((block, index.texts(block)) for block in blocks)
            index.put_vectors(model, [(b, embedder.embed(model, t)) for b, t in texts if t])

        if blocks := await asyncio.to_thread(index.without_vectors, self.corpus, model):
            done, total = 0, sum(map(len, blocks))
            with Bar(self.context.emit, "Embedding passages", total) as bar:
                for at in range(0, len(blocks), _BLOCKS_AT_ONCE):
                    await asyncio.to_thread(embed, batch := blocks[at : at + _BLOCKS_AT_ONCE])
                    bar.update(done := done + sum(map(len, batch)))

    def notes(self) -> list[str]:
        lines = [f"Skipped {listed(names, 5)}: {why}." for why, names in self.skipped.items()]
        return lines[:20] + [f"… and {len(lines) - 20:,} more."] * (len(lines) > 20)

    def _files(self, root: Path, suffixes: Collection[str]) -> list[Path]:
        if why := Guard(self.context).rule(root):
            raise PlainError(f"{self._shown(root)} cannot be indexed: {why}.")
        if not root.exists():
            raise PlainError(f"{self._shown(root)} does not exist.")
        if not root.is_dir():
            return [root]
        walk = Walk(self.context, root)

        def wanted(path: Path) -> bool:
            if path.suffix.lower() not in suffixes and self.outputs:
                walk.skip("not a document; give one as the path to index it as text", str(path))
            return path.suffix.lower() in suffixes and not path.name.startswith(("~$", "._"))

        files = list(islice(filter(wanted, map(Path, walk.files())), MAX_FILES + 1))
        if len(files) > MAX_FILES:
            raise PlainError(
                f"The folder has over {MAX_FILES:,} files to index. Give a smaller path."
            )
        for why, names in walk.skipped.items():
            self.skipped["ignored; give it as the path to index it" if why == IGNORED else why] = (
                names
            )
        return files

    def _is_due(self, path: Path, known: Mapping[str, IndexedDocument]) -> bool:
        if replace_surrogates(str(path)) != str(path):
            self.skipped["its name is not valid text"].append(ascii(self._shown(path)))
            return False
        old = known.get(str(path))
        is_read_alike = old and old.digest.endswith(_reader_of(path))
        if (
            old
            and is_read_alike
            and (old.stamp, old.metadata) == (stamp_of(path), self._labels(old))
        ):
            self.tally["unchanged"] += 1
            self.current.add(old.name)
            return False
        return True

    def _read_file(self, path: Path, old: IndexedDocument | None) -> None:
        # The stamp comes first, so that a change while the file is read shows next time.
        stamp, suffix = stamp_of(path), path.suffix.lower()
        content = read_file(path, MAX_BYTES if suffix in (*DOCUMENTS, ".ipynb") else MAX_TEXT_BYTES)
        digest = sha256(content) + _reader_of(path)
        source = IndexedDocument(self.corpus, str(path), stamp or "?", digest, self._labels(old))
        if old and old.digest == source.digest:
            self.index.touch(source._replace(id=old.id))
            self.tally["unchanged"] += 1
        elif passages := file_passages(content, suffix, self._redact, self.outputs):
            self.index.put(source, passages)
            self.tally["indexed"] += 1
        else:
            raise FileError("It has no text.")
        self.current.add(source.name)

    def _drop_stale(self, root: Path, known: Collection[IndexedDocument]) -> None:
        """What was passed over, but is as it was indexed, stays: it may have been named itself."""
        gone = [
            source
            for source in known
            if source.name not in self.current
            and source.path
            and source.path.is_relative_to(root)
            and source.stamp != stamp_of(source.path)
        ]
        self.index.remove(gone)
        self.tally["removed"] += len(gone)

    def _labels(self, old: IndexedDocument | None) -> str:
        return self.metadata or (old.metadata if old else "{}")

    def _redact(self, text: str) -> str:
        return storable(self.context, text)

    def _shown(self, path: Path) -> str:
        return shown(path, self.context.workspace)


def _reader_of(path: Path) -> str:
    """It ends a document's digest, so that one which would now give better text is read again."""
    return f" text {TEXT_VERSION}" if path.suffix.lower() in DOCUMENTS else ""


def corpus_name(given: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,63}", given.strip()):
        raise PlainError("A corpus_id is 1 to 64 letters, digits, spaces, dots, _ or -.")
    return given.strip()


async def ingest(
    context: ToolContext,
    corpus_id: str,
    path: str,
    filename: str,
    text: str,
    metadata: Mapping[str, object] | None,
) -> ToolResult:
    if bool(path) == bool(text.strip() and filename.strip()) or (path and text):
        raise PlainError("Give either path, or both text and filename.")
    labels = as_json(context.privacy.redactor.redact_data(dict(metadata or {})))
    if len(labels) + len(filename) > MAX_METADATA or len(text) > MAX_TEXT_BYTES:
        raise PlainError(
            f"The limits are {MAX_TEXT_BYTES:,} characters of text, and {MAX_METADATA:,} of "
            "filename and metadata."
        )
    update = Update(context, corpus_name(corpus_id), None if metadata is None else labels)
    if path:
        await update.read_path(context.real_path(path), _READABLE)
    else:
        await asyncio.to_thread(update.read_text, " ".join(filename.split()), text)
    if not +update.tally:
        said = "Nothing was indexed: there is no document with text that can be read."
        return ToolResult("\n".join([said, *update.notes()]), True, without_values=said)
    if not (absent := await embedder.obtain(context)):
        await update.add_vectors()
    sources = await asyncio.to_thread(update.index.sources, update.corpus)
    said = (
        f"Documents: {', '.join(f'{n:,} {what}' for what, n in (+update.tally).items())}. "
        f"Corpus {update.corpus} now has {count(len(sources), 'document')} and "
        f"{count(sum(source.passages for source in sources), 'passage')}."
    ) + (f"\nIt can be searched by keywords only. {absent}" if absent else "")
    skipped = sum(map(len, update.skipped.values()))
    private = said + f"\nSkipped: {skipped:,}. The user sees why." * (skipped > 0)
    return ToolResult("\n".join([said, *update.notes()]), without_values=private)
