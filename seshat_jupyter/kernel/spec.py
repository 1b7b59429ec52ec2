"""Installs a kernelspec that names this very interpreter, for a server in another environment."""

import sys
import tempfile
from pathlib import Path

from seshat_jupyter.core.errors import ConfigError


def install_kernel(name: str, display_name: str, prefix: str | None) -> str:
    from ipykernel.kernelspec import write_kernel_spec
    from jupyter_client.kernelspec import KernelSpecManager

    launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {
        "argv": [*launch, "--IPKernelApp.extra_extensions=seshat_jupyter"],
        "display_name": display_name,
    }
    with tempfile.TemporaryDirectory() as folder:
        source = write_kernel_spec(Path(folder) / "spec", spec)
        try:
            return KernelSpecManager().install_kernel_spec(source, name, not prefix, prefix=prefix)
        except (OSError, ValueError) as error:
            raise ConfigError(f"The kernel was not installed. {error}") from None
