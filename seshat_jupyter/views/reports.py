"""Tables that magics and the command line print."""

from collections.abc import Sequence

from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.text import count
from seshat_jupyter.runtime.doctor import Check
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.views.cards import cost
from seshat_jupyter.views.html import Bundle, note, table

_LISTED_TURNS = 50


def usage_report(session: Session) -> Bundle:
    def figures(usage: Usage) -> list[str]:
        tokens = (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens)
        return [*(f"{number:,}" for number in tokens), cost(usage)]

    if not session.responses:
        return note("Nothing has been asked yet.")
    rows = [
        [str(number), response.model, *figures(response.usage), response.stop_reason]
        for number, response in list(enumerate(session.responses, 1))[-_LISTED_TURNS:]
    ]
    rows.append(["Total", count(len(session.responses), "turn"), *figures(session.usage), ""])
    return table(["Turn", "Model", "Input", "Of it cached", "Output", "Cost", "Ended"], rows)


def doctor_report(checks: Sequence[Check]) -> Bundle:
    problems = sum(check.status == "problem" for check in checks)
    title = f"Found {count(problems, 'problem')}." if problems else "Found no problems."
    return table(
        ["Check", "Status", "Detail"], [[c.name, c.status, c.detail] for c in checks], title
    )
