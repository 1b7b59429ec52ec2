"""Puts questions to the agent in a real kernel, away from the person's files and settings."""

import json
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from seshat_jupyter.core.errors import ConfigError, ModelError
from seshat_jupyter.core.keys import without_keys
from seshat_jupyter.core.needs import package
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.text import count
from seshat_jupyter.evaluation.questions import Question
from seshat_jupyter.evaluation.results import Attempt, Marked, Results
from seshat_jupyter.providers.local.catalogue import candidates, installed, models_folder, not_found
from seshat_jupyter.runtime.kernels.kernel import Kernel
from seshat_jupyter.runtime.kernels.local import LocalLink
from seshat_jupyter.runtime.kernels.outputs import Execution
from seshat_jupyter.runtime.state.models import choose_model

_IN_KERNEL = "seshat_jupyter.evaluation.in_kernel"
_CARRIED = ("prices", "privacy", "max_steps", "max_turn_cost", "max_turn_tokens")
# Nobody is asked: Python runs, and any other call that needs approval is denied.
_UNATTENDED = {"permission_mode": "never", "allow": ["run_python", "load_table"]}
_SETUP_SECONDS = 300.0


class Examiner:
    """Owns the kernel. `agent` names the module whose `answer` is called in it."""

    def __init__(self, settings: Settings, timeout: float, agent: str = _IN_KERNEL) -> None:
        if not 0 < timeout < math.inf:
            raise ConfigError(f"The timeout is a number of seconds above 0, not {timeout:g}.")
        if remedy := package("pandas", "data")():
            raise ConfigError(remedy)
        self._choice = choice = choose_model(settings)
        self.model = choice.label
        self._timeout = timeout
        self._agent = agent
        self._embedded = choice.provider == "local"
        model: dict[str, object] = {
            "model": choice.label,
            "base_url": choice.base_url,
            "api_key": choice.api_key,
            "api_key_command": choice.api_key_command,
            "headers": dict(choice.headers) or None,
        }
        if self._embedded and not candidates(choice.name):  # A path, which may be relative.
            model["model"] = f"local:{installed(choice.name) or choice.name}"
        carried = ({n: v for n, v in s.values.items() if n in _CARRIED} for s in settings.layers)
        self._layers = [*carried, model | {"context_window": choice.context_window}, _UNATTENDED]
        self.setup = {
            "model": choice.label,
            "max_steps": settings.max_steps if "max_steps" in settings.sources else "default",
            "timeout": timeout,
            "privacy": settings.privacy,
        }

    async def run(
        self, questions: Sequence[Question], results: Results, say: Callable[[str], None]
    ) -> list[Marked]:
        """Ask what `results` lacks, adding each attempt as it ends, and return them all."""
        attempts = {q.id: attempt for q in questions if (attempt := results.get(q))}
        left = [question for question in questions if question.id not in attempts]
        if attempts:
            say(f"Resuming: {count(len(attempts), 'question')} done, {len(left)} left.")
        if left and self._embedded:
            _require_installed(self._choice.name)
        with tempfile.TemporaryDirectory(prefix="seshat-eval-", ignore_cleanup_errors=True) as name:
            root = Path(name).resolve()
            kernel = Kernel(LocalLink("seshat", root / "work", _environment(root)))
            try:
                for question in left:
                    attempt = attempts[question.id] = await self._ask(kernel, root, question)
                    results.add(question, attempt)
                    say(f"[{len(attempts)}/{len(questions)}] {_progress(question, attempt)}")
            finally:
                await kernel.aclose()
        return [(question, attempts[question.id]) for question in questions]

    async def _ask(self, kernel: Kernel, root: Path, question: Question) -> Attempt:
        report = root / "attempt.json"
        report.unlink(missing_ok=True)
        for folder in (root / "work", root / "home"):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)
        table = shutil.copyfile(question.table, root / "work" / question.table.name)
        # The embedded model belongs to its kernel, and is slow to load and to read a prompt anew.
        fresh = not self._embedded or await kernel.state() == "dead"
        if fresh:
            await kernel.restart()
        await _prepare(kernel, question, f"load_table(get_ipython(), {str(table)!r})")
        if fresh:
            await _prepare(kernel, question, f"configure({self._layers!r})")
        call = f"answer({question.prompt!r}, {str(report)!r})"
        execution = await _call(kernel, self._agent, call, self._timeout)
        facts = json.loads(report.read_text()) if report.exists() else {"cost": None}
        if "error" in facts or execution.status == "error":
            cause = facts.get("error") or _error(execution)
            raise ModelError(f"Stopped at question {question.id}, which is not counted. {cause}")
        if execution.status == "ok":
            return Attempt(**facts)
        reason = "max_time" if execution.status == "timeout" else "kernel_died"
        return replace(Attempt(**facts), answer="", stop_reason=reason, seconds=execution.seconds)


def _require_installed(name: str) -> None:
    if installed(name):
        return
    if not candidates(name):
        raise not_found(name)
    raise ConfigError(f"The embedded model is not downloaded. Run: seshat download {name}".strip())


def _environment(root: Path) -> dict[str, str]:
    inherited = {n: v for n, v in without_keys(os.environ).items() if not n.startswith("SESHAT_")}
    return inherited | {
        "SESHAT_HOME": str(root / "home"),
        "SESHAT_MODELS_DIR": str(models_folder()),
        "SESHAT_SAVE_SESSIONS": "off",
        "IPYTHONDIR": str(root / "ipython"),
    }


async def _call(kernel: Kernel, module: str, call: str, timeout: float) -> Execution:
    # Silent and with no import statement, so the agent sees neither a cell nor a variable of ours.
    code = f"__import__('importlib').import_module({module!r}).{call}"
    return await kernel.execute(code, timeout=timeout, silent=True)


async def _prepare(kernel: Kernel, question: Question, call: str) -> None:
    execution = await _call(kernel, _IN_KERNEL, call, _SETUP_SECONDS)
    if execution.status != "ok":
        raise ConfigError(
            f"Cannot set up question {question.id} on {question.table}. {_error(execution)}"
        )


def _error(execution: Execution) -> str:
    errors = (f"{o['ename']}: {o['evalue']}" for o in execution.outputs if "ename" in o)
    return next(errors, execution.note)


def _progress(question: Question, attempt: Attempt) -> str:
    verdict = "right" if question.is_answered_by(attempt.answer) else "wrong"
    ending = "" if attempt.stop_reason == "end_turn" else f" ({attempt.stop_reason})"
    spent = f"{count(attempt.steps, 'step')}, {attempt.seconds:.0f} s"
    return f"Question {question.id}: {verdict}{ending}, {spent}"
