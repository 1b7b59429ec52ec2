"""The key that `api_key_command` prints."""

import os
import re
import time
from pathlib import Path

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.providers.credentials.base import Credentials
from seshat_jupyter.providers.faults import Fault
from seshat_jupyter.system.processes import run_process

LIFETIME = 300.0
LONGEST_RUN = 60.0
_LONGEST_KEY = 16_000


class CommandKey(Credentials):
    _key = ""
    _fetched_at = 0.0

    async def fetch(self) -> str:
        # The wall clock, because the monotonic one stands still while a laptop sleeps.
        if not self._key or time.time() - self._fetched_at >= LIFETIME:
            self._key = await _run(self.endpoint.key_command or "")
            self._fetched_at = time.time()
        return self._key

    def forget(self) -> None:
        self._key = ""


async def _run(command: str) -> str:
    shell = ["powershell", "-NoProfile", "-Command"] if os.name == "nt" else ["/bin/sh", "-c"]
    try:
        # Not in the kernel's folder, where a file of an untrusted project could be picked up.
        ended = await run_process(
            [*shell, command], cwd=Path.home(), timeout=LONGEST_RUN, limit=_LONGEST_KEY
        )
    except ToolError as error:
        raise Fault("sign_in", f"api_key_command could not start: {error}") from None
    key = ended.stdout.strip().strip("\"'")
    if ended.timed_out:
        problem = f"did not end in {LONGEST_RUN:g} seconds"
    elif ended.code:
        # A command that traces itself writes the key to both streams.
        said = (ended.stderr.replace(key, "[hidden]") if key else ended.stderr).strip()
        problem = f"ended with status {ended.code}" + "".join(
            f": {line}" for line in said.splitlines()[-1:]
        )
    elif not key:
        problem = "printed nothing"
    elif len(key) >= _LONGEST_KEY or key[0] == "{" or not re.fullmatch("[!-~]+", key):
        problem = "must print the key alone, with no other words, lines or JSON around it"
    else:
        return key
    raise Fault("sign_in", f"api_key_command {problem}")
