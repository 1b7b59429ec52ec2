"""Magics that only report."""

from pathlib import Path

from seshat_jupyter.analysis.flags import flags_and_words
from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.tap import can_tap
from seshat_jupyter.runtime.doctor import Check, diagnose
from seshat_jupyter.views.reports import doctor_report, request_report, usage_report


def usage(host: KernelHost, line: str) -> None:
    flags_and_words("agent_usage", line, most=0)
    host.frontend.show(usage_report(host.session))


def context(host: KernelHost, line: str) -> None:
    flags_and_words("agent_context", line, most=0)
    host.frontend.show(request_report(host.state.last_request))


def verify(host: KernelHost, line: str) -> None:
    flags, words = flags_and_words("agent_verify", line, most=1)
    arguments = {"timeout_sec": flags["timeout"]} if "timeout" in flags else {}
    arguments |= {"kernel_name": flags["kernel"]} if "kernel" in flags else {}
    if words:
        arguments["notebook_path"] = str(Path(words[0]).expanduser().absolute())
    with host.person.watching(results_open=True) as view:
        result = host.session.call_tool("notebook_verify", arguments, on_event=view)
    if result.is_error:
        raise ToolError("The notebook was not verified. If it needs a repair, ask %agent.")


def doctor(host: KernelHost, line: str) -> None:
    flags, _ = flags_and_words("agent_doctor", line, most=0)
    checks = diagnose(lambda: host.state.settings, ping="ping" in flags)
    if not host.frontend.attended:
        approvals = Check("Approvals", "note", "Nobody is there, so whatever asks is denied.")
    elif can_tap(host.frontend.kernel):
        approvals = Check("Approvals", "ok", "Buttons, or typed answers where widgets do not show.")
    else:
        approvals = Check("Approvals", "ok", "Typed answers.")
    host.frontend.show(doctor_report([*checks, approvals]))
