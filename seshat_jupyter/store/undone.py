"""Which kept blocks belong to a turn that was undone, so that no kernel replays them."""

import contextlib

from seshat_jupyter.core.cell_ids import are_comparable
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.store.records import read_records, write_record

_NAME = "undone"

# What could not be written yet. None takes a mark away.
_unsaved: dict[str, str | None] = {}


def is_marked(key: str, cell_id: str | None) -> bool:
    marks = dict(_unsaved)
    with contextlib.suppress(ConfigError):  # A notebook runs without its owner's home.
        marks = read_records(_NAME) | marks
    cell = marks.get(key)
    return cell is not None and (cell == cell_id or not are_comparable(cell, cell_id))


def mark(key: str, cell_id: str | None, undone: bool) -> None:
    if undone or is_marked(key, cell_id):
        _unsaved[key] = (cell_id or "") if undone else None
        save()


def save() -> str:
    """Write the marks that wait. Return why that failed, if it did."""
    try:
        for key in list(_unsaved):
            write_record(_NAME, key, _unsaved[key])
            del _unsaved[key]
    except (OSError, ConfigError) as error:
        return getattr(error, "strerror", None) or str(error)
    return ""
