"""Which variables still have the header that they were loaded with.

Only the listed operations keep a header. Whatever else code does may make labels from values.
"""

import ast
import re
from collections.abc import Iterable
from enum import IntEnum

from seshat_jupyter.analysis.cells import PYTHON_MAGICS, magic_call, parse_cell
from seshat_jupyter.analysis.mutation import mutates
from seshat_jupyter.analysis.names import bound_names, uses_in
from seshat_jupyter.analysis.syntax import called_name, root_name
from seshat_jupyter.data.labels.naming import namings, written_names

_READS = re.compile(r"(read|scan)_(csv|table|fwf|excel|parquet|feather|ipc|stata|sql\w*|database)")
_LOADS = re.compile(r"(read|scan|load|fetch)\w*|connect|sql|execute")
_WRITES = re.compile(
    r"to_(csv|excel|parquet|feather|sql|json|pickle)|(write|sink)_\w+|dump|register"
)
_SQL_PIVOT = re.compile(r"(?is)\bpivot\b.{0,500}\b(on|for)\b|\bcrosstab\s*\(")
_KEEPS = re.compile(
    r"copy|clone|head|tail|sample|query|filter|where|drop\w*|unique|sort\w*|nlargest|nsmallest"
    r"|fill\w+|[fb]fill|replace|round|astype|cast|convert_dtypes|select_dtypes|assign|rename\w*"
    r"|set_axis|add_(prefix|suffix)|reset_index|melt|explode|sum|mean|median|min|max|count"
    r"|infer_objects|lazy|collect|df|to_(pandas|arrow)"
)
_KEEPS_WITH_EXPRESSIONS = ("select", "with_columns", "groupby", "group_by", "agg", "set_index")
_JOINS = ("merge", "merge_asof", "join", "concat", "from_pandas")
_MASKS = ("isin", "isna", "notna", "isnull", "notnull", "between", "contains", "duplicated")
_BUILTINS = {"list", "dict", "zip", "str", "range", "len", "sorted", "enumerate", "map"}


class Origin(IntEnum):
    """Where labels came from. Of two origins, the greater counts."""

    HEADER = 0
    UNSEEN = 1  # Code that is not at hand.
    ANY = 2


