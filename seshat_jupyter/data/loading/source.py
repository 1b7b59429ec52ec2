"""Tells what kind of file a path holds, from its bytes and not its extension."""

import contextlib
import importlib
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from seshat_jupyter.data.loading.request import LoadError
from seshat_jupyter.documents.sheet_spans import workbook_part

HEAD_BYTES = 256 * 1024
# How much text is examined. The code for a longer file checks the rest as it reads.
EXAMINED_CHARACTERS = 100_000_000

_KINDS = {b"PAR1": "Parquet", b"ARROW1": "Feather", b"\xd0\xcf\x11\xe0": "workbook"}
_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh\d(1AY|\x17rE)": "bz2", rb"\xfd7zXZ": "xz"}
_SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip", ".zst": "zstd"}
_OTHER_FILES = {
    rb"%PDF-": "a PDF. Export the table as CSV or Excel",
    rb"SQLite format 3": "an SQLite database. Query it with pandas.read_sql",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard. Decompress it first",
    rb"(?s).{257}ustar": "a tar archive. Unpack it first",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the data with git lfs pull",
    rb"(?i)MIME-Version:": "a web archive (MHTML). Save it as HTML, CSV or xlsx",
}


@dataclass(frozen=True)
class TableFile:
    path: Path
    kind: str
    compression: str | None = None

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.compression == "zip":
            with zipfile.ZipFile(self.path) as archive, archive.open(archive.namelist()[0]) as file:
                yield file
        else:
            module = "lzma" if self.compression == "xz" else self.compression or "io"
            with importlib.import_module(module).open(self.path, "rb") as file:
                yield file

    def head(self) -> bytes:
        with self.open() as file:
            return file.read(HEAD_BYTES)


def implied_compression(path: str) -> str | None:
    """Return the compression that pandas infers from a name."""
    if re.search(r"(?i)\.tar(\.gz|\.bz2|\.xz)?$", path):
        return "tar"
    return _SUFFIXES.get(Path(path).suffix.lower())


@contextlib.contextmanager
def explained_failures() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise LoadError("The file does not exist. Check the path.") from None
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise LoadError(f"The file cannot be read: {error.strerror}.") from None
        # Some Pythons are built without lzma, so its error is known by name.
        broken = isinstance(error, OSError | EOFError | zlib.error | zipfile.BadZipFile)
        if broken or type(error).__name__ == "LZMAError":
            raise LoadError("The file is damaged or cut short. Copy or export it again.") from None
        raise


def identify(path: Path) -> TableFile:
    if "\0" in str(path):
        raise FileNotFoundError
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise LoadError("The path is a folder. Name one file in it.")
    if not stat.S_ISREG(mode):
        raise LoadError("The path is not a regular file but a pipe or device. Save it as a file.")
    head = TableFile(path, "text").head()
    for magic, kind in _KINDS.items():
        if head.startswith(magic) and b"\0" in head:
            return TableFile(path, kind)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        source = _identify_zip(path)
    else:
        found = (name for magic, name in _COMPRESSIONS.items() if re.match(magic, head))
        source = TableFile(path, "text", next(found, None))
    if source.kind == "text":
        head = source.head()
        for magic, what in _OTHER_FILES.items():
            if re.match(magic, head):
                raise LoadError(f"The file is {what}.")
    return source


def _identify_zip(path: Path) -> TableFile:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if "content.xml" in archive.namelist() or workbook_part(archive):
            return TableFile(path, "workbook")
    if len(members) != 1:
        raise LoadError(f"The zip archive has {len(members)} entries. Unpack it and name one.")
    if members[0].flag_bits & 1 or members[0].compress_type not in (0, 8, 12, 14):
        raise LoadError("The zip archive has a password or a rare compression. Unpack it first.")
    return TableFile(path, "text", "zip")
