"""The notebook that hosts the agent. Its editor, not its file, holds the truth."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Protocol

Json = dict[str, Any]


class Bridge(Protocol):
    """A frontend that can read and change the open notebook. It is used on the main thread."""

    def read(self) -> Json:
        """Return the notebook as the editor has it, unsaved changes included."""

    def replace_cells(self, before: list[Json], after: list[Json]) -> None:
        """Turn the cells `before` into `after`, or raise `ToolError` if they have changed since.

        Cells compare by id and source, since the running cell's outputs keep changing. Those that
        are the same on both sides are left alone.
        """


class OpenNotebook(Protocol):
    """Its methods are used on the main thread."""

    @property
    def path(self) -> Path | None:
        """Where its file is, as far as can be told."""

    @property
    def environment(self) -> Mapping[str, str]:
        """The environment variables from before any of its cells changed them."""

    @property
    def kernel_id(self) -> str | None:
        """The id that a Jupyter Server knows the host's own kernel by."""

    @property
    def bridge(self) -> Bridge | None: ...

    def is_at(self, path: Path, cell_ids: Collection[str]) -> bool:
        """Tell whether the file at this real path, which has these cells, is this notebook."""

    def propose_cell(self, source: str) -> bool:
        """Offer a code cell below the running one, unrun. False means that nobody would see it."""