class Origins:
    """Reads code in the order that it ran."""

    def __init__(self) -> None:
        self.written: set[str] = set()
        self._tables: dict[str, Origin] = {}
        self._texts: dict[str, Origin] = {}  # Of variables, were they used as labels.
        self._bound_to: dict[str, ast.expr] = {}
        self._modules: set[str] = set()
        self._shared: set[str] = set()  # What another name may reach.
        self._relabelling: dict[str, set[str]] = {}  # Such functions, and what they mention.
        self._exported: set[str] = set()  # Where made labels were saved.
        self._unbound = Origin.UNSEEN

    @property
    def saved_made_labels(self) -> bool:
        return bool(self._exported)

    def of(self, name: str) -> Origin:
        is_output = re.fullmatch(r"_+\d*|Out", name)
        return self._tables.get(name, Origin.ANY if is_output else self._unbound)

    def read(self, source: str) -> None:
        try:
            for statement in (parse_cell(source) or ast.parse(source)).body:
                self._statement(statement)
        except (SyntaxError, ValueError):
            pass  # None of it ran.
        except (RecursionError, MemoryError):
            self._doubt(re.findall(r"\w+", source), Origin.ANY)

    def _statement(self, node: ast.AST, may_be_skipped: bool = False) -> None:
        magic = magic_call(getattr(node, "value", node))
        if isinstance(node, ast.Expr) and magic and magic[0] in PYTHON_MAGICS:
            self.read(magic[1])
            self.read(magic[2])
        elif isinstance(
            node, ast.For | ast.While | ast.If | ast.With | ast.Try | ast.ExceptHandler
        ):
            # The end of a loop's body comes before its start, too.
            for _ in range(2 if isinstance(node, ast.For | ast.While) else 1):
                for part in ast.iter_child_nodes(node):
                    if isinstance(node, ast.For) and part is node.target:
                        for name in _names(part):
                            self._tables[name], self._texts[name] = (
                                Origin.ANY,
                                self._text(node.iter),
                            )
                            self._shared.add(name)
                    else:
                        self._statement(part, may_be_skipped=True)
        elif not (magic and magic[0].startswith("agent")):
            self.written.update(written_names(node, self._bound_to))
            self._note_changes(node)
            self._note_bindings(node, may_be_skipped)

    def _note_bindings(self, node: ast.AST, may_be_skipped: bool) -> None:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                given = (self._text(label) for label, _ in namings(node))
                table, text = max([self._table(value), *given]), self._text(value)
                # The statement may have failed, and left the old value.
                most = Origin.ANY if may_be_skipped else Origin.UNSEEN
                self._tables[name] = max(table, min(self._tables.get(name, table), most))
                self._texts[name] = max(text, min(self._texts.get(name, text), most))
                self._bound_to[name] = value
                self._modules.discard(name)
                if isinstance(value, ast.Name):
                    self._shared |= {name, value.id}
            case ast.ImportFrom():
                pass
            case _:
                names = bound_names(uses_in(node))
                self._doubt(names, Origin.ANY)
                self._modules |= names if isinstance(node, ast.Import) else set()

    def _note_changes(self, node: ast.AST) -> None:
        parts, names = list(ast.walk(node)), _names(node)
        changed = [(table, self._text(label)) for label, table in namings(node) if table]
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            self._doubt(
                (n for p in parts if isinstance(p, ast.Global) for n in p.names), Origin.ANY
            )
            if any(origin for _, origin in changed) or any(type(p) is ast.Global for p in parts):
                self._relabelling[node.name] = names
        for function in names & self._relabelling.keys():
            self._doubt(names | self._relabelling[function], Origin.ANY)
        for table, origin in changed:
            name = root_name(table)
            is_indirect = name in self._shared or not isinstance(
                getattr(table, "value", table), ast.Name
            )
            self._doubt([name, *(self._shared if is_indirect else ())], origin)
        for part in parts:
            match part:
                case ast.List(items) | ast.Tuple(items) | ast.Dict(_, items):
                    self._shared |= {item.id for item in items if isinstance(item, ast.Name)}
                case ast.Subscript(ctx=ast.Store()):
                    self._texts[root_name(part)] = Origin.ANY
                case ast.Constant(str(text)) if _SQL_PIVOT.search(text):
                    self._exported.add("a database")
                case ast.Call():
                    self._note_call(part)

    def _note_call(self, call: ast.Call) -> None:
        name, owner = called_name(call), root_name(call)
        passed = {argument.id for argument in call.args if isinstance(argument, ast.Name)}
        if name in ("globals", "locals", "vars", "exec"):
            self._unbound = Origin.ANY
        if name == "exec" or (magic_call(call) or [""])[0] == "run":
            self._doubt(list(self._tables), Origin.UNSEEN)
        if mutates(call) and owner in self._texts:
            self._texts[owner] = max([self._texts[owner], *map(self._text, call.args)])
        if name in ("append", "extend") or (name == "insert" and len(call.args) == 2):
            self._tables[owner] = max([self.of(owner), *map(self._table, call.args[-1:])])
            self._shared |= passed
        elif _WRITES.fullmatch(name):
            receiver = getattr(call.func, "value", call)
            if owner in self._modules or name == "register" or self._table(receiver):
                self._exported |= self._place(call) | {"somewhere"}
        elif name not in (*_JOINS, *_BUILTINS, "print", "display") and not _KEEPS.fullmatch(name):
            for table in passed:  # It may add columns to what it is given.
                self._tables[table] = max(self.of(table), Origin.UNSEEN)

    def _doubt(self, names: Iterable[str], origin: Origin) -> None:
        for name in names if origin else ():
            self._tables[name], self._texts[name] = max(self.of(name), origin), Origin.ANY

    def _table(self, node: ast.expr) -> Origin:
        match node:
            case ast.Name(name):
                return self.of(name)
            case ast.List(items) | ast.Tuple(items):
                return max(map(self._table, items), default=Origin.HEADER)
            case ast.ListComp(item) | ast.GeneratorExp(item):
                loops = {name for loop in node.generators for name in _names(loop.target)}
                return Origin.ANY if root_name(item) in loops else self._table(item)
            case ast.Subscript(ast.Attribute(table, "loc" | "iloc"), key):
                # One row alone is named after its label.
                rows = key.elts[0] if isinstance(key, ast.Tuple) and key.elts else key
                return self._table(table) if self._picks_rows(rows) else Origin.ANY
            case ast.Subscript(table):
                return self._table(table)
            case ast.Call():
                return self._call(node)
        return Origin.ANY

    def _call(self, call: ast.Call) -> Origin:
        name, receiver = called_name(call), getattr(call.func, "value", None)
        if _LOADS.fullmatch(name) and (receiver or name not in self._tables):
            return self._loaded(call, receiver)
        is_method = receiver and getattr(receiver, "id", "") not in self._modules
        own = [self._table(receiver)] if receiver and is_method else []
        if name in _JOINS:
            others = [k.value for k in call.keywords if k.arg in ("left", "right", "other", "objs")]
            return max([*own, *map(self._table, call.args[:2] + others)], default=Origin.ANY)
        if own and name in _KEEPS_WITH_EXPRESSIONS:
            return max([*own, *(self._text(a, frozenset(self._modules)) for a in call.args)])
        if name in ("DataFrame", "LazyFrame") and len(call.args) == 1:
            source = root_name(call.args[0])
            if called_name(self._bound_to.get(source, call)) == "read_json":
                return self.of(source)  # As load_table reads records.
            keys = getattr(call.args[0], "keys", [None])
            return max((self._text(key) if key else Origin.ANY for key in keys), default=Origin.ANY)
        return own[0] if own and _KEEPS.fullmatch(name) else Origin.ANY

    def _loaded(self, call: ast.Call, receiver: ast.expr | None) -> Origin:
        name, owner, place = called_name(call), root_name(call), self._place(call)
        is_sql = re.search("sql|database|connect|execute", name)
        if is_sql:
            place |= {"a database", *re.findall(r"(?i)\b(?:from|join)\W+(\w+)", " ".join(place))}
        if place & self._exported:
            return Origin.ANY
        if receiver and owner in self._tables and owner not in self._modules:
            return max(self.of(owner), Origin.UNSEEN)
        if not _READS.fullmatch(name):
            # It may be given a table, as DuckDB is by a variable's name.
            given = place & self._tables.keys()
            return max([Origin.UNSEEN, *(self.of(n) for n in given if self._texts.get(n, True))])
        # A built query may spell out values, and several sheets come as a dict.
        is_built = is_sql and any(map(self._text, call.args[:1]))
        is_unsure = is_built or self._exported or "sheet_name=None" in ast.unparse(call)
        return Origin.UNSEEN if is_unsure else Origin.HEADER

    def _place(self, call: ast.Call) -> set[str]:
        """Return the variables, file names and queries that say where a call reads or writes."""
        given = call.args[-1:] if called_name(call) == "dump" else call.args[:1]
        given = given or [keyword.value for keyword in call.keywords]
        given += [self._bound_to[n] for node in given for n in _names(node) & self._bound_to.keys()]
        parts = [part for node in given for part in ast.walk(node)]
        texts = {str(part.value) for part in parts if isinstance(part, ast.Constant)}
        return (
            texts | {text.rpartition("/")[2] for text in texts} | set(map(root_name, given)) - {""}
        )

    def _picks_rows(self, key: ast.expr) -> bool:
        key = self._bound_to.get(getattr(key, "id", ""), key)
        is_logic = isinstance(getattr(key, "op", None), ast.Invert | ast.BitAnd | ast.BitOr)
        is_plain = isinstance(key, ast.Slice | ast.Compare | ast.List)
        return is_logic or is_plain or called_name(key) in _MASKS

    def _text(self, node: ast.AST, own: frozenset[str] = frozenset()) -> Origin:
        """Labels are safe if they are computed from nothing but literals and safe labels."""
        match node:
            case ast.Attribute(table, "columns"):
                return self._table(table)
            case ast.Name(name):
                is_safe = name in own or (name in _BUILTINS and name not in self._tables)
                return Origin.HEADER if is_safe else self._texts.get(name, Origin.ANY)
            case ast.Lambda(arguments):
                own |= {argument.arg for argument in arguments.args}
            case ast.ListComp() | ast.DictComp() | ast.GeneratorExp():
                own = own.union(*(_names(loop.target) for loop in node.generators))
        parts = (self._text(part, own) for part in ast.iter_child_nodes(node))
        return max(parts, default=Origin.HEADER)


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
