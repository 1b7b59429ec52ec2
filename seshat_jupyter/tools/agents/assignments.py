"""The arguments that describe a subagent's task."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

AgentType = Literal["general", "explore", "bash", "plan", "guide", "browse", "verify"]


class Assignment(TypedDict):
    id: str
    prompt: str
    agent_type: NotRequired[AgentType]
    depends_on: NotRequired[list[str]]
    variables: NotRequired[list[str]]
    priority: NotRequired[int]
    max_turns: NotRequired[int]
