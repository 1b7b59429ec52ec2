"""What a model is told about one variable."""

from dataclasses import dataclass

from seshat_jupyter.core.messages import Image
from seshat_jupyter.core.text import replace_surrogates, shorten
from seshat_jupyter.data.brief import Lens, brief
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.data.namespace import summarize_namespace


@dataclass(frozen=True, slots=True)
class Profile:
    text: str
    images: tuple[Image, ...] = ()


def headline(name: str, value: object, disclosure: Disclosure = EVERYTHING) -> str:
    return replace_surrogates(f"{shorten(name, 80)}: {brief(value, Lens.on(name, disclosure))}")


def profile(
    name: str, value: object, *, budget: int = 1200, disclosure: Disclosure = EVERYTHING
) -> Profile:
    return Profile(
        summarize_namespace({name: value}, budget=budget, disclosure=disclosure, samples=True)
    )
