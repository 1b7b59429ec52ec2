"""llama.cpp's server, running in a child process."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.providers.endpoint import Endpoint
from seshat_jupyter.providers.faults import Fault, cause
from seshat_jupyter.providers.local.child import Child
from seshat_jupyter.providers.transport import Transport
from seshat_jupyter.providers.wires.base import SMALL_PARAMETERS


@dataclass(frozen=True, slots=True)
class Server:
    """A loaded model. `context_window` is what it really got."""

    child: Child
    endpoint: Endpoint
    transport: Transport
    context_window: int
    small: bool
    calls_tools: bool

    @property
    def label(self) -> str:
        return self.endpoint.label

    @classmethod
    async def start(
        cls, model: Path, context_window: int, *, name: str = "", template: str = ""
    ) -> Self:
        """Load `model`. A Jinja `template` replaces the chat template in the file."""
        key = secrets.token_urlsafe(32)
        job = {"model": str(model), "key": key, "context_window": context_window}
        child = Child("serve", job | {"template": template})
        try:
            report = await child.report()
            if report is None:
                raise ModelError(
                    f"llama.cpp could not load {model}. The file may be incomplete or no GGUF "
                    f"model, or may not fit in memory. {child.last_words()}"
                )
            url = urlsplit(report["address"])
            endpoint = Endpoint("local", name or model.name, url, key, None, None)
            return await cls._describe(child, endpoint)
        except BaseException:
            await child.stop()
            raise

    async def stop(self) -> None:
        await self.child.stop()
        await self.transport.aclose()

    @classmethod
    async def _describe(cls, child: Child, endpoint: Endpoint) -> Self:
        transport = Transport(endpoint)
        try:
            properties = await transport.look_up("/props", headers(endpoint))
            models = await transport.look_up("/v1/models", headers(endpoint))
        except Fault as fault:
            raise ModelError(
                f"The embedded model did not start. {cause(fault, endpoint)}"
            ) from None
        return cls(
            child,
            endpoint,
            transport,
            context_window=properties["default_generation_settings"]["n_ctx"],
            small=models["data"][0]["meta"]["n_params"] < SMALL_PARAMETERS,
            calls_tools=properties["chat_template_caps"]["supports_tools"],
        )


def headers(endpoint: Endpoint) -> dict[str, str]:
    # Closing the connection is what cancels a request, and a fork of the kernel would hold a
    # reused one open.
    return {"authorization": f"Bearer {endpoint.key}", "connection": "close"}
