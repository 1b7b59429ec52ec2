"""Why a request failed: whether to send it again, and what to tell the person."""

import json
import random
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

from seshat_jupyter.core.errors import ContextOverflowError, ImageRejectedError, ModelError
from seshat_jupyter.core.text import replace_surrogates, shorten, strip_ansi
from seshat_jupyter.providers.clouds import CLOUDS
from seshat_jupyter.providers.endpoint import Endpoint

FIRST_DELAY = 0.5
LONGEST_WAIT = 60.0

Kind = Literal[
    "status", "refused", "unreachable", "timeout", "cut", "garbled", "html", "stopped", "sign_in"
]

_OVERFLOW = (
    "prompt is too long|context_length_exceeded|exceeds? the context (window|length)"
    "|maximum context length|exceeds the available context size|input token count"
    "|exceed context limit|model_context_window_exceeded|context size has been exceeded"
    "|input is too long"
)
_SPENT = "enforced_spend_limit_reached|insufficient_quota|credit balance is too low"
_BAD_KEY = "api.?key not valid|invalid.api.?key|valid api key|authentication_error"
_NO_MODEL = (
    "model_not_found|DeploymentNotFound|(unknown|invalid|not a valid) model"
    "|model.{0,120}(not found|not exist|not supported for)|^model: |model identifier is invalid"
)
_POLICY = "policy|content_filter|data_residency"
# An error inside a stream has no status of its own, so its type stands for one.
_STATUS_OF_CODE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}


class Fault(Exception):
    """One failed attempt. It never leaves the package, because `detail` may echo the key."""

    def __init__(self, kind: Kind, detail: str = "", *, status: int = 0, codes: str = "") -> None:
        self.kind = kind
        self.detail = detail
        self.status = status
        self.codes = codes
        self.headers: Mapping[str, str] = {}
        self.after_output = False
        self.delay_in_body: float | None = None

    def says(self, pattern: str) -> bool:
        return any(re.search(pattern, text[:4000], re.I) for text in (self.detail, self.codes))

    @property
    def is_rejection(self) -> bool:
        """The server understood the request and found fault with its content."""
        return self.status in (400, 422) and not self.is_policy

    @property
    def is_policy(self) -> bool:
        return self.status != 429 and bool(re.search(_POLICY, self.codes, re.I))

    @property
    def may_be_stale_key(self) -> bool:
        return self.status in (401, 403) or (
            self.status == 400
            and self.says(f"{_BAD_KEY}|token.{{0,20}}expired|invalid.{{0,8}}token")
        )

    @property
    def is_overflow(self) -> bool:
        # Gemini's rate limit also speaks of the "input token count".
        return self.status == 413 or (self.status not in (0, 429) and self.says(_OVERFLOW))

    @property
    def blames_image(self) -> bool:
        return self.status == 413 or (
            self.status in (400, 404, 415, 422, 500) and self.says("image|multi-?modal")
        )

    @property
    def is_blindness(self) -> bool:
        """The model takes no images at all, as opposed to this one."""
        return self.says(
            "image (input|content) is not supported|support (image|multi-?modal|vision)"
            "|not a multi-?modal|image_url is only supported|unknown variant .image_url"
        )


def fault_from_json(content: Any, status: int = 0) -> Fault:
    """Read an error in any provider's shape. Inside a stream, `status` is not known."""
    if isinstance(content, list) and content:
        content = content[0]
    error = (content.get("error") or content) if isinstance(content, dict) else content
    if not isinstance(error, dict):
        return Fault("status", str(error), status=status or 500)
    detail = str(
        error.get("message") or error.get("Message") or error.get("detail") or json.dumps(error)
    )
    metadata, details = error.get("metadata"), error.get("details")
    if isinstance(metadata, dict) and metadata.get("raw"):
        detail += f" ({metadata['raw']})"
    codes = [error.get("code"), error.get("type"), error.get("param")]
    codes += [details.get("error_code")] if isinstance(details, dict) else []
    status = status or next(
        (code for code in map(_implied_status, codes) if 400 <= code < 600), 500
    )
    fault = Fault("status", detail, status=status, codes=" ".join(str(c) for c in codes if c))
    for entry in details if isinstance(details, list) else ():  # Google's RetryInfo
        asked = entry.get("retryDelay") if isinstance(entry, dict) else None
        if re.fullmatch(r"\d{1,12}(\.\d+)?s", str(asked)):
            fault.delay_in_body = float(str(asked)[:-1])
    return fault


