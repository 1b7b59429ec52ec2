"""The calls of Claude Code's tools that would do what one of our calls does."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from seshat_jupyter.core.results import PlannedWrite, Prepared
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.policy.intent import Intent
from seshat_jupyter.policy.places import Place
from seshat_jupyter.system.decoding import decode

MAX_FILES = 4_000

BASH = ("Bash",)
READ = ("Read",)
WRITE = ("Write",)
EDIT = ("Edit", "MultiEdit")
# Claude Code has no tool that moves or deletes, so a guard on either kind of change hears of those.
CHANGE = (*WRITE, *EDIT)
NOTEBOOK = ("NotebookEdit", *CHANGE)
WHOLE_NOTEBOOK = (*CHANGE, "NotebookEdit")
FETCH = ("WebFetch",)
AGENT = ("Agent", "Task")

# Our tool: Claude Code's names for it, and its fields with the arguments that they stand for.
COUNTERPARTS: dict[str, tuple[tuple[str, ...], dict[str, str]]] = {
    "bash": (BASH, {"command": "command"}),
    "monitor": (("Monitor", *BASH), {"command": "command"}),
    "ssh": (BASH, {"command": "command"}),
    "write_stdin": (BASH, {"command": "input"}),
    "job_output": (("TaskOutput", "BashOutput"), {"task_id": "job_id", "bash_id": "job_id"}),
    "job_kill": (("TaskStop", "KillShell"), {"task_id": "job_id", "shell_id": "job_id"}),
    "read_file": (READ, {"file_path": "path"}),
    "write_file": (WRITE, {"file_path": "path", "content": "content"}),
    "edit_file": (EDIT, {"file_path": "path", "old_string": "old_text", "new_string": "new_text"}),
    "notebook_read": ((*READ, "NotebookRead"), {"file_path": "notebook_path"}),
    "notebook_edit": (NOTEBOOK, {"file_path": "notebook_path", "new_source": "new_source"}),
    "notebook_write": (WHOLE_NOTEBOOK, {"file_path": "notebook_path"}),
    "notebook_create": (WHOLE_NOTEBOOK, {"file_path": "notebook_path"}),
    "glob": (("Glob",), {"path": "path"}),
    "list_directory": (("LS", "Glob"), {"path": "path"}),
    "tree": (("LS", "Glob"), {"path": "path"}),
    "grep": (("Grep",), {"path": "path", "-i": "ignore_case", "-C": "context"}),
    "web_fetch": (FETCH, {"url": "url"}),
    "web_search": (("WebSearch",), {"query": "query"}),
    "agent": (AGENT, {"prompt": "task", "subagent_type": "type"}),
    "spawn_agent": (AGENT, {"prompt": "prompt", "subagent_type": "agent_type"}),
    "resume_agent": (AGENT, {"prompt": "task"}),
    "ask_agent": (AGENT, {"prompt": "query", "subagent_type": "target_role"}),
    "coordinate": (AGENT, {}),
    "send_agent_message": (("SendMessage",), {"to": "agent_id"}),
    "ask_user_question": (("AskUserQuestion",), {}),
    "todo": (("TodoWrite",), {}),
    "lsp": (("LSP",), {"filePath": "file_path"}),
    "mcp_list_resources": (("ListMcpResourcesTool",), {}),
    "mcp_read_resource": (("ReadMcpResourceTool",), {}),
    **{
        name: ((name.title().replace("_", ""),), {})
        for name in (
            *("skill", "tool_search", "enter_plan_mode", "exit_plan_mode"),
            *("enter_worktree", "exit_worktree"),
            *("task_create", "task_get", "task_list", "task_update", "task_stop"),
        )
    },
}
# What these will run or change is known only from their plans.
PLANNED = ("apply_patch", "batch", "refactor", "run_tests", "verify_code")

_PATH_ARGUMENTS = ("path", "notebook_path")
_DO_MORE = ("ssh", "write_stdin")
_SHELL_CELL = re.compile(r"\s*%%(?:bash|sh|sx|system|!|script\s+\w*sh)(?!\w).*\n((?s:.*))")
_SHELL_LINE = re.compile(r"^[ \t]*(?:[\w, ]+=[ \t]*)?(?:!!?(?!=)|%sx |%system )(.+)", re.MULTILINE)


@dataclass(frozen=True)
class Equivalent:
    """One such call.

    Attributes:
        names: The tool, and then others whose hooks should hear of it too.
        sources: For each field that a hook may rewrite, the argument that it stands for.
        same: It is our whole call and no more, so a hook's allow carries over.
    """

    names: tuple[str, ...]
    fields: dict[str, Any]
    sources: Mapping[str, str] = field(default_factory=dict)
    same: bool = False

    @property
    def path(self) -> str | None:
        return self.fields.get("file_path") or self.fields.get("path")

    @property
    def writes(self) -> bool:
        return not set(CHANGE).isdisjoint(self.names)


def equivalents(
    intent: Intent, arguments: Arguments, urls: Sequence[str], plan: Prepared | None
) -> list[Equivalent]:
    """`arguments` are valid, and in JSON's types. This reads folders, so it blocks."""
    own = list(_counterparts(intent, arguments)) if _name(intent) in COUNTERPARTS else []
    found = [*own, *(Equivalent(BASH, {"command": c}) for c in _commands(intent, arguments, plan))]
    if not any("url" in each.fields for each in own):
        found += [Equivalent(FETCH, {"url": url, "prompt": ""}) for url in urls if url]
    if not intent.command:
        named = {each.fields.get("file_path") for each in own}
        files = (each for each in _files(intent, plan) if each.path not in named)
        found += islice(files, MAX_FILES + 1)
    return found


