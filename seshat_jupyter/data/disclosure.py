"""How much of the person's data a model may be told."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


def always(variable: str, label: object) -> bool:
    return True


def never(name: str, samples: Sequence[object]) -> bool:
    return False


class Disclosure(NamedTuple):
    """What descriptions of variables may contain.

    Attributes:
        values: False leaves only names, types, shapes and counts.
        shows_label: Whether a variable's column label, Series name, feature name, attribute name
            or table name may be shown. Labels can be made from values, as by `pivot`.
        is_secret: Whether a variable or column holds secrets, by its name and some of its values.
    """

    values: bool = True
    shows_label: Callable[[str, object], bool] = always
    is_secret: Callable[[str, Sequence[object]], bool] = never


EVERYTHING = Disclosure()
