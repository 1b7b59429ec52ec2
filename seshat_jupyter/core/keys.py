"""The variables that hold keys of ours, which no program that the agent starts may see."""

from collections.abc import Mapping

_PROVIDERS = (
    *("ANTHROPIC", "OPENAI", "GEMINI", "GOOGLE", "OPENROUTER", "AZURE_OPENAI", "DEEPSEEK"),
    *("OLLAMA", "DEV_TO", "SESHAT", "SESHAT_COMPLETION", "SESHAT_MEDIA"),
)
KEY_VARIABLES = frozenset(
    {"ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"}
    | {"SESHAT_NOTIFY", "SESHAT_HEADERS", "SESHAT_API_KEY_COMMAND"}
    | {f"{name}_API_KEY" for name in _PROVIDERS}
)


def without_keys(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in KEY_VARIABLES}
