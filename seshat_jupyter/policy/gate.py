"""Decides whether a call runs, asks or is denied. The order of the checks is the policy."""

from collections.abc import Collection, Container, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy.grants import STANDING, Grant
from seshat_jupyter.policy.places import Place

if TYPE_CHECKING:
    from seshat_jupyter.policy.intent import Intent

REQUEST_PERMISSIONS = "request_permissions"
EXIT_PLAN_MODE = "exit_plan_mode"
PLANNING = "plan mode is on, so nothing may run or change until the user approves a plan"


class Verdict(NamedTuple):
    """What to do with a call.

    Attributes:
        action: `judge` means that a model may allow it, and otherwise it asks.
        by: What decided. `reason` explains an ask or a denial.
        once_only: A yes covers this call alone, because no grant would skip this ask.
        places: The sensitive places that the ask is about.
        granted: A grant allows it, so nobody has read this very call.
    """

    action: Literal["allow", "ask", "judge", "deny"]
    by: str = ""
    reason: str = ""
    once_only: bool = False
    places: tuple[Place, ...] = ()
    granted: bool = False


class Circumstances(NamedTuple):
    """All that bears on a call besides the call itself. `direct` is the host's own call."""

    settings: Settings
    grants: Sequence[Grant] = ()
    hook: Literal["allow", "ask"] | None = None
    hook_reason: str = ""
    hook_scripts: Collection[Path] = ()
    direct: bool = False
    variables: Container[str] = ()


def could_be_read_only(tool: Tool) -> bool:
    """A safe tool that is not read-only changes only the agent's own state."""
    return tool.read_only or tool.read_only_if is not None or tool.level == "safe"


def ends_planning(tool: Tool, settings: Settings) -> bool:
    """The way out of plan mode is open under every profile, which still binds afterwards."""
    return settings.plan_mode and tool.name == EXIT_PLAN_MODE and tool.family == "planning"


def refusal(intent: "Intent", settings: Settings) -> Verdict | None:
    """The checks that nothing overrides: no mode, hook, grant or person."""
    if rule := intent.first_match(settings.deny):
        reason = f"the rule {rule} forbids it"
        if rule.pattern and intent.command and not intent.command.understood:
            reason += f", or may: the command could not be fully read ({intent.command.reason})"
        return Verdict("deny", f"deny rule {rule}", reason)
    writes = any(place.writing for place in intent.places)
    harmless = (intent.read_only or intent.level == "safe") and not writes
    if harmless or ends_planning(intent.tool, settings):
        return None
    if settings.active_profile.read_only:
        by = f"profile {settings.profile}"
        return Verdict("deny", by, f"the {by} is read-only")
    return Verdict("deny", "plan mode", PLANNING) if settings.plan_mode else None


def judge(intent: "Intent", around: Circumstances) -> Verdict:
    settings = around.settings
    if settings.permission_mode == "never":
        around = around._replace(grants=[g for g in around.grants if g.id == STANDING])
    if refused := refusal(intent, settings):
        return refused
    for place, _ in intent.unopened(settings.allow, around.grants) if intent.tool.confined else ():
        inside = any(path.is_relative_to(intent.workspace) for path in (place.named, place.real))
        if place.writing and not inside:
            reason = f"{place.real} is outside the workspace. The user can open it with an allow "
            return Verdict("deny", "the workspace's bounds", f"{reason}rule or a grant")
    if around.direct:
        return Verdict("allow", "the host")
    if ends_planning(intent.tool, settings):
        # Whoever asked for a plan has asked to see it, whatever the mode, rules and grants say.
        return Verdict("ask", once_only=True)
    if around.hook == "ask":
        reason = f"a hook asks{': ' + around.hook_reason if around.hook_reason else ''}"
        return asking(Verdict("ask", reason=reason, once_only=True), "rules", settings)
    if settings.permission_mode == "bypass":
        return Verdict("allow", "bypass mode")
    if rule := intent.first_match(settings.ask):
        verdict = Verdict("ask", reason=f"the rule {rule} asks", once_only=True)
        return asking(verdict, "rules", settings)
    verdict = _unless_allowed(intent, around)
    if verdict.action != "ask":
        return verdict
    kind = "skill" if intent.tool.family == "skills" else "sandbox"
    return asking(verdict, REQUEST_PERMISSIONS if _is_request(intent) else kind, settings)


def _is_request(intent: "Intent") -> bool:
    return intent.tool.name == REQUEST_PERMISSIONS


def _unless_allowed(intent: "Intent", around: Circumstances) -> Verdict:
    settings = around.settings
    for place in intent.places:
        if why := place.protection(intent.workspace, around.hook_scripts):
            return Verdict("ask", reason=why, once_only=True, places=(place,))
    if around.hook == "allow":
        return Verdict("allow", "a hook")
    if _is_request(intent):
        return Verdict("ask", reason="it asks for wider rights", once_only=True)
    if unopened := intent.unopened(settings.allow, around.grants):
        places, reasons = zip(*unopened, strict=True)
        return Verdict("ask", reason="; ".join(reasons), places=places)
    if intent.level == "safe":
        return Verdict("allow", "its safe level")
    is_new = intent.binds and intent.binds not in around.variables
    if is_new and intent.level == "caution" and not (intent.connection or intent.hosts):
        return Verdict("allow", "its only reading into a new variable")
    if rules := intent.allowing_rules(settings.allow):
        return Verdict("allow", f"allow rule {', '.join(map(str, rules))}")
    if grant := intent.allowing_grant(around.grants):
        return Verdict("allow", f"grant {grant.id} ({grant})", granted=True)
    editing = any(place.writing for place in intent.places) and not (intent.command or intent.hosts)
    if settings.permission_mode == "accept_edits" and editing and intent.level == "caution":
        return Verdict("allow", "accept_edits mode")
    return Verdict("judge" if settings.permission_mode == "auto" else "ask")


def asking(verdict: Verdict, kind: str, settings: Settings) -> Verdict:
    """Some modes turn an ask into a denial."""
    why = f"it needs approval{' (' + verdict.reason + ')' if verdict.reason else ''}"
    if settings.permission_mode == "never":
        return Verdict("deny", "never mode", f"{why}, and the permission mode is never")
    if settings.permission_mode == "granular" and not getattr(settings, f"{kind}_approval"):
        return Verdict("deny", "granular mode", f"{why}, and {kind}_approval is off")
    return verdict
