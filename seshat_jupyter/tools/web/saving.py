"""The rules for a file that a tool puts into the downloads folder under a name of its own."""

from dataclasses import replace

from seshat_jupyter.policy.addresses import WebError
from seshat_jupyter.policy.gate import refusal
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.tool_context import ToolContext

FOLDER = "downloads"


def require_open_folder(context: ToolContext) -> None:
    workspace = context.workspace
    folder = Place.of(FOLDER, workspace, True)
    if why := folder.sensitivity(workspace) or folder.protection(workspace, ()):
        raise WebError(f"Saving would need approval: {why}.")


def require_writable(context: ToolContext, place: Place) -> None:
    settings = context.settings
    intent = replace(context.intent, places=(place,), hosts=(), read_only=False)
    if verdict := refusal(intent, settings):
        raise WebError(f"Denied: {verdict.reason}.")
    asks = not context.direct and settings.permission_mode != "bypass"
    if asks and (rule := intent.first_match(rule for rule in settings.ask if rule.pattern)):
        raise WebError(f"The rule {rule} asks before that file is written.")