def _name(intent: Intent) -> str:
    """A person's tool may take a built-in one's name, with other arguments."""
    return "" if intent.tool.family == "user" else intent.tool.name


def _counterparts(intent: Intent, arguments: Arguments) -> Iterator[Equivalent]:
    name = intent.tool.name
    names, sources = COUNTERPARTS[name]
    fields = {theirs: arguments[ours] for theirs, ours in sources.items() if ours in arguments}
    if "Bash" in names and "timeout" in arguments:
        fields["timeout"] = round(arguments["timeout"] * 1_000)
    first = Equivalent(names, fields, sources, same=name not in _DO_MORE)
    for variant in _variants(name, arguments):
        each = replace(first, fields=fields | variant)
        keys = [key for key, ours in sources.items() if ours in _PATH_ARGUMENTS]
        if not (keys and intent.places):
            yield each
            continue
        if name.startswith("notebook"):
            keys.append("notebook_path")
        place = Place.of(arguments[sources[keys[0]]], intent.workspace, False)
        for path in dict.fromkeys((place.named, place.real)):
            yield replace(each, fields=each.fields | dict.fromkeys(keys, str(path)))


def _variants(name: str, arguments: Arguments) -> list[dict[str, Any]]:
    """Fields that stand for no one argument. A list of steps gives one call for each."""
    if name == "edit_file" and (edits := arguments.get("edits")):
        return [{"old_string": e["old_text"], "new_string": e["new_text"]} for e in edits]
    if name == "write_file" and (encoded := arguments.get("content_base64")):
        import base64

        try:
            return [{"content": _text(base64.b64decode(encoded))}]
        except ValueError:
            return [{"content": ""}]  # The tool will refuse it.
    if name == "coordinate":
        tasks = arguments["tasks"]
        return [{"prompt": t["prompt"], "subagent_type": t.get("agent_type", "")} for t in tasks]
    if name == "ask_user_question":
        options = [{"label": choice} for choice in arguments.get("choices") or ()]
        return [{"questions": [{"question": arguments["question"], "options": options}]}]
    if "NotebookEdit" in COUNTERPARTS[name][0]:
        steps = [arguments, *(arguments.get("ops") or ()), *(arguments.get("cells") or ())]
        new = "\n".join(filter(None, (s.get("new_source") or s.get("source") for s in steps)))
        return [{"new_source": new, **_new_text(new)}]
    return [{"prompt": ""}] if name == "web_fetch" else [{}]


