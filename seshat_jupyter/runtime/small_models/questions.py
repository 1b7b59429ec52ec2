"""Tells a question about the data from a request to change it."""

import re

from seshat_jupyter.core.model import ModelInfo

_START = r"(?:^|[.?!\n]\s*)(?:(?:please|now|(?:can|could|would) you),? )*"
_ASKS = re.compile(
    rf"(?i)\b(?:what|which|who|whose|when|where|why|how)\b[^\n]*\?"
    rf"|{_START}(?:is|are|was|were|do|does|did|has|have|and)\b[^\n]*\?"
    rf"|{_START}(?:what|which|who|how|show|list|print|tell|give me|find|count|compare|describe"
    r"|summari[sz]e|plot|draw|chart|(?:compute|calculate) the)\b"
)
_CHANGES = re.compile(
    r"(?i)(?:^|[.?!,;:\n]\s*|\b(?:and|then|also|please|now|you|we|i|to|so) )"
    r"(?:add|append|assign|cast|change|clean|convert|correct|create|dedup\w*|delete|drop|encode"
    r"|fill|filter|fix|impute|insert|join|keep|load|lowercase|make|mark|merge|normali[sz]e|overwrite"
    r"|parse|put|read|remove|rename|reorder|replace|reset|save|scale|set|sort|split|store|strip"
    r"|swap|tidy|trim|turn|update|uppercase|write)\b"
    r"|\b(?:in.?place|new columns?|(?:as|in|into) an? (?:\S+ )?column)\b"
)
_LONGEST_PROMPT = 4_000


def is_question(prompt: str, model: ModelInfo) -> bool:
    """Whether the embedded model is to work on a copy. In doubt, it gets the table itself."""
    if not model.small or model.calls_tools or not model.label.startswith("local:"):
        return False
    prompt = prompt.strip()
    asks = len(prompt) <= _LONGEST_PROMPT and _ASKS.search(prompt)
    return bool(asks) and not _CHANGES.search(prompt)
