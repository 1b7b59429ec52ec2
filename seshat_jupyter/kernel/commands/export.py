"""`%agent_export`."""

import contextlib
import json
from pathlib import Path

from seshat_jupyter.analysis.flags import flags_and_words
from seshat_jupyter.core.errors import ConfigError, ToolError
from seshat_jupyter.core.text import count, first_line
from seshat_jupyter.documents.ipynb.document import Document
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.store.export import convert
from seshat_jupyter.store.plain_calls import CallLog
from seshat_jupyter.tools.notebook.verification.live_code import LiveCode
from seshat_jupyter.views.html import AMBER, note

_AGAIN = "save the notebook and export again with --force."


def export(host: KernelHost, line: str) -> None:
    flags, words = flags_and_words("agent_export", line, most=1)
    own = host.editor.path
    source = Path(flags["notebook"]).expanduser() if "notebook" in flags else own
    if source is None:
        raise ConfigError("This kernel does not know its notebook. Name it: --notebook PATH")
    is_own = own is not None and own.resolve() == source.resolve()
    shown = _in_editor(host, source) if is_own else None
    converted = convert(source, shown, host.state.resources.get(CallLog))
    said = converted.write(source, Path(words[0]).expanduser() if words else None, "force" in flags)
    # A kernel that does not know its notebook is most likely asked for that very one.
    if shown or not (is_own or own is None or host.editor.is_at(source, converted.ids)):
        host.frontend.show(note(said))
    elif lacking := LiveCode(host.state).not_in(converted.originals):
        behind = (
            f"The export is from the last saved file, which lacks {count(len(lacking), 'cell')} "
            f"that ran here (deleted, edited or not saved yet). The latest: "
            f"{first_line(lacking[-1])}\nIf you have unsaved edits, {_AGAIN}"
        )
        host.frontend.show(note(f"{behind}\n{said}", AMBER))
    else:
        saved = f"It is from the last saved file. If you have unsaved edits, {_AGAIN}"
        host.frontend.show(note(f"{said}\n{saved}"))


def _in_editor(host: KernelHost, source: Path) -> Document | None:
    with contextlib.suppress(ToolError):  # The tab has gone, so the saved file is all there is.
        if bridge := host.editor.bridge:
            return Document.parse(json.dumps(bridge.read()).encode(), source.name)
    return None
