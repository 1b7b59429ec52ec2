"""Turns the `%agent_call` lines that bind variables into plain code, for an export."""

import ast
import contextlib
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seshat_jupyter.analysis.cells import magic_call, parse_cell
from seshat_jupyter.analysis.constants import UnknownValueError, follow, value_of
from seshat_jupyter.analysis.magic_text import our_line_magics
from seshat_jupyter.analysis.names import Use, read_names, uses_in
from seshat_jupyter.analysis.table_paths import browser_page, is_url
from seshat_jupyter.analysis.tool_calls import RUNS_CODE, WrittenCall, read_call
from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.text import listed

_CHANGES_FOLDER = re.compile(r"(?m)\bchdir\(|^\s*%?cd\s+[^\s=]")
_COPY = re.compile(r"(?m)^(import hashlib, pathlib\n)?# A copy")
_MOST_CASES = 20
_SQL_IMPORTS = {name: f"import {name}" for name in ("duckdb", "pandas", "sqlalchemy")}
_SQL_IMPORTS["pd"] = "import pandas as pd"


@dataclass
class CallLog:
    """What the `%agent_call` lines that run code did in this kernel.

    Attributes:
        arguments: For each line of `load_table`, the different arguments that it has had.
        lines: For a position among all the code that ran, the line that ran it.
        queries: For each line of `sql_query`, the different code that it has amounted to.
        copies: For the arguments of a `load_table` that saved a copy, the code that last read it.
    """

    arguments: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    lines: dict[int, str] = field(default_factory=dict)
    queries: dict[str, set[str]] = field(default_factory=dict)
    copies: dict[str, str] = field(default_factory=dict)

    def add(self, line: str, tool: str, arguments: dict[str, Any], ran: Mapping[int, str]) -> None:
        """`ran` has its code, by position."""
        self.lines |= dict.fromkeys(ran, line.strip())
        if tool == "load_table" and ran and (copied := _COPY.search(code := [*ran.values()][-1])):
            self.copies[_key(arguments)] = code[copied.start() :]
        if tool == "sql_query":
            self.queries.setdefault(line.strip(), set()).update(ran.values())
        if tool == "load_table" and ran:
            earlier = self.arguments.setdefault(line.strip(), [])
            earlier += [arguments] * (arguments not in earlier)


def _key(arguments: Mapping[str, Any]) -> str:
    return repr(sorted((name, str(value)) for name, value in arguments.items()))


class _NotPlainError(Exception):
    """Its text says why."""