def _commands(intent: Intent, given: Arguments, plan: Prepared | None) -> list[str]:
    """Claude Code does all of these through its shell."""
    if _name(intent) in COUNTERPARTS or intent.read_only:
        return []
    match _name(intent), given.get("action"):
        case "run_python" | "notebook_run", _:
            cell = _SHELL_CELL.match(given["code"])
            return [cell[1]] if cell else _SHELL_LINE.findall(given["code"].replace("\\\n", " "))
        case "run_tests" | "verify_code", _:
            return [plan.preview.text] if plan else []
        case "remove_file", _:
            return [shlex.join(["rm", *["-rf"] * bool(given.get("recursive")), given["path"]])]
        case "git_add", _:
            return [shlex.join(["git", "add", *given["paths"]])]
        case "git_commit", _:
            return [shlex.join(["git", "commit", "-m", given["message"]])]
        case "git_pr", "create":
            texts = ["--title", given.get("title", ""), "--body", given.get("body", "")]
            return ["git push", shlex.join(["gh", "pr", "create", *texts])]
        case "git_branch", str(action):
            verb = {
                "create": "checkout -b",
                "switch": "checkout",
                "abort_merge": "merge --abort",
                "delete": "branch -D" if given.get("force") else "branch -d",
            }.get(action, action)
            words = filter(None, (given.get("name"), given.get("start_point")))
            return [shlex.join(["git", *verb.split(), *words])]
    return [given["command"]] if intent.command and isinstance(given.get("command"), str) else []


def _files(intent: Intent, plan: Prepared | None) -> Iterator[Equivalent]:
    planned = plan.writes if plan and not intent.read_only else ()
    yield from map(_planned, planned)
    covered = {write.path for write in planned}
    for place in intent.places:
        for path in dict.fromkeys((place.named, place.real)):
            if not place.writing:
                if not path.is_dir() and intent.tool.name != "get_file_metadata":
                    yield Equivalent(READ, {"file_path": str(path)})
            elif path not in covered and not (planned and path.is_dir()):
                yield _changed(path)
    if _name(intent) in ("remove_file", "move_file", "copy_file"):
        yield from _inside(intent.places)


def _inside(places: Sequence[Place]) -> Iterator[Equivalent]:
    """What happens to a folder happens to each file in it, and to where that file lands."""
    source = places[0]
    for folder, _, names in () if source.named.is_symlink() else os.walk(source.real):
        for path in (Path(folder, name) for name in names):
            for place in places:
                there = place.real / path.relative_to(source.real)
                yield (
                    _changed(there)
                    if place.writing
                    else Equivalent(READ, {"file_path": str(there)})
                )


def _changed(path: Path) -> Equivalent:
    fields = {"file_path": str(path), **_new_text("")}
    if path.suffix != ".ipynb":
        return Equivalent(CHANGE, fields)
    return Equivalent(WHOLE_NOTEBOOK, fields | {"notebook_path": str(path)})


def _planned(write: PlannedWrite) -> Equivalent:
    if write.after is None:
        return _changed(write.path)
    path, new = {"file_path": str(write.path)}, _text(write.after)
    if write.before is None:
        return Equivalent(WRITE, path | {"content": new})
    before, after = _text(write.before).splitlines(True), new.splitlines(True)
    head = _shared(before, after)
    tail = _shared(before[head:][::-1], after[head:][::-1])
    old, new = ("".join(lines[head : len(lines) - tail]) for lines in (before, after))
    return Equivalent(EDIT, path | {"old_string": old, "new_string": new})


def _shared(one: list[str], other: list[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _new_text(text: str) -> dict[str, str]:
    """Under the fields of both Write and Edit, as a guard may look for either."""
    return {"content": text, "old_string": "", "new_string": text}


def _text(content: bytes) -> str:
    return decode(content) or ""
