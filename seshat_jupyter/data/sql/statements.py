"""Reads a statement before an engine sees it. What is not understood is refused."""

import logging
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from seshat_jupyter.analysis import sql
from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.text import shorten

MOST_CHARACTERS = 100_000

_ROWS = frozenset(("select", "with", "values", "table", "from", "pivot", "unpivot"))
_REPORTS = frozenset(("explain", "show", "describe", "desc", "summarize"))
_CHANGES_ROWS = frozenset(("insert", "update", "delete", "merge", "replace", "with"))
_CHANGES_SCHEMA = frozenset(("create", "drop", "alter", "truncate", "comment", "grant", "revoke"))
_BEYOND_A_TRANSACTION = frozenset((
    "database", "tablespace", "system", "concurrently", "subscription", "secret",
))  # fmt: skip
_TRANSACTION = frozenset((
    "begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "prepare",
))  # fmt: skip
_LOCKS = re.compile(r"\bfor (no key |key )?(update|share)\b|\block in share mode\b")
_USE_EXECUTE = "Only sql_execute changes anything."


@cache
def _without_commands(tokenizer: type) -> type:
    """A command would swallow the rest of the statement as one token."""
    return type("Plain", (tokenizer,), {"COMMANDS": set()})


@dataclass(frozen=True)
class Statement:
    """One statement. `text` has no final semicolon."""

    text: str
    dialect: str

    @classmethod
    def of(cls, text: str, dialect: str) -> "Statement":
        if len(text) > MOST_CHARACTERS:
            raise PlainError(f"The statement has over {MOST_CHARACTERS:,} characters.")
        if "\0" in text:
            raise PlainError("The statement has a NUL character.")
        tokens = cls(text, dialect).tokens
        while tokens and tokens[-1].token_type.name == "SEMICOLON":
            text = text[: tokens.pop().start]
        if not tokens:
            raise PlainError("The statement is empty.")
        statement = cls(text.strip(), dialect)
        has_a_body = dialect == "sqlite" and "trigger" in statement.words[:3]
        if not has_a_body and (";" in statement.words or sql.is_several(statement.text)):
            raise PlainError("Give one statement at a time.")
        return statement

    @cached_property
    def tokens(self) -> list[Any]:
        import sqlglot

        try:
            reader = sqlglot.Dialect.get_or_raise(self._known_dialect)
            plain = _without_commands(reader.tokenizer_class)
            return list(plain(dialect=reader).tokenize(self.text))
        except sqlglot.errors.TokenError:
            raise PlainError("The statement has a quote or a comment that is not closed.") from None

    @cached_property
    def words(self) -> list[str]:
        """One for each token, in lower case. A string or a quoted name is a `?`."""
        return ["?" if is_quoted(token) else token.text.lower() for token in self.tokens]

    @cached_property
    def verb(self) -> str:
        return next((word for word in self.words if word != "("), "").partition(" ")[0]

    @cached_property
    def tree(self) -> Any:
        """None if it is not understood."""
        import sqlglot

        log = logging.getLogger("sqlglot")
        level = log.level
        log.setLevel(logging.CRITICAL)
        try:
            tree = sqlglot.parse_one(self.text, read=self._known_dialect)
        except Exception:
            return None
        finally:
            log.setLevel(level)
        return None if tree.find(sqlglot.exp.Command) else tree

    @property
    def names(self) -> list[str]:
        """Every word or quoted name that could be a table's or a column's."""
        found = (t for t in self.tokens if t.token_type.name == "IDENTIFIER" or not is_quoted(t))
        return list(dict.fromkeys(t.text for t in found if is_quoted(t) or t.text.isidentifier()))

    @property
    def functions(self) -> set[str]:
        """PostgreSQL also reads `(x).f` as `f(x)`."""
        words = ["", "", *self.words, ""]
        return {
            token.text.lower()
            for n, token in enumerate(self.tokens)
            if words[n + 3] == "(" or words[n : n + 2] == [")", "."]
            if is_quoted(token) or token.text.isidentifier()
        }

    @property
    def is_subquery(self) -> bool:
        """Whether it can stand inside another query."""
        return self.verb in _ROWS

    def require_a_query(self) -> None:
        if self.verb == "pragma":
            raise PlainError("Query a pragma as a table, as in pragma_table_info('t').")
        if self.verb not in _ROWS | _REPORTS:
            raise PlainError(f"{shorten(self.verb.upper(), 20)} is not a query. {_USE_EXECUTE}")
        words = " ".join(self.words)
        if sql.use_of(self.text) != "reads" or sql.use_of(f"select {words}") != "reads":
            raise PlainError(f"This statement may write, so it did not run. {_USE_EXECUTE}")
        explained = (word for word in self.words[1:] if word not in _EXPLAIN_OPTIONS)
        if self.verb == "explain" and next(explained, "") not in _ROWS:
            raise PlainError(f"Only a query can be explained here. {_USE_EXECUTE}")
        if _LOCKS.search(words) or re.search(r"(?i)\bu&[\"']|/\*[!M]", self.text):
            raise PlainError(
                "A query here takes no lock, and has no escaped name or active comment."
            )

    def require_to_be_understood(
        self, is_harmless: Callable[[str], bool] = lambda name: False
    ) -> None:
        """For an engine that cannot be made read-only. `is_harmless` judges a function by name."""
        from sqlglot import exp

        words = " ".join(self.words)
        if self.verb in ("show", "describe", "desc") and re.fullmatch(r"[\w ?.*]+", words):
            return
        if self.verb == "explain":
            start = next(t for t, w in zip(self.tokens, self.words, strict=True) if w in _ROWS)
            Statement(self.text[start.start :], self.dialect).require_to_be_understood(is_harmless)
            return
        # Engines differ from sqlglot on where such a comment ends.
        is_unclear = re.search(r"(--|#).*(\\\r?\n|\r(?!\n))", self.text)
        if self.tree is None or self.verb not in _ROWS or is_unclear:
            raise PlainError(
                "This query was not understood, so it did not run. Check its syntax, or write it "
                "more plainly."
            )
        if self.tree.find(exp.DML, exp.DDL, exp.Into, exp.Lock, exp.NextValueFor):
            raise PlainError(f"This statement may write, so it did not run. {_USE_EXECUTE}")
        is_a_batch = self.dialect == "tsql" and _TSQL_ACTIONS.intersection(self.words)
        if is_a_batch or "nextval" in map(str.lower, self.names) or re.search(_ACTIONS, words):
            raise PlainError(f"This statement may have side effects. {_USE_EXECUTE}")
        if any(name.startswith("read_") for name in self.functions):
            raise PlainError("To query a file, leave the connection out.")
        # With a schema before it, a function is not the built-in one of that name.
        refuse_functions({
            node.name.lower()
            for node in self.tree.find_all(exp.Anonymous)
            if isinstance(node.parent, exp.Dot)
            or (isinstance(node.parent, exp.Table) and node.parent.db)
            or not is_harmless(node.name.lower())
        })  # fmt: skip

    def require_no_transaction_control(self) -> None:
        if self.verb in _TRANSACTION:
            raise PlainError("Give just the change. It runs in a transaction of its own.")

    @property
    def can_roll_back(self) -> bool:
        if self.verb in _CHANGES_ROWS:
            return self.dialect in (*_WITH_TRANSACTIONAL_DDL, *_WITH_TRANSACTIONS)
        special = _BEYOND_A_TRANSACTION.intersection(self.words[1:4])
        return (
            self.verb in _CHANGES_SCHEMA and not special and self.dialect in _WITH_TRANSACTIONAL_DDL
        )

    @property
    def _known_dialect(self) -> str | None:
        import sqlglot

        return self.dialect if sqlglot.Dialect.get(self.dialect) else None


