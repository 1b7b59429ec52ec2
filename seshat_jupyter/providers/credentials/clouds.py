"""Signing in through each cloud's own library, which finds and refreshes the credentials."""

import asyncio
import logging
import time
from abc import abstractmethod
from typing import Any

from seshat_jupyter.providers.credentials.base import Credentials
from seshat_jupyter.providers.faults import Fault

# An Entra token is renewed this many seconds before it ends.
_MARGIN = 300


class _Cloud(Credentials):
    _source: Any = None

    @abstractmethod
    def ask_library(self) -> str:
        """Return the secret. This may block on the network or on a program."""

    async def fetch(self) -> str:
        try:
            return await asyncio.to_thread(self.ask_library)
        except Exception as error:  # Each library has many errors, with no common base.
            self.forget()
            raise Fault("sign_in", " ".join(str(error).split()) or repr(error)) from None

    def forget(self) -> None:
        self._source = None


class Aws(_Cloud):
    _frozen: Any = None

    def ask_library(self) -> str:
        from botocore.session import Session

        source = self._source = self._source or Session().get_credentials()
        if source is None:
            raise LookupError("no AWS credentials were found")
        self._frozen = frozen = source.get_frozen_credentials()
        if frozen.token:
            self.endpoint.fetched.add(frozen.token)
        return str(frozen.secret_key)

    async def authorize(self, method: str, url: str, headers: dict[str, str], body: bytes) -> None:
        await self.current()
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest(method, url, headers, body)
        SigV4Auth(self._frozen, "bedrock", self.endpoint.region).add_auth(request)
        headers.update({name.lower(): value for name, value in request.headers.items()})


class Google(_Cloud):
    def ask_library(self) -> str:
        import google.auth
        from google.auth.transport.requests import Request

        source = self._source
        if source is None:
            scopes = ["https://www.googleapis.com/auth/cloud-platform"]
            source, self.project = google.auth.default(scopes=scopes)
            self._source = source
        if not source.valid:
            source.refresh(Request())
        return str(source.token)


class Entra(_Cloud):
    def ask_library(self) -> str:
        from azure.identity import DefaultAzureCredential

        # Without a handler, Python prints each failed sign-in into the notebook, beside our error.
        if not (logger := logging.getLogger("azure.identity")).handlers:
            logger.addHandler(logging.NullHandler())
        token = self._source
        if token is None or token.expires_on - time.time() < _MARGIN:
            with DefaultAzureCredential() as credential:
                token = self._source = credential.get_token(self._scope())
        return str(token.token)

    def _scope(self) -> str:
        host = self.endpoint.url.hostname or ""
        if host.endswith(".services.ai.azure.com"):
            return "https://ai.azure.com/.default"
        domain = next((end for end in ("us", "cn") if host.endswith(f".azure.{end}")), "com")
        return f"https://cognitiveservices.azure.{domain}/.default"


BY_CLOUD: dict[str, type[Credentials]] = {"bedrock": Aws, "vertex": Google, "azure": Entra}