def _implied_status(code: object) -> int:
    if isinstance(code, int):
        return code
    about_the_request = re.search(f"^invalid_|image|{_POLICY}", str(code))
    return _STATUS_OF_CODE.get(str(code), 400 if about_the_request else 0)


def fault_from_body(body: bytes, status: int) -> Fault:
    text = body.decode(errors="replace").strip()
    if text.startswith("<"):
        title = re.search("<title>([^<]*)<", text, re.I)
        return Fault("html", title[1] if title else "", status=status)
    if status < 300:
        return Fault("garbled", text, status=status)
    try:
        return fault_from_json(json.loads(text), status)
    except (ValueError, RecursionError):
        return Fault("status", text, status=status)


def retry_delay(fault: Fault, retries: int) -> float | None:
    """Return the seconds to wait before sending again, or None to give up."""
    busy = fault.status in (429, 503, 529)
    passing = fault.kind in ("refused", "cut", "stopped") or fault.status in (408, 409, 429)
    wanted = {"true": True, "false": False}.get(
        fault.headers.get("x-should-retry", ""), passing or fault.status >= 500
    )
    if not wanted or retries >= (4 if busy else 2) or fault.says(_SPENT) or fault.is_policy:
        return None
    if (asked := _asked_delay(fault)) is not None:
        return asked if asked <= LONGEST_WAIT else None
    return FIRST_DELAY * 2.0**retries * random.SystemRandom().uniform(0.75, 1)


def _asked_delay(fault: Fault) -> float | None:
    headers = fault.headers
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    from email.utils import parsedate_to_datetime

    try:
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError, OverflowError):
        return fault.delay_in_body


def _quoted(fault: Fault, endpoint: Endpoint) -> str:
    # Redacted before it is shortened, or the cut could leave the start of a key behind.
    text = shorten(replace_surrogates(endpoint.redact(strip_ansi(fault.detail))), 400)
    text = "".join(filter(str.isprintable, text))
    return f" ({text.rstrip('.')})" if text else ""


def cause(fault: Fault, endpoint: Endpoint) -> str:
    """Say what happened, in one sentence."""
    label, address = endpoint.label, endpoint.address
    via = f" through the proxy in {endpoint.proxy.source}" if endpoint.proxy else ""
    sentence = {
        "refused": f"Could not reach {address}{via}",
        "unreachable": f"Could not reach {address}{via}",
        "timeout": f"{label} stopped responding",
        "cut": f"The reply from {label} was cut off before it was complete",
        "garbled": f"{address}{via} sent something that is not a model's reply",
        "html": f"{address}{via} answered with a web page, status {fault.status}",
        "stopped": f"{label} ended its reply without finishing it",
        "sign_in": f"Could not sign in to {label}",
        "status": f"{label} failed with status {fault.status}",
    }[fault.kind]
    return f"{sentence}{_quoted(fault, endpoint)}."


