"""What subagents are told."""

import re
from pathlib import Path

from seshat_jupyter.runtime.prompt.mentions import MENTION, mentioned_file, name_in

READ_ONLY_TYPES = ("explore", "plan", "guide")

ROLES = {
    "general": "",
    "explore": "Find things out. You can only read.",
    "plan": "Look into the task and work out a plan in numbered steps. You can only read.",
    "guide": "Answer from documentation and source, and name what you rely on. You can only read.",
    "bash": "Do the task with shell commands.",
    "browse": "Do the task on the web, and give the addresses that you rely on.",
    "verify": "Check whether the work is right, by running it. Report faults; do not mend them.",
}

_SUBAGENT = (
    "You are a subagent. Another agent gave you the task below, and sees only your last message: "
    "make that a complete report, with the numbers. It may send more instructions, as <news>. "
    "Your Python runs in a kernel of your own, which has only the variables listed here. Whatever "
    "you leave running in the background is stopped when you report."
)


def instructions(agent_type: str, role: str) -> str:
    return " ".join(filter(None, [_SUBAGENT, ROLES[agent_type], role and f"Your role: {role}"]))


def without_attachments(prompt: str, workspace: Path) -> str:
    """`@file` attaches a file unasked, which only the person may do."""

    def plain(mention: re.Match[str]) -> str:
        return "" if mentioned_file(name_in(mention), workspace) else "@"

    while (changed := MENTION.sub(plain, prompt)) != prompt:
        prompt = changed
    return prompt
