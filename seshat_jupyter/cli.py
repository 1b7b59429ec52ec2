"""The `seshat` command."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from seshat_jupyter import __version__
from seshat_jupyter.core.errors import ConfigError, SeshatError, TurnError

_UNASKED = (
    "The model's code runs without asking, with your rights. It starts in a temporary folder, "
    "but is not confined to it."
)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, extra = parser.parse_known_args(arguments)
    if extra and options.run is not _lab:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    options.extra = extra
    try:
        return int(options.run(options))
    except SeshatError as error:
        print(f"seshat: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("seshat", description="An AI agent in your Jupyter kernel.")
    parser.add_argument("--version", action="version", version=f"seshat-jupyter {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    lab = commands.add_parser(
        "lab", help="start JupyterLab; other arguments are passed on to it", allow_abbrev=False
    )
    lab.add_argument(
        "--download-model",
        action="store_true",
        help="first download the embedded model, unless another model is set up",
    )
    lab.set_defaults(run=_lab)

    install = commands.add_parser("install-kernel", help="offer this environment as a kernel")
    install.add_argument("--name", default="seshat")
    install.add_argument("--display-name", default="Python (Seshat)")
    place = install.add_mutually_exclusive_group()
    place.add_argument("--user", action="store_true", help="for this user (the default)")
    place.add_argument("--prefix", help="for the Jupyter that is installed there")
    place.add_argument("--sys-prefix", dest="prefix", action="store_const", const=sys.prefix)
    install.set_defaults(run=_install_kernel)

    download = commands.add_parser("download", help="download the embedded model")
    download.add_argument(
        "name",
        nargs="?",
        default="",
        help="the default model if left out; embeddings is the model for search by meaning",
    )
    download.set_defaults(run=lambda options: _download(options.name))

    ask = commands.add_parser("ask", help="run one turn; the answer goes to stdout")
    ask.add_argument("prompt", help="or - to read it from stdin")
    ask.add_argument("--resume", metavar="ID", help="go on with a saved conversation")
    ask.add_argument("--mode", dest="permission_mode")
    ask.set_defaults(run=_ask)

    tools = commands.add_parser("tools", help="print the tool surface")
    tools.add_argument("words", nargs="*", help="to search for")
    tools.set_defaults(run=_tools)
    for command in (ask, tools):
        command.add_argument("--model")
        command.add_argument("--profile")

    trust = commands.add_parser("trust", help="review and trust this folder's .seshat/config.toml")
    trust.add_argument("--yes", action="store_true", help="do not ask")
    trust.set_defaults(run=_trust)

    verify = commands.add_parser("verify", help="check that notebooks run in a fresh kernel")
    verify.add_argument("notebooks", type=Path, nargs="+")
    verify.add_argument("--timeout", type=float, metavar="SECONDS")
    verify.add_argument("--kernel", metavar="NAME", help="in place of the one that the file names")
    verify.set_defaults(run=_verify)

    export = commands.add_parser("export", help="write a notebook that runs without this package")
    export.add_argument("notebook", type=Path)
    export.add_argument("output", type=Path, nargs="?", help="NAME-plain.ipynb if left out")
    export.add_argument("--force", action="store_true", help="replace the output if it exists")
    export.set_defaults(run=_export)

    evaluate = commands.add_parser(
        "eval", help="measure a model on questions with known answers", description=_UNASKED
    )
    evaluate.add_argument(
        "folder", type=Path, help="with *questions.jsonl, *labels.jsonl and *tables/"
    )
    evaluate.add_argument("--model")
    evaluate.add_argument("--results", type=Path, help="seshat-eval-MODEL.jsonl if left out")
    evaluate.add_argument("--ids", nargs="+", default=(), metavar="ID", help="only these questions")
    evaluate.add_argument("--max-steps", type=int, metavar="N", help="for each question")
    evaluate.add_argument(
        "--timeout", type=float, default=600.0, metavar="SECONDS", help="for each question (600)"
    )
    evaluate.set_defaults(run=_evaluate)

    mcp = commands.add_parser("mcp", help="serve shared kernels to another agent, over stdio")
    mcp.add_argument("--notebook", metavar="PATH", help="the one to work in, if several are shared")
    mcp.set_defaults(run=_mcp)

    doctor = commands.add_parser("doctor", help="diagnose the set-up")
    doctor.add_argument("--ping", action="store_true", help="send the model one tiny request")
    doctor.set_defaults(run=_doctor)
    return parser


def _mcp(options: argparse.Namespace) -> int:
    if find_spec("mcp") is None:
        raise ConfigError(
            "The MCP library is not installed. Run: pip install 'seshat-jupyter[mcp]'"
        )
    import asyncio

    from seshat_jupyter.serving.server import Server

    asyncio.run(Server(options.notebook).serve())
    return 0


def _lab(options: argparse.Namespace) -> int:
    if find_spec("jupyterlab") is None:
        raise ConfigError("JupyterLab is not installed. Run: pip install 'seshat-jupyter[lab]'")
    if options.download_model:
        _download_if_chosen()
    default_kernel = "--MappingKernelManager.default_kernel_name=seshat"
    command = [sys.executable, "-m", "jupyterlab", default_kernel, *options.extra]
    sys.stdout.flush()
    if os.name == "posix":
        os.execv(sys.executable, command)
    return subprocess.call(command)


def _download_if_chosen() -> None:
    from seshat_jupyter.runtime.state.models import choose_model
    from seshat_jupyter.store.config import load_settings

    choice = choose_model(load_settings())
    try:
        if choice.provider == "local":
            _download(choice.name)
    except SeshatError as error:
        print(f"seshat: {error}\nJupyterLab starts without that model.", file=sys.stderr)


def _download(name: str) -> int:
    import asyncio

    from seshat_jupyter.core.needs import package
    from seshat_jupyter.providers.local import install
    from seshat_jupyter.store.config import load_settings
    from seshat_jupyter.tools.memory import embedder
    from seshat_jupyter.views.terminal import TerminalView

    view = TerminalView(shows_code_output=False)
    if name != "embeddings":
        fetching = install(name, view)
    elif remedy := package("fastembed", "rag")():
        raise ConfigError(remedy)
    else:
        fetching = embedder.install(load_settings().embedding_model, view)
    print(f"The model is at {asyncio.run(fetching)}")
    return 0


def _install_kernel(options: argparse.Namespace) -> int:
    from seshat_jupyter.kernel.spec import install_kernel

    print(f"Installed in {install_kernel(options.name, options.display_name, options.prefix)}")
    return 0


def _ask(options: argparse.Namespace) -> int:
    from seshat_jupyter.client import Client
    from seshat_jupyter.views.terminal import TerminalPerson, TerminalView

    prompt = sys.stdin.read() if options.prompt == "-" else options.prompt
    view = TerminalView(shows_code_output=False, out=sys.stdout, log=sys.stderr)
    person = TerminalPerson(view)
    settings = {name: getattr(options, name) for name in ("model", "profile", "permission_mode")}
    with Client(on_approval=person.approve, on_question=person.ask, **settings) as client:
        response = client.create_session(resume=options.resume).submit_message(
            prompt, on_event=view
        )
    if response.stop_reason != "end_turn":
        raise TurnError(response.detail)
    return 0


def _tools(options: argparse.Namespace) -> int:
    from seshat_jupyter.client import Client
    from seshat_jupyter.views.surface import surface_report

    with Client(model=options.model, profile=options.profile) as client:
        print(surface_report(client.build_tool_surface(), " ".join(options.words))["text/plain"])
    return 0


def _trust(options: argparse.Namespace) -> int:
    from seshat_jupyter.store.config import ProjectReview
    from seshat_jupyter.views.html import visible

    review = ProjectReview(Path.cwd().resolve())
    print(f"{review.path}\n\n{visible(review.text)}")
    if not options.yes and not (sys.stdin.isatty() and input("Trust it? [y/N] ").lower() == "y"):
        raise ConfigError("It was not trusted. Without a terminal, add --yes.")
    review.trust()
    print("Trusted, until it or one of its scripts changes.")
    return 0


def _verify(options: argparse.Namespace) -> int:
    from seshat_jupyter.client import Client

    given = {"timeout_sec": options.timeout, "kernel_name": options.kernel}
    chosen = {name: value for name, value in given.items() if value is not None}
    failed = False
    with Client() as client:
        session = client.create_session()
        for path in options.notebooks:
            result = session.call_tool("notebook_verify", {"notebook_path": str(path), **chosen})
            print(result.text)
            failed = failed or result.is_error
    return int(failed)


def _export(options: argparse.Namespace) -> int:
    from seshat_jupyter.store.export import convert

    print(convert(options.notebook).write(options.notebook, options.output, options.force))
    return 0


def _evaluate(options: argparse.Namespace) -> int:
    import asyncio

    from seshat_jupyter.evaluation.questions import read_questions
    from seshat_jupyter.evaluation.results import Results, default_path, summary
    from seshat_jupyter.evaluation.running import Examiner
    from seshat_jupyter.store.config import load_settings

    def say(text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    questions = read_questions(options.folder, options.ids)
    given = {"model": options.model, "max_steps": options.max_steps}
    examiner = Examiner(load_settings().changed("seshat eval", **given), options.timeout)
    path = options.results or default_path(examiner.model)
    results = Results(path, examiner.setup)
    say(f"Asking {examiner.model}. {_UNASKED}\nResults go to {path}. Run this again to resume.")
    print(summary(asyncio.run(examiner.run(questions, results, say))))
    return 0


def _doctor(options: argparse.Namespace) -> int:
    from seshat_jupyter.runtime.doctor import diagnose
    from seshat_jupyter.store.config import load_settings
    from seshat_jupyter.views.reports import doctor_report

    checks = diagnose(load_settings, options.ping)
    print(doctor_report(checks)["text/plain"])
    return int(any(check.status == "problem" for check in checks))
