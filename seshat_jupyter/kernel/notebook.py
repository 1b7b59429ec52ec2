"""The client, session and person behind one kernel's magics."""

from functools import cached_property
from typing import Any

from seshat_jupyter.client import Client
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.kernel.history import CellHistory
from seshat_jupyter.kernel.person import Person
from seshat_jupyter.kernel.runner import KernelRunner
from seshat_jupyter.runtime.runner import CodeRunner
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.store.config import load_settings


class Notebook:
    def __init__(self, shell: Any, history: CellHistory) -> None:
        self.shell = shell
        self.frontend = Frontend(shell)
        self.person = Person(self.frontend)
        self.runner = KernelRunner(shell, history)

    @property
    def session(self) -> Session:
        """The session, with the environment and the settings files as they are now."""
        session = self._session
        session.settings = session.settings.rebased(load_settings())
        return session

    @cached_property
    def _session(self) -> Session:
        return _KernelClient(self).create_session()


class _KernelClient(Client):
    _how_to_allow = (
        "To allow it in an unattended run, use %%agent --mode bypass, "
        "or set SESHAT_PERMISSION_MODE=bypass."
    )

    def __init__(self, notebook: Notebook) -> None:
        self._runner = notebook.runner
        super().__init__(on_approval=notebook.person.approve, on_question=notebook.person.ask)

    def _create_runner(self, namespace: dict[str, Any]) -> CodeRunner:
        return self._runner
