"""Rough sizes of media requests in tokens, for the caps. They count unless a server reports any."""

import math

from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.text import TOKENS_PER_IMAGE, estimate_tokens

_PIXELS_PER_TOKEN = 250
_USUAL_SIZE = "1024x1024"
_SOUND_TOKENS_PER_CHARACTER = 1.5
_HEARD_TOKENS_PER_SECOND = 17
_WRITTEN_TOKENS_PER_SECOND = 4
_COMPRESSED_BYTES_PER_SECOND = 8_000


def of_images(prompt: str, count: int, size: str | None, uploads: int) -> Usage:
    pixels = math.prod(map(int, (size if size and size != "auto" else _USUAL_SIZE).split("x")))
    sent = estimate_tokens(prompt) + uploads * TOKENS_PER_IMAGE
    return Usage(sent, count * math.ceil(pixels / _PIXELS_PER_TOKEN))


def of_speech(text: str, instructions: str) -> Usage:
    spoken = math.ceil(len(text) * _SOUND_TOKENS_PER_CHARACTER)
    return Usage(estimate_tokens(text + instructions), spoken)


def of_transcript(audio: bytes, format: str) -> Usage:
    is_plain_wav = format == "wav" and audio[12:16] == b"fmt "
    stated_rate = int.from_bytes(audio[28:32], "little") if is_plain_wav else 0
    seconds = math.ceil(len(audio) / (stated_rate or _COMPRESSED_BYTES_PER_SECOND))
    return Usage(seconds * _HEARD_TOKENS_PER_SECOND, seconds * _WRITTEN_TOKENS_PER_SECOND)