class PlainCalls:
    """Goes through a notebook's code cells in order: `enter` each, and then `rewrite` its magics.

    Attributes:
        obstacles: Why calls in the current cell stay as they are.
    """

    def __init__(self, sources: Sequence[str], folder: Path, log: CallLog) -> None:
        self.obstacles: list[str] = []
        self._folder, self._log = folder, log
        self._known: dict[str, object] = {}
        self._known_at: dict[str, list[dict[str, object]]] = {}  # By the line of a magic.
        self._in_functions: set[str] = set()
        uses = [use for source in sources for use in _uses(source)]
        self._read = read_names(uses)
        taken = any((use.name, use.action) == ("pd", "bind") for use in uses)
        self._pandas = "pandas" if taken else "pd"
        self._moves = any(map(_CHANGES_FOLDER.search, sources))

    def enter(self, source: str) -> None:
        self.obstacles = []
        tree = parse_cell(source) or ast.Module([], [])
        self._known_at = {}
        for statement in tree.body:
            follow(statement, self._known)
            for _, line, _ in filter(None, map(magic_call, ast.walk(statement))):
                self._known_at.setdefault(line, []).append(dict(self._known))
        kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        inner = (n for node in ast.walk(tree) if isinstance(node, kinds) for n in ast.walk(node))
        self._in_functions = {magic[1] for node in inner if (magic := magic_call(node))}

    def rewrite(self, indent: str, magic: str, line: str) -> str | None:
        """Return what stands for a magic, or None if it binds nothing that is needed."""
        call = read_call(line) if magic == "agent_call" else None
        if call is None or not (call.tool in RUNS_CODE or call.target in self._read):
            return None
        try:
            if call.target in self._read:
                raise _NotPlainError(f"other code uses its result, `{call.target}`")
            if (arguments := call.arguments) is None or call.line in self._in_functions:
                raise _NotPlainError("its arguments are unpacked, or it is inside a function")
            if call.tool == "run_python":
                return _python(call, arguments, indent)
            if call.tool == "sql_query":
                return self._query(call, indent) if "name" in arguments else None
            return textwrap.indent(self._table(call, arguments), indent, bool)
        except _NotPlainError as why:
            self.obstacles.append(str(why))
            load = 'get_ipython().extension_manager.load_extension("seshat_jupyter")'
            return f"{indent}{load}\n{indent}%agent_call {line}"

    def _query(self, call: WrittenCall, indent: str) -> str:
        # The code without its imports, which only the first run has.
        ran = {
            re.sub(r"\A(import .*\n)*", "", code) for code in self._log.queries.get(call.line, ())
        }
        if len(ran) != 1 or indent:
            raise _NotPlainError(
                "only a kernel knows its connection. Run it once, outside any loop, and use "
                "%agent_export there"
            )
        code = ran.pop()
        needed = [line for name, line in _SQL_IMPORTS.items() if re.search(rf"[ (]{name}\.", code)]
        return "\n".join([*needed, code])

    def _table(self, call: WrittenCall, arguments: Mapping[str, ast.expr]) -> str:
        lead = "import pandas as pd" if self._pandas == "pd" else "import pandas"
        varying = {key: node for key, node in arguments.items() if _names(node)}
        cases = list(self._log.arguments.get(call.line, []) if varying else [])
        for known in self._known_at.get(call.line, [{}]):
            with contextlib.suppress(UnknownValueError):
                cases.append({key: value_of(node, known) for key, node in arguments.items()})
        if not cases:
            names = listed(sorted({name for node in varying.values() for name in _names(node)}))
            raise _NotPlainError(
                f"only a kernel knows the value of {names or 'its arguments'}. Run the notebook, "
                "and use %agent_export there"
            )
        if not varying:
            return f"{lead}\n{self._load(cases[0])}"
        # How to read a file was decided for that file, so another must not pass unnoticed.
        tests = {" and ".join(_is(n, case[k]) for k, n in varying.items()): case for case in cases}
        if len(tests) > _MOST_CASES:
            raise _NotPlainError(f"it loads over {_MOST_CASES} different files")
        branches, failure = [], _NotPlainError()
        for test, case in tests.items():
            try:
                branches.append(f"if {test}:\n{textwrap.indent(self._load(case), '    ')}\n")
            except _NotPlainError as error:  # An earlier run may have used a file that is gone.
                failure = error
        if not branches:
            raise failure
        problem = "The code above reads only the files that it was exported for."
        return f'{lead}\n{"el".join(branches)}else:\n    raise ValueError("{problem}")'

    def _load(self, arguments: Mapping[str, Any]) -> str:
        from seshat_jupyter.data.loading import plan_load

        if code := self._log.copies.get(_key(arguments)):
            return code.rstrip()
        path = str(arguments.get("path"))
        if (
            is_url(path)
            or browser_page(path) is not None
            or path.lower().endswith((".pdf", ".docx"))
        ):
            raise _NotPlainError(
                "only a kernel knows its saved copy. Run it, and use %agent_export there"
            )
        options = dict(arguments)
        if isinstance(options.get("sheet"), int):
            options["sheet"] = str(options["sheet"])
        try:
            given, name = Path(options.pop("path")).expanduser(), options.pop("name")
            file = self._folder / given
            written = (file if self._moves else given).as_posix()
            return plan_load(file, name, written_as=written, pandas=self._pandas, **options).code
        except SeshatError as error:
            raise _NotPlainError(f"its file cannot be examined now. {error}".rstrip(".")) from None
        except (KeyError, TypeError, AttributeError):
            raise _NotPlainError("an argument is missing, or has the wrong type") from None


def _python(call: WrittenCall, arguments: Mapping[str, ast.expr], indent: str) -> str | None:
    scratch = arguments.get("scratch", ast.Constant(False))
    if "code" not in arguments or not isinstance(scratch, ast.Constant):
        raise _NotPlainError("it has no code, or may be rolled back")
    if scratch.value:
        return None
    code = call.text("code")
    # Indenting would change a string of several lines, and a cell magic needs a cell of its own.
    if code and not indent and not code.lstrip().startswith("%%"):
        return textwrap.dedent(code).strip("\n")
    return (
        f"{indent}exec(get_ipython().transform_cell({ast.unparse(arguments['code'])}), globals())"
    )


def _uses(source: str) -> list[Use]:
    calls = (read_call(line) for magic, line in our_line_magics(source) if magic == "agent_call")
    return uses_in(source) + [use for call in calls if call for use in uses_in(call.likeness())]


def _names(node: ast.expr) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _is(node: ast.expr, value: object) -> str:
    return f"str({ast.unparse(node)}) == {str(value)!r}"
