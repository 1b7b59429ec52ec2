"""Kernels other than the host's, on this machine or on the server in JUPYTER_SERVER_URL."""

import os
from collections.abc import Mapping
from pathlib import Path

from seshat_jupyter.runtime.kernels.kernel import Kernel
from seshat_jupyter.runtime.kernels.local import LocalLink
from seshat_jupyter.runtime.kernels.outputs import Execution, render

__all__ = ["Execution", "Kernel", "render", "start_kernel"]


async def start_kernel(
    name: str | None, folder: Path, environment: Mapping[str, str] | None = None
) -> Kernel:
    """Start the named kernelspec, or the default one. The caller must `aclose` it.

    A local kernel gets `environment`, or by default ours without the model providers' keys.
    """
    if os.environ.get("JUPYTER_SERVER_URL"):
        from seshat_jupyter.runtime.kernels.remote import RemoteLink, Server

        kernel = Kernel(RemoteLink(Server(), name, folder))
    else:
        kernel = Kernel(LocalLink(name, folder, environment))
    try:
        await kernel.restart()
    except BaseException:
        await kernel.aclose()
        raise
    return kernel
