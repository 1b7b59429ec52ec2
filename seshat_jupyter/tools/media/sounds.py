"""Telling audio formats by their signatures, and playing them in a cell."""

import base64
import io
import re
import wave

from seshat_jupyter.runtime.execution.assets import Displayed

MEDIA_TYPES = {
    "mp3": "audio/mpeg",
    "wav": "audio/wav",
    "flac": "audio/flac",
    "opus": "audio/ogg",
    "ogg": "audio/ogg",
    "aac": "audio/aac",
    "m4a": "audio/mp4",
    "webm": "audio/webm",
}
PCM = "24 kHz, 16-bit little-endian, mono"

_SIGNATURES = {
    "wav": rb"(RIFF|RF64).{4}WAVE",
    "flac": rb"fLaC",
    "opus": rb"OggS.{24}OpusHead",
    "ogg": rb"OggS\0",
    "m4a": rb".{4}ftyp(?!hei|avi|mif)",  # Those brands are photographs.
    "webm": rb"\x1a\x45\xdf\xa3",
    "aac": rb"\xff[\xf0\xf1\xf8\xf9]",
    "mp3": rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x00-\xef]",
}
_HEADER_BYTES = 44


def format_of(content: bytes) -> str | None:
    """Return a key of MEDIA_TYPES, or None for anything else and for a header alone."""
    start = 0
    while content.startswith(b"ID3", start) and len(content) > start + 10:
        size = sum(
            byte << 7 * n for n, byte in enumerate(reversed(content[start + 6 : start + 10]))
        )
        start += size + (20 if content[start + 5] & 0x10 else 10)
    head = content[start : start + 65_536]
    head = head.lstrip(b"\0") if start else head  # Some taggers pad past the size that they state.
    if len(head) <= _HEADER_BYTES:
        return None
    return next((name for name, sign in _SIGNATURES.items() if re.match(sign, head, re.S)), None)


def could_be_pcm(content: bytes) -> bool:
    """Bare samples have no signature. They come in pairs of bytes, and do not read as text."""
    return len(content) % 2 == 0 and bool(re.search(rb"[\x00-\x08\xf8-\xff]", content))


def player(content: bytes, format: str, path: str) -> Displayed:
    if format == "pcm":
        with wave.open(buffer := io.BytesIO(), "wb") as file:
            file.setparams((1, 2, 24_000, 0, "NONE", ""))
            file.writeframes(content)
        content, format = buffer.getvalue(), "wav"
    # No text from anyone enters this markup.
    source = f"data:{MEDIA_TYPES[format]};base64,{base64.b64encode(content).decode()}"
    markup = f'<audio controls src="{source}"></audio>'
    return Displayed({"text/html": markup, "text/plain": f"[audio: {path}]"})
