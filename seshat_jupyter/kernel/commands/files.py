"""The magic that lists and restores saved versions of files."""

import time
from collections.abc import Sequence
from pathlib import Path

from seshat_jupyter.analysis.flags import flags_and_words
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import count, shorten, size_text
from seshat_jupyter.effects.saved_versions import Saved
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.runtime.undo.saved_files import restore_version, saved_versions
from seshat_jupyter.store.workspace.safe_paths import short_name
from seshat_jupyter.views.html import Bundle, note, stacked, table, visible

_LISTED = 50


def files(host: KernelHost, line: str) -> None:
    require_person("use %agent_files")
    flags, words = flags_and_words("agent_files", line, most=1)
    session, workspace = host.state, host.state.host.workspace
    path = Path(words[0]).expanduser() if words else None
    versions = saved_versions(workspace, path)
    of = f" of {words[0]}" if words else ""
    if (id := flags.get("restore")) is None:
        nothing = note(f"There is no saved version{of}.")
        host.frontend.show(_report(versions, workspace) if versions else nothing)
        return
    if (saved := next((each for each in versions if each.id == id), None)) is None:
        raise ConfigError(
            f"No saved version{of} has the id {shorten(id, 40)!r}. %agent_files lists the ids."
        )
    restore_version(session, saved)
    name = short_name(saved.path, workspace)
    said = f"Restored {name} as it was before {_moment(saved)}. %agent_undo takes that back."
    host.frontend.show(note(said))


def _report(versions: Sequence[Saved], workspace: Path) -> Bundle:
    rows = [
        [each.id, visible(short_name(each.path, workspace)), _moment(each), size_text(each.size)]
        for each in versions[:_LISTED]
    ]
    said = "Put one back with %agent_files --restore ID."
    if len(versions) > _LISTED:
        said += f" For the {count(len(versions) - _LISTED, 'older one')}, name a file or a folder."
    return stacked(table(["Id", "File", "As it was before", "Size"], rows), note(said))


def _moment(saved: Saved) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(saved.time))
