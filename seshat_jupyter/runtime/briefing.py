"""The user's message for a turn: the state of the kernel, what `@` attached, and the prompt."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.messages import Block, Image, Message, Text
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.core.text import CHARS_PER_TOKEN, clip, replace_surrogates
from seshat_jupyter.runtime.host import Host
from seshat_jupyter.runtime.runner import RanCell

MAX_ATTACHMENTS = 8
MAX_IMAGE_BYTES = 20_000_000

_MENTION = re.compile(r"""(?<![\w@])@(?:"([^"\n]+)"|([\w~./\\][\w./\\:-]*))""")
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


def brief(prompt: str, host: Host, model: ModelInfo) -> Message:
    """Build the message. This reads the namespace, so it runs on the thread that owns it."""
    variables = host.runner.variables()
    blocks: list[Block] = []
    if state := _kernel_state(prompt, variables, host.runner.recent_cells(), model.small):
        blocks.append(Text(state if model.small else f"<kernel_state>\n{state}\n</kernel_state>"))
    blocks += _attachments(prompt, variables, host.workspace, 400 if model.small else 1_500)
    blocks.append(Text(f"Question: {prompt}" if model.small and blocks else prompt))
    return Message(
        "user",
        tuple(
            Text(replace_surrogates(block.text)) if isinstance(block, Text) else block
            for block in blocks
            if model.sees_images or not isinstance(block, Image)
        ),
    )


def _kernel_state(
    prompt: str, variables: Mapping[str, object], cells: Sequence[RanCell], small: bool
) -> str:
    from seshat_jupyter.data.kinds import kind_of
    from seshat_jupyter.data.namespace import summarize_namespace

    words = re.findall(r"\w+", " ".join([prompt, *(c.source[:2_000] for c in reversed(cells))]))
    prefer = [word for word in dict.fromkeys(words) if word in variables]
    parts = []
    if small:
        # It mistakes the list of imports for a variable.
        variables = {name: v for name, v in variables.items() if kind_of(v) != "module"}
    if variables:
        budget = 350 if small else 1_200
        listed = summarize_namespace(variables, budget=budget, prefer=prefer, samples=small)
        parts.append(f"Variables:\n{listed}")
    # A small model copies any code that it is shown, so it only sees a cell that just failed.
    shown = [cell for cell in cells[-1:] if cell.failure] if small else cells
    if shown:
        parts.append("Latest cells, oldest first:\n" + "\n".join(map(_describe_cell, shown)))
    return "\n\n".join(parts)


def _describe_cell(cell: RanCell) -> str:
    text = f"In [{cell.number or ' '}]: {clip(cell.source.strip(), 600)}"
    return f"{text}\nIt failed:\n{clip(str(cell.failure), 600)}" if cell.failure else text


def _attachments(
    prompt: str, variables: Mapping[str, object], workspace: Path, budget: int
) -> Iterator[Block]:
    mentions = (quoted or bare.rstrip(".:-") for quoted, bare in _MENTION.findall(prompt))
    attached = 0
    for name in dict.fromkeys(filter(None, mentions)):
        if found := _variable(name, variables, budget) or _file(name, workspace, budget):
            text, images = found
            attached += 1
            if attached > MAX_ATTACHMENTS:
                text, images = f"Not attached: a prompt takes {MAX_ATTACHMENTS} at most.", ()
            yield Text(f'<attachment name="{name}">\n{text}\n</attachment>')
            yield from images


def _variable(
    name: str, variables: Mapping[str, object], budget: int
) -> tuple[str, tuple[Image, ...]] | None:
    from seshat_jupyter.data.lookup import resolve
    from seshat_jupyter.data.profile import profile

    try:
        described = profile(name, resolve(variables, name), budget=budget)
    except ToolError:
        return None
    return described.text, described.images


def _file(name: str, workspace: Path, budget: int) -> tuple[str, tuple[Image, ...]] | None:
    from seshat_jupyter.data.images import fit_image

    try:
        # The kernel may have changed folder since it started.
        places = [folder / Path(name).expanduser() for folder in (Path.cwd(), workspace)]
        path = next((place for place in places if place.is_file()), None)
    except (OSError, RuntimeError, ValueError):
        return None
    if path is None:
        return None
    try:
        size = path.stat().st_size
        heading = f"The file {path}, {size:,} bytes."
        if (kind := _IMAGES.get(path.suffix.lower())) and size <= MAX_IMAGE_BYTES:
            image = fit_image(path.read_bytes(), f"image/{kind}")
            return (heading, (image,)) if image else (f"{heading} It is not a usable image.", ())
        with path.open("rb") as file:
            start = file.read(budget * CHARS_PER_TOKEN)
    except OSError as error:
        return f"The file {path} cannot be read: {error.strerror}.", ()
    wide = start.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = start.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    if "\0" in text:
        return f"{heading} It is binary: open it with code.", ()
    return f"{heading} {'It starts:' if size > len(start) else 'Content:'}\n{text}", ()
