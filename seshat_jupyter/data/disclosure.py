"""How much of the person's data a model may be told."""

from collections.abc import Callable
from dataclasses import dataclass


def always(variable: str, label: object) -> bool:
    return True


@dataclass(frozen=True, slots=True)
class Disclosure:
    """What descriptions of variables may contain.

    Attributes:
        values: False leaves only names, types, shapes and counts.
        shows_label: Whether a variable's column label, Series name, feature name, attribute name
            or table name may be shown. Labels can be made from values, as by `pivot`.
    """

    values: bool = True
    shows_label: Callable[[str, object], bool] = always


EVERYTHING = Disclosure()
