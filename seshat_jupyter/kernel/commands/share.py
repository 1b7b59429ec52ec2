"""The magic that opens this kernel to outside agents."""

from seshat_jupyter.analysis.flags import flags_and_words
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.sharing.sharing import sharing_of
from seshat_jupyter.policy.agent_guard import require_person


def share(host: KernelHost, line: str) -> None:
    _, words = flags_and_words("agent_share", line, most=1)
    if words not in ([], ["on"], ["off"]):
        raise ConfigError("Use: %agent_share [off]")
    switch(host, on=words != ["off"])
    sharing_of(host).show()


def switch(host: KernelHost, on: bool) -> None:
    if on:
        require_person("share this kernel")
        sharing_of(host).open()
    else:
        sharing_of(host).close()
