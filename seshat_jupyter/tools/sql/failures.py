"""An engine's error, with the nearest names, and without its values under schema privacy."""

import contextlib
from collections.abc import Iterator

from seshat_jupyter.core.errors import PlainError, SeshatError
from seshat_jupyter.core.text import clip
from seshat_jupyter.data.sql import catalog
from seshat_jupyter.data.sql.database import Database
from seshat_jupyter.data.sql.statements import Statement
from seshat_jupyter.data.sql.waiting import within
from seshat_jupyter.runtime.tool_context import ToolContext

_HINT_SECONDS = 5


@contextlib.contextmanager
def explained(
    context: ToolContext,
    database: Database | None = None,
    statement: Statement | None = None,
    lead: str = "",
) -> Iterator[None]:
    try:
        yield
    except SeshatError:
        raise
    except Exception as error:
        hint, kind = "", type(error).__name__
        if database and statement:
            with contextlib.suppress(SeshatError):
                message, veil = str(error), context.privacy.veil()
                hint = within(
                    _HINT_SECONDS,
                    database,
                    lambda: catalog.hint(database, statement, message, veil),
                )
        # Spark adds its whole plan and the JVM's stack.
        said = clip(str(error).partition("\nJVM stacktrace")[0].strip(), 800)
        private = hint if database and database.has_a_catalogue else ""
        raise PlainError(
            f"{lead}{kind}: {said}\n{hint}".strip(),
            without_values=f"{lead}{kind}. Its message is withheld. {private}".strip(),
        ) from None
