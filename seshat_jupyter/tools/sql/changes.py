"""`sql_execute`: the statement runs in a transaction, and counts once the person has seen it."""

import contextlib
import threading
from collections.abc import Iterator

from seshat_jupyter.core.approval import ApprovalRequest, Decision, as_decision
from seshat_jupyter.core.events import PermissionRequired
from seshat_jupyter.core.messages import Reason
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import count
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.data.connections import driver_of
from seshat_jupyter.data.sql.database import Database
from seshat_jupyter.data.sql.effect import Outcome, try_out
from seshat_jupyter.data.sql.opening import Opened
from seshat_jupyter.data.sql.statements import Statement
from seshat_jupyter.data.sql.waiting import within
from seshat_jupyter.effects.effect import Effect
from seshat_jupyter.runtime.internals import runs_unasked, turn_of
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.checkpoints import WHOLE_STEP, Step
from seshat_jupyter.tools.sql.failures import explained
from seshat_jupyter.tools.sql.rows import Shown
from seshat_jupyter.tools.sql.sources import connected, dialect_for

SILENCE_SECONDS = 300.0

_AT_ONCE = "It cannot be rolled back, so it counts as soon as it runs."


def plan(context: ToolContext, arguments: Arguments) -> Prepared:
    connection = arguments["connection"]
    statement = Statement.of(arguments["statement"], dialect_for(context, connection))
    statement.require_no_transaction_control()
    undoable = _can_roll_back(statement, context.namespace[connection])
    said = "You will see its effect before it is committed." if undoable else _AT_ONCE
    preview = Preview(arguments["statement"], "sql", "statement")
    return Prepared(preview, statement, note=f"on {connection}. {said}", final=not undoable)


def _can_roll_back(statement: Statement, source: object) -> bool:
    is_plain_ibis = driver_of(source) == "ibis" and not driver_of(getattr(source, "con", None))
    return statement.can_roll_back and not is_plain_ibis


def run(context: ToolContext, connection: str) -> ToolResult:
    statement: Statement = context.prepared
    seconds = context.settings.tool_timeout
    with explained(context), connected(context, connection, None) as found:
        database = found.database
        database.require_nothing_pending()
        if not _can_roll_back(statement, found.source):
            with explained(context, database, statement), database.outside_a_transaction():
                outcome = Outcome(within(seconds, database, lambda: database.change(statement)))
            return _done(context, found, statement, outcome)
        with (
            explained(context, database, statement, "Nothing was changed. "),
            _Open(database) as transaction,
        ):
            outcome = within(seconds, database, lambda: try_out(database, statement))
            decision = _ask(context, statement, connection, outcome, transaction)
            if decision and decision.allow and transaction.end(commit=True):
                return _done(context, found, statement, outcome)
    return _rolled_back(decision)


def _rolled_back(decision: Decision | None) -> ToolResult:
    why, reason = "Nobody answered in time.", None
    if decision and not decision.allow:
        why, reason = "The user chose that, having seen its effect.", Reason("declined")
        why += f" Their reason: {decision.reason}" * bool(decision.reason)
    said = f"Rolled back, so nothing was changed. {why}"
    return ToolResult(said, is_error=True, without_values=said, reason=reason)


class _Open:
    """A transaction that ends once, on whichever thread comes first."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._ended = False

    def __enter__(self) -> "_Open":
        return self

    def __exit__(self, *exception: object) -> None:
        self.roll_back()

    def end(self, commit: bool) -> bool:
        with self._lock:
            if self._ended:
                return False
            self._database.end(commit)
            self._ended = True
            return True

    def roll_back(self) -> None:
        with contextlib.suppress(Exception):  # An error may have ended it already.
            self.end(commit=False)

    @contextlib.contextmanager
    def expiring(self, seconds: float) -> Iterator[threading.Event]:
        """A host that asks by other means than our cards does not stop waiting."""
        late = threading.Event()

        def expire() -> None:
            late.set()
            self.roll_back()

        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        try:
            yield late
        finally:
            timer.cancel()


def _ask(
    context: ToolContext,
    statement: Statement,
    connection: str,
    outcome: Outcome,
    transaction: _Open,
) -> Decision | None:
    """Ask whether to commit. None means that no answer came in time."""
    turn = turn_of(context)
    if runs_unasked(context):
        return Decision(True)
    request = ApprovalRequest(
        f"{context.call_id}-commit",
        "sql_execute",
        {"statement": statement.text, "connection": connection},
        "dangerous",
        Preview(_report(context, outcome), "text"),
        reason=f"not yet committed on {connection}",
        once_only=True,
        target=connection,
        seconds=SILENCE_SECONDS,
    )
    turn.emit(PermissionRequired(request))
    approver = turn.session.host.on_approval
    with turn.clock_stopped(), transaction.expiring(SILENCE_SECONDS) as late:
        answer = approver and approver(request)
    return None if answer is None or late.is_set() else as_decision(answer)


def _summary(outcome: Outcome) -> str:
    if outcome.affected is None:
        return "The statement ran."
    every = ": EVERY ROW of the table" * outcome.every_row
    return f"{count(outcome.affected, 'row')} affected{every}."


def _report(context: ToolContext, outcome: Outcome) -> str:
    sides = (("Before", outcome.before), ("After", outcome.after))
    tables = [
        f"{side}:\n{Shown.of(context, rows).text}" for side, rows in sides if rows and rows.rows
    ]
    return "\n\n".join([_summary(outcome), *tables])


def _done(
    context: ToolContext, found: Opened, statement: Statement, outcome: Outcome
) -> ToolResult:
    turn, name = turn_of(context), found.database.variable
    runner, code = turn.session.host.runner, found.changing_code(statement)
    effect = Effect("database", name, context.redact(statement.text))
    step = Step(code, code, len(runner.sources), lasting=[effect])
    step.held[WHOLE_STEP] = f"wrote to {name}"
    runner.sources.append(code)
    turn.checkpoint.steps.append(step)
    said = f"Committed. {_summary(outcome)}"
    return ToolResult(
        f"Committed. {_report(context, outcome)}",
        without_values=said,
        remark="",
        changes=(said, f"Stays done, even after undo: {effect}"),
        warnings=("It affected every row of the table.",) * outcome.every_row,
    )
