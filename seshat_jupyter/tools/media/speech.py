"""Text to speech, and speech to text."""

import asyncio
import re
from dataclasses import dataclass

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import clip, replace_surrogates
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.core.value_free import in_range
from seshat_jupyter.providers.endpoint import Endpoint
from seshat_jupyter.providers.faults import Fault
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import read_file
from seshat_jupyter.tools.media import estimates, service, sounds
from seshat_jupyter.tools.media.media_folder import checksum, require_folder, save
from seshat_jupyter.tools.media.needs import file_stem, transcript_stem
from seshat_jupyter.tools.media.service import MIB, MediaError, checked_text

MAX_INPUT, MAX_INSTRUCTIONS, MAX_VOICE = 4_096, 4_000, 96
MAX_SPEECH_BYTES, MAX_RECORDING_BYTES, MAX_TRANSCRIPT_BYTES = 12 * MIB, 25_000_000, 4 * MIB
SHOWN_CHARACTERS = 10_000


@dataclass(frozen=True)
class Order:
    endpoint: Endpoint
    fields: Arguments
    stem: str
    estimate: Usage
    upload: service.Upload | None = None
    source: str = ""


async def prepare_speech(context: ToolContext, arguments: Arguments) -> Prepared:
    text = checked_text(context, "input", arguments["input"], MAX_INPUT)
    voice = checked_text(context, "voice", arguments["voice"].strip(), MAX_VOICE)
    manner, speed, format = arguments["instructions"], arguments["speed"], arguments["format"]
    manner = checked_text(context, "instructions", manner, MAX_INSTRUCTIONS) if manner else None
    if not voice.isprintable():
        raise MediaError("voice is a name on one line, such as alloy.")
    in_range("speed", speed, 0.25, 4)
    endpoint = service.endpoint_for(context, context.settings.speech_model)
    await asyncio.to_thread(require_folder, context)
    card = f"{text}\n\nAsks {endpoint.name} at {endpoint.address} to say this"
    card += f" as {voice}, at speed {speed:g}, in {format}."
    card += f"\nInstructions: {manner}" if manner else ""
    fields = {"input": text, "voice": voice, "instructions": manner, "speed": speed}
    estimate = estimates.of_speech(text, manner or "")
    order = Order(endpoint, fields | {"response_format": format}, file_stem(text), estimate)
    return Prepared(Preview(card, "text"), order)


async def speak(context: ToolContext, order: Order) -> ToolResult:
    wanted = order.fields["response_format"]
    try:
        audio = await service.post(
            context, order.endpoint, "/audio/speech", order.fields, order.estimate, MAX_SPEECH_BYTES
        )
    except Fault as fault:
        raise service.explained(fault, order.endpoint) from None
    format = sounds.format_of(audio)
    # A first sample can look like the start of a frame, which has only a few fixed bits.
    if wanted == "pcm" and format in (None, "mp3", "aac") and not audio.startswith(b"ID3"):
        format = "pcm" if sounds.could_be_pcm(audio) else None
    if format is None:
        why = service.explained(service.unexpected(audio), order.endpoint)
        raise MediaError(f"The reply is not audio, so nothing was saved. {why}")
    path = await asyncio.to_thread(save, context, order.stem, format, audio)
    text = f"Saved {path} ({checksum(audio)})."
    if format != wanted:
        text += f" The server sent {format}, not {wanted}."
    elif format == "pcm":
        text += f" Bare samples, taken to be {sounds.PCM}."
    view = await asyncio.to_thread(sounds.player, audio, format, path)
    return ToolResult(text, view=view, without_values=text)


async def prepare_transcript(context: ToolContext, arguments: Arguments) -> Prepared:
    path, language = arguments["path"], arguments["language"] or None
    if language:
        if not (code := re.fullmatch(r"([a-z]{2,3})([-_]\w{2,8})?", language.strip().lower())):
            raise MediaError("language is a code such as en or de. Leave it out to detect it.")
        language = code[1]
    endpoint = service.endpoint_for(context, context.settings.transcription_model)
    await asyncio.to_thread(require_folder, context)
    audio = await asyncio.to_thread(read_file, context.real_path(path), MAX_RECORDING_BYTES)
    if (format := sounds.format_of(audio)) is None:
        raise ToolError(f"{path} holds no audio as MP3, WAV, FLAC, Ogg, AAC, MP4 or WebM.")
    # Servers go by the suffix, which the person's file may have wrong, and know Opus as .ogg.
    name = f"audio.{'ogg' if format == 'opus' else format}"
    upload = ("file", (name, audio, sounds.MEDIA_TYPES[format]))
    source = f"{path} ({await asyncio.to_thread(checksum, audio)})"
    card = f"Uploads {source} to {endpoint.name} at {endpoint.address}."
    card += f"\nLanguage: {language}" if language else ""
    fields = {"language": language, "response_format": "json"}
    estimate = estimates.of_transcript(audio, format)
    order = Order(endpoint, fields, transcript_stem(path), estimate, upload, source)
    return Prepared(Preview(card, "text"), order)


async def transcribe(context: ToolContext, order: Order) -> ToolResult:
    uploads = [order.upload] if order.upload else []
    try:
        reply = await service.post(
            context,
            order.endpoint,
            "/audio/transcriptions",
            order.fields,
            order.estimate,
            MAX_TRANSCRIPT_BYTES,
            uploads,
        )
        words = replace_surrogates(service.field_of(reply, "text", str).strip())
    except Fault as fault:
        raise service.explained(fault, order.endpoint) from None
    if not words:
        return ToolResult(f"No speech was found in {order.source}.")
    content = f"{words}\n".encode()
    path = await asyncio.to_thread(save, context, order.stem, "txt", content)
    # Redacted before it is cut, or half a secret would get through.
    shown = clip(await asyncio.to_thread(context.redact, words), SHOWN_CHARACTERS)
    return ToolResult(f"{shown}\n\nSaved {path} ({checksum(content)}).\nMade from {order.source}.")
