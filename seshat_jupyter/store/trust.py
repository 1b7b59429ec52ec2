"""Which projects' settings the person has trusted. Trust covers exact content, scripts included."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from seshat_jupyter.core.hooks import Hook, parse_hooks
from seshat_jupyter.core.settings import Layer, Settings
from seshat_jupyter.store.records import read_records, write_record

SKILL_FOLDERS = (".seshat/skills", ".agents/skills", ".claude/skills")
MCP_FILES = (".mcp.json", ".seshat/mcp.json")

_FOLDERS = (".seshat/hooks", *SKILL_FOLDERS)
_TRUSTED = "trust"
_STRICTEST = {
    "permission_mode": "never",
    "plan_mode": True,
    "privacy": "schema",
    "save_sessions": False,
    "shell_sandbox": True,
    "channel_turns": False,
    "inline_completion": False,
}
_WRITTEN_BY_HOOKS = (".log", ".jsonl", ".out")
_PROJECT_VARIABLE = re.compile(r"\$\{?(SESHAT_PROJECT_DIR|SESHAT_CWD|CLAUDE_PROJECT_DIR|PWD)\}?")


def needs_no_trust(name: str, value: object, user: Layer) -> bool:
    """Tell whether a project's setting can only make things stricter than the user's own."""
    if name.startswith("max_") or name == "tool_timeout":
        own = user.parsed.get(name, getattr(Settings, name))
        return isinstance(value, int | float) and (own is None or value <= own)
    if name == "profile":
        return value == "review" and "profile" not in user.values
    if name.endswith("_approval"):
        return value is False
    return name in ("ask", "deny") or (name in _STRICTEST and value == _STRICTEST[name])


def hook_scripts(workspace: Path, hooks: Iterable[Hook]) -> Iterator[Path]:
    """Yield the files that hook commands name, except the logs that they write."""
    for hook in hooks:
        command = _PROJECT_VARIABLE.sub(".", re.sub(r">+\s*\S+", " ", hook.command or ""))
        words = re.findall(r"""(?:"[^"]*"|'[^']*'|[^\s;|&()<>"'])+""", command)
        if hook.args is not None:
            words = [_PROJECT_VARIABLE.sub(".", word) for word in (str(hook.command), *hook.args)]
        for word in words:
            path = workspace / Path(re.sub("[\"']", "", word))
            try:
                if path.is_file() and path.suffix not in _WRITTEN_BY_HOOKS:
                    yield path.resolve()
            except (OSError, ValueError):
                continue


def project_files(workspace: Path) -> list[Path]:
    """List what comes under a project's trust, beside its settings and the scripts they name."""
    found = [path for folder in _FOLDERS for path in (workspace / folder).rglob("*")]
    found += [workspace / name for name in MCP_FILES]
    return sorted(path for path in found if path.is_file() and "__pycache__" not in path.parts)


def fingerprint(workspace: Path, project: Layer, text: str) -> str:
    hooks = [*project.parsed.get("pre_tool_hooks", ()), *project.parsed.get("post_tool_hooks", ())]
    if command := project.parsed.get("api_key_command"):
        hooks += parse_hooks([{"command": command}])
    files = set(project_files(workspace))
    files |= {path for path in hook_scripts(workspace, hooks) if workspace in path.parents}
    digest = hashlib.sha256(text.encode())
    for path in sorted(path for path in files if "__pycache__" not in path.parts):
        with path.open("rb") as file:
            digest.update(bytes(path) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def trusted_content(workspace: Path) -> str | None:
    """Return the fingerprint that the person last trusted, if they ever have."""
    return read_records(_TRUSTED).get(str(workspace))


def trust(workspace: Path, content: str) -> None:
    write_record(_TRUSTED, str(workspace), content)
