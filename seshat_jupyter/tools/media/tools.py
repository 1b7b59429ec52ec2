"""Tools that make images and speech. Each checks its call first, and runs what that prepared."""

from typing import Literal

from seshat_jupyter.core.results import Prepared, ToolResult
from seshat_jupyter.core.tool import Arguments, tool
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.media.needs import (
    a_model,
    image_targets,
    speech_targets,
    transcript_targets,
)

SECONDS = 180


async def _prepare_image(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.media.images import prepare

    return await prepare(context, context.intent.tool.signature.defaults | arguments)


async def _prepare_speech(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.media.speech import prepare_speech

    return await prepare_speech(context, context.intent.tool.signature.defaults | arguments)


async def _prepare_transcript(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.media.speech import prepare_transcript

    return await prepare_transcript(context, context.intent.tool.signature.defaults | arguments)


# None is `undoable`: undo removes the files, but must still say that a request was sent.
@tool(
    family="media",
    needs_setting=a_model("image_model", "gpt-image-1.5"),
    targets=image_targets,
    prepare=_prepare_image,
    timeout=SECONDS,
)
async def generate_image(
    context: ToolContext,
    prompt: str,
    count: int = 1,
    size: str | None = None,
    model: str | None = None,
) -> ToolResult:
    """Generate a picture, illustration or logo from a text description, and save the image.

    Args:
        count: 1 to 4.
        size: Such as 1024x1024 or 1536x1024.
        model: Only if the user names one.
    """
    from seshat_jupyter.tools.media.images import make

    return await make(context, context.prepared)


@tool(
    family="media",
    needs_setting=a_model("image_model", "gpt-image-1.5", uploads="image"),
    targets=image_targets,
    prepare=_prepare_image,
    timeout=SECONDS,
)
async def edit_image(
    context: ToolContext,
    prompt: str,
    image_asset_ids: list[str] | None = None,
    count: int = 1,
    size: str | None = None,
    model: str | None = None,
) -> ToolResult:
    """Change or combine existing images or photos as a prompt describes, and save a new image.

    Args:
        image_asset_ids: Up to 8 file paths or figure variables. By default, this turn's one image.
        count: 1 to 4.
        size: Such as 1024x1024 or 1536x1024.
        model: Only if the user names one.
    """
    from seshat_jupyter.tools.media.images import make

    return await make(context, context.prepared)


@tool(
    family="media",
    aliases=["generate_audio"],
    needs_setting=a_model("speech_model", "gpt-4o-mini-tts"),
    targets=speech_targets,
    prepare=_prepare_speech,
    timeout=SECONDS,
)
async def text_to_speech(
    context: ToolContext,
    input: str,
    voice: str = "alloy",
    instructions: str | None = None,
    format: Literal["mp3", "wav", "pcm", "opus", "aac", "flac"] = "mp3",
    speed: float = 1.0,
) -> ToolResult:
    """Read text aloud: turn it into spoken audio with a chosen voice, and save the narration.

    Args:
        input: The words to say, up to 4,096 characters.
        instructions: Tone, accent or pace.
        speed: 0.25 to 4.
    """
    from seshat_jupyter.tools.media.speech import speak

    return await speak(context, context.prepared)


@tool(
    family="media",
    needs_setting=a_model("transcription_model", "gpt-4o-transcribe", uploads="audio"),
    targets=transcript_targets,
    prepare=_prepare_transcript,
    timeout=SECONDS,
)
async def speech_to_text(
    context: ToolContext, path: str, language: str | None = None
) -> ToolResult:
    """Transcribe an audio recording, such as an interview or voice memo, and save the transcript.

    Args:
        language: A code such as en. By default it is detected.
    """
    from seshat_jupyter.tools.media.speech import transcribe

    return await transcribe(context, context.prepared)