_EXPLAIN_OPTIONS = frozenset((
    "(", ")", ",", "analyze", "analyse", "verbose", "costs", "buffers", "timing", "summary",
    "format", "json", "text", "query", "plan", "true", "false", "on", "off", "extended",
    "formatted",
))  # fmt: skip
# Spark pipes rows through a program with USING 'command', and MySQL sets a variable with :=.
_ACTIONS = r"\busing \?|:="
# T-SQL needs no semicolon between statements, so sqlglot can take one for an alias.
_TSQL_ACTIONS = frozenset((
    "exec", "execute", "commit", "rollback", "checkpoint", "shutdown", "reconfigure", "revert",
    "setuser", "kill", "dbcc", "updlock", "xlock", "tablockx", "holdlock",
))  # fmt: skip
_WITH_TRANSACTIONAL_DDL = ("sqlite", "postgres", "duckdb")
_WITH_TRANSACTIONS = ("mysql", "tsql", "oracle", "snowflake", "redshift")


def is_quoted(token: Any) -> bool:
    kind = str(token.token_type.name)
    return kind == "IDENTIFIER" or kind.endswith("STRING")


def refuse_functions(names: Collection[str]) -> None:
    if names:
        raise PlainError(
            f"{shorten(min(names), 60)}() may have side effects, so the query did not run. "
            "Use sql_execute or run_python for it."
        )


def quoted(*names: str | None, mark: str = '"') -> str:
    return ".".join(mark + name.replace(mark, mark * 2) + mark for name in names if name)
