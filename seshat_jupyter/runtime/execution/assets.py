"""Tables, figures and image files that an answer can show."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.messages import Image
from seshat_jupyter.data.kinds import kind_of

MAX_IMAGE_BYTES = 20_000_000

_IMAGE_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


class Picture(NamedTuple):
    image: Image
    name: str

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        return {self.image.media_type: base64.b64decode(self.image.data)}

    def __repr__(self) -> str:
        return f"[image: {self.name}]"


class Displayed(NamedTuple):
    """Output from another kernel, whose widgets cannot work here."""

    data: dict[str, object]

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        return {kind: value for kind, value in self.data.items() if "widget" not in kind}

    def __repr__(self) -> str:
        return str(self.data.get("text/plain", f"[{', '.join(self.data)}]"))


def is_file_asset(name: str) -> bool:
    return Path(name).suffix.lower() in _IMAGE_TYPES


def read_image(path: Path) -> Image | None:
    """Return an image file in a size that models take, or None if it is not a usable one."""
    from seshat_jupyter.documents.images import fit_image

    if not path.is_file() or path.stat().st_size > MAX_IMAGE_BYTES:
        return None
    return fit_image(path.read_bytes(), f"image/{_IMAGE_TYPES[path.suffix.lower()]}")


def find_asset(name: str, variables: Mapping[str, object], workspace: Path) -> object:
    from seshat_jupyter.data.lookup import resolve
    from seshat_jupyter.data.profile import profile

    if is_file_asset(name):
        if image := read_image(workspace / Path(name).expanduser()):
            return Picture(image, name)
        raise ToolError(f"{name} is missing, or is not a usable image.")
    value = resolve(variables, name)
    if kind_of(value) in ("figure", "axes") and (images := profile(name, value).images):
        return Picture(images[0], name)
    if kind_of(value) not in ("frame", "series", "array"):
        raise ToolError(f"{name} is not a table or a figure. Put it in the text.")
    return value