def explain(fault: Fault, endpoint: Endpoint, *, has_images: bool = False) -> ModelError:
    """Return the error for the person: the cause, then the remedy."""
    label, said = endpoint.label, _quoted(fault, endpoint)
    if has_images and fault.blames_image:
        return ImageRejectedError(f"{label} refused an image{said}.")
    if fault.is_overflow:
        return ContextOverflowError(
            f"The conversation is too long for {label}{said}. "
            "Start a new one, or pick a model with a larger context with `%agent_model`."
        )
    if fault.is_policy:
        return ModelError(
            f"{label} refused the request under its provider's policy{said}. Sending it again "
            "will not help: reword it, or start a new conversation."
        )
    if fault.kind == "sign_in":
        return ModelError(f"{cause(fault, endpoint)} {_sign_in_remedy(endpoint)}.")
    if fault.kind != "status":
        return ModelError(f"{cause(fault, endpoint)} {_connection_remedy(fault, endpoint)}")
    if fault.may_be_stale_key and (endpoint.cloud or endpoint.key_command):
        source = CLOUDS[endpoint.cloud].title if endpoint.cloud else "api_key_command"
        return ModelError(
            f"{label} rejected fresh credentials from {source}{said}. "
            f"Check that they may use this model. {_sign_in_remedy(endpoint)}."
        )
    if fault.status == 401 or (fault.status in (400, 403) and fault.says(_BAD_KEY)):
        if endpoint.key is None and endpoint.headers:
            return ModelError(f"{label} refused to sign you in{said}. Check the headers setting.")
        if endpoint.key is None:
            return ModelError(f"{label} needs an API key{said}. Enter it with `%agent_model`.")
        source = f" in {endpoint.key_variable}" if endpoint.key_variable else ""
        return ModelError(
            f"{label} rejected the API key{source}{said}. Enter another with `%agent_model`."
        )
    if fault.status in (400, 404) and fault.says(_NO_MODEL):
        pull = f"Run `ollama pull {endpoint.name}`, or pick"
        return ModelError(
            f"{endpoint.address} has no model {endpoint.name!r}{said}. "
            f"{pull if endpoint.provider == 'ollama' else 'Pick'} another with `%agent_model`."
        )
    return ModelError(f"{cause(fault, endpoint)} {_status_remedy(fault, endpoint)}")


def _sign_in_remedy(endpoint: Endpoint) -> str:
    if endpoint.cloud:
        return CLOUDS[endpoint.cloud].how_to_sign_in
    return "Try the command in a terminal, in your home folder"


def _connection_remedy(fault: Fault, endpoint: Endpoint) -> str:
    if fault.kind in ("cut", "timeout", "stopped") or fault.status >= 500:
        return "Try again, or pick another model with `%agent_model`."
    if fault.kind in ("html", "garbled"):
        return (
            "A proxy or sign-in page may be in the way, or the base URL may be wrong: "
            "check it with `%agent_model`."
        )
    if fault.says("certificate"):
        return (
            "If your network inspects HTTPS, add its certificate to the system's store, "
            "or set SSL_CERT_FILE to its certificate bundle."
        )
    if endpoint.provider == "ollama":
        check = "Start it with `ollama serve`"
    else:
        check = "Start the server" if endpoint.is_local else "Check the address and your connection"
    return f"{check}, or pick another model with `%agent_model`."


def _status_remedy(fault: Fault, endpoint: Endpoint) -> str:
    if fault.status == 402 or fault.says(_SPENT):
        remedy = "The account is out of credit or at its spending limit: raise it"
    elif fault.status == 407:
        remedy = "The proxy wants a user name and password: add them to its address"
    elif fault.status == 429:
        wait = _asked_delay(fault)
        remedy = "That is a rate limit: try again "
        remedy += f"in {wait:,.0f} seconds" if wait and wait >= 2 else "shortly"
    elif fault.says("enable-auto-tool-choice|--jinja"):
        remedy = "Restart the server with tool calls turned on"
    elif fault.status == 403:
        remedy = "Check that the key may use this model"
    elif fault.status in (404, 405) or fault.status < 400:
        remedy = f"Check the base URL, {endpoint.address}, and the model's name"
    elif fault.status >= 500:
        remedy = "Try again later"
    else:
        remedy = "If this repeats, start a new conversation"
    return f"{remedy}, or pick another model with `%agent_model`."
