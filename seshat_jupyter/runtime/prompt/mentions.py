"""What `@` names in a prompt."""

import re
from pathlib import Path

MENTION = re.compile(r"""(?<![\w@])@(?="([^"\n]+)"|([\w~./\\][\w./\\:-]*))""")


def name_in(mention: re.Match[str]) -> str:
    return mention[1] or mention[2].rstrip(".:-")


def mentioned_names(prompt: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(name_in, MENTION.finditer(prompt)))))


def mentioned_file(name: str, workspace: Path) -> Path | None:
    try:
        # The kernel may have changed folder since it started.
        places = [folder / Path(name).expanduser() for folder in (Path.cwd(), workspace)]
        return next((place for place in places if place.is_file()), None)
    except (OSError, RuntimeError, ValueError):
        return None
