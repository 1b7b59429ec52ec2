"""Decides which spellings mean a missing value in each column."""

from seshat_jupyter.data.loading.decisions import Decision
from seshat_jupyter.data.loading.script import Script

# What pandas reads as missing unless it is told otherwise.
_DEFAULT = frozenset(
    {"", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"}
    | {"<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
)
# Namibia, North America, a category.
_OFTEN_DATA = frozenset({"NA", "None"})


def missing_spellings(decisions: list[Decision], script: Script) -> dict[str, set[str]]:
    typed = [d.column for d in decisions if d.kind in ("number", "date", "bool")]
    proven = {marker.strip() for column in typed for marker in column.markers}
    result = {}
    for decision in decisions:
        column = decision.column
        markers = set(column.markers)
        if decision.kind in ("empty", "other") or (
            decision.kind == "text" and "text" in column.written
        ):
            is_codes = "prose" not in column.examples and decision.kind == "text"
            meant = (_DEFAULT - _OFTEN_DATA) | (set() if is_codes else proven & _OFTEN_DATA)
            markers = {marker for marker in markers if marker.strip() in meant}
        if any(marker.strip() for marker in markers):
            script.note("has markers that are read as missing values", column.name)
        if (column.markers - markers) & _OFTEN_DATA:
            script.note("keeps a word that pandas would read as missing", column.name)
        result[column.name] = markers
    return result


def missing_arguments(
    decisions: list[Decision], spellings: dict[str, set[str]], *, complete: bool
) -> dict[str, object]:
    """Return the arguments with which read_csv and read_excel see just these spellings."""
    markers = {d.column.name: d.column.markers for d in decisions}
    kept = {marker for name in markers for marker in markers[name] - spellings[name]}
    arguments: dict[str, object] = {}
    if kept & _DEFAULT or not complete:
        arguments["keep_default_na"] = False
        wanted = {name: found | {""} for name, found in spellings.items()}
    else:
        wanted = {name: found - _DEFAULT for name, found in spellings.items()}
    everywhere = set().union(*wanted.values())
    # A flag such as x is a word in the other columns.
    if everywhere & kept or any(d.column.flags & everywhere for d in decisions):
        arguments["na_values"] = {name: sorted(found) for name, found in wanted.items() if found}
    elif everywhere:
        arguments["na_values"] = sorted(everywhere)
    return arguments
