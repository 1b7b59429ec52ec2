"""Under a wide grant, asks the person in the middle of a call, before what cannot be undone."""

import contextvars
import itertools
from typing import TYPE_CHECKING

from seshat_jupyter.core.approval import ApprovalRequest, Decision, as_decision
from seshat_jupyter.core.events import PermissionRequired
from seshat_jupyter.core.results import Preview
from seshat_jupyter.core.text import clip
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.policy.gate import Verdict, asking
from seshat_jupyter.runtime.state.session_state import TurnState

if TYPE_CHECKING:
    from seshat_jupyter.effects.effect import Effect

_SHOWN_CHARACTERS = 20_000


class Pause:
    """One for each call that runs on a grant. Each answer is None for a yes, or says why not."""

    def __init__(self, turn: TurnState, call_id: str, tool: str, arguments: Arguments) -> None:
        self._turn = turn
        self._ids = (f"{call_id}-pause{number}" for number in itertools.count(1))
        self._tool = tool
        self._arguments = arguments

    def ask_here(self, effect: "Effect", outside: contextvars.Context) -> str | None:
        """Ask from inside the running code. The host's callback runs `outside` of the step."""
        if not isinstance(request := self._request(effect), ApprovalRequest):
            return request
        turn, approver = self._turn, self._turn.session.host.on_approval
        turn.emit(PermissionRequired(request))
        with turn.clock_stopped():
            return self._settle(effect, approver and outside.run(approver, request))

    async def ask(self, effect: "Effect") -> str | None:
        async with self._turn.turn_to_ask():
            if not isinstance(request := self._request(effect), ApprovalRequest):
                return request
            return self._settle(effect, await self._turn.approve(request))

    def _request(self, effect: "Effect") -> ApprovalRequest | str | None:
        session, target = self._turn.session, f"{effect.kind} {effect.target}"
        if any(grant.target == target for grant in session.granted):
            return None
        session.privacy.learn_secrets()
        redact = session.privacy.redact
        verdict = asking(Verdict("ask"), "sandbox", self._turn.settings)
        if verdict.action == "deny":
            return f"{verdict.reason.capitalize()}."
        return ApprovalRequest(
            next(self._ids),
            self._tool,
            dict(self._arguments),
            "dangerous",
            Preview(clip(redact(effect.text), _SHOWN_CHARACTERS), effect.language),
            reason=redact(f"the code wants to {effect.action}"),
            target=redact(effect.target),
        )

    def _settle(self, effect: "Effect", answer: Decision | bool | None) -> str | None:
        session = self._turn.session
        if answer is None:
            return f"That needs approval, and nobody is there. {session.host.how_to_allow}".strip()
        if not (decision := as_decision(answer)).allow:
            why = f" Their reason: {decision.reason}" if decision.reason else ""
            return f"The user denied it.{why}"
        if decision.scope in ("turn", "session"):
            target = f"{effect.kind} {effect.target}"
            session.granted.add(decision.scope, self._tool, target=target)
        return None
