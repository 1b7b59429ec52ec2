"""Opens the archive of a Word or Excel file."""

import io
import zipfile

from seshat_jupyter.documents.errors import DocumentError

MAX_UNPACKED_BYTES = 200_000_000
OLD_FORMAT = b"\xd0\xcf\x11\xe0"


def open_archive(content: bytes) -> zipfile.ZipFile:
    if content.startswith(OLD_FORMAT):
        raise DocumentError(
            "The document has a password, or is in the format of Office 97. Save it again."
        )
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise DocumentError(f"The document unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB.")
    if archive.testzip():  # So that no library meets a member that is larger than it says.
        raise zipfile.BadZipFile
    return archive
