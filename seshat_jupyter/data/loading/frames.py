"""The part of the code that read_csv and read_excel share: types, missing values, clean-up."""

from collections.abc import Collection

from seshat_jupyter.data.loading.conversions import conversion
from seshat_jupyter.data.loading.decisions import Decision
from seshat_jupyter.data.loading.footer import drop_comments, drop_footer
from seshat_jupyter.data.loading.grid import Grid
from seshat_jupyter.data.loading.missing import missing_arguments, missing_spellings
from seshat_jupyter.data.loading.script import literal

# pandas infers types for each block of about this many cells, and warns if they differ.
_BLOCK_CELLS = 2**18


def write_types(
    grid: Grid, decisions: list[Decision], native: Collection[str], *, complete: bool
) -> None:
    """Finish the script. pandas reads the `native` columns rightly with no conversion.

    No column above a footer is native, since pandas reads the footer too.
    """
    script = grid.script
    large = not complete or (grid.rows + grid.spacers) * len(decisions) > _BLOCK_CELLS
    dtypes: dict[str, str] = {}
    casts: dict[str, str] = {}
    for decision in decisions:
        column = decision.column
        if decision.kind == "empty" and complete:
            continue
        if column.name in native:
            if cast := _cast(decision, grid):
                casts[column.name] = cast
                if large and decision.kind == "bool":
                    dtypes[column.name] = "boolean"
            if not complete:
                dtypes[column.name] = "boolean" if decision.kind == "bool" else "float64"
            continue
        mixed = bool(column.stored) and decision.kind != "text"
        is_plainly_text = decision.kind == "text" and "word" in column.examples
        is_iso = decision.kind == "date" and all(f.startswith("ISO") for f in decision.formats)
        if large or grid.has_extras or column.stored or not (is_plainly_text or is_iso):
            dtypes[column.name] = "object" if mixed else "str"
        script.convert(column.name, conversion(decision, script, mixed=mixed))
    if dtypes:
        everywhere = len(dtypes) == len(decisions) > 1 and set(dtypes.values()) == {"str"}
        script.arguments["dtype"] = "str" if everywhere else dtypes
    spellings = missing_spellings(decisions, script)
    script.arguments.update(missing_arguments(decisions, spellings, complete=complete))
    if grid.comments:
        drop_comments(grid)
    if grid.footer:
        drop_footer(grid)
    grid.tidy(complete=complete)
    if casts:
        script.chain(f"astype({literal(casts)})")


def _cast(decision: Decision, grid: Grid) -> str | None:
    """Return the type that gaps or empty rows make pandas lose."""
    if decision.kind == "bool" and (decision.column.has_gaps or grid.spacers):
        return "boolean" if decision.column.has_gaps else "bool"
    if decision.is_whole and grid.spacers and not decision.column.has_gaps:
        return None if "stored long" in decision.column.examples else "int64"
    return None
