"""The images that come with a prompt from the sidebar."""

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.messages import Image
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.kernel.link import Json
from seshat_jupyter.runtime.state.models import choose_model


def pasted_images(given: list[Json], settings: Settings) -> tuple[Image, ...]:
    """A refusal comes before the turn, so the prompt and its images go back to the person."""
    from seshat_jupyter.documents.images import fit_image

    if given and settings.privacy == "schema":
        raise SeshatError(
            "Under schema privacy no image is sent, since it may show values. Remove it to go on."
        )
    if given and choose_model(settings).provider == "local":
        raise SeshatError(
            "The embedded model cannot see images. Remove it, or pick another model in Settings."
        )
    images = []
    for each in given:
        if (image := fit_image(each["url"], "image/png")) is None:
            raise SeshatError(f"{each['name']} is not a usable image.")
        images.append(image)
    return tuple(images)
