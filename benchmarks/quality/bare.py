"""The bare loop: one tool, a plain prompt, and no help. It runs in the same kernel as the agent.

It shares the agent's model server, and so its sampling. As for the agent, a call is a code block
and the reply ends where that block does.
"""

import ast
import contextlib
import functools
import io
import json
import re
import time
from dataclasses import asdict
from pathlib import Path

import httpx
from IPython import get_ipython

from seshat_jupyter import current_session
from seshat_jupyter.core.text import clip
from seshat_jupyter.evaluation.results import Attempt
from seshat_jupyter.providers.local import catalogue
from seshat_jupyter.providers.local.grammars import ANY
from seshat_jupyter.providers.local.server import Server, headers
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.system.event_loop import run_to_end

SYSTEM = (
    "You are a data analyst with a Python session. pandas is imported as pd, and the table is "
    "already loaded as the DataFrame df, so do not create it or read a file. To run code, reply "
    "with one ```python block that prints what you need, and you will get its output. When you "
    "know the answer, reply with it in the format that was asked for, without code."
)
AFTER_OUTPUT = "Now give the final answer in the format that was asked for, without code."
AFTER_ERROR = "Fix the code and try again."
# Like tool_choice="required". Left to choose, the model guesses an answer and runs nothing.
MUST_CALL = r"""
root ::= "```python\n" ( [^`\n] [^\n]* "\n" | "\n" )+ "```"
"""
FENCE = re.compile(r"```(?:python3?|py)?[ \t]*\n(.*?)```", re.S)


@functools.cache
def server():
    name = state_of(current_session()).settings.model.partition(":")[2]
    template = catalogue.MODELS[name].template
    return run_to_end(Server.start(catalogue.installed(name), 8_192, template=template))


def complete(messages, grammar):
    endpoint = server().endpoint
    body = {"messages": messages, "max_tokens": 512, "grammar": grammar}
    url = f"http://{endpoint.url.netloc}/v1/chat/completions"
    reply = httpx.post(url, json=body, headers=headers(endpoint), timeout=None, trust_env=False)
    body = reply.raise_for_status().json()
    return body["choices"][0]["message"]["content"], body["usage"]


def run(code):
    """Run code as a cell would. Return its output, and whether it failed."""
    namespace = get_ipython().user_ns
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            tree = ast.parse(code)
            last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
            exec(compile(tree, "<code>", "exec"), namespace)
            value = last and eval(compile(ast.Expression(last.value), "<code>", "eval"), namespace)
        except Exception as error:
            return f"{output.getvalue()}{type(error).__name__}: {error}", True
    return output.getvalue() + ("" if value is None else str(value)), False


def answer(prompt, report):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
    started, usages, calls, ending = time.monotonic(), [], [], "max_steps"
    failed = True
    for _ in range(state_of(current_session()).settings.max_steps):
        text, usage = complete(messages, MUST_CALL if failed else ANY)
        usages.append(usage)
        if not (fence := FENCE.search(text)):
            ending = "end_turn"
            break
        output, failed = run(fence[1])
        calls.append([fence[1], output := clip(output.strip(), 1_500)])
        told = f"Output:\n{output}\n\n{AFTER_ERROR if failed else AFTER_OUTPUT}"
        messages += [{"role": "assistant", "content": text}, {"role": "user", "content": told}]
    tokens = [sum(u[kind] for u in usages) for kind in ("prompt_tokens", "completion_tokens")]
    attempt = Attempt(text, ending, len(usages), *tokens, 0.0, time.monotonic() - started, calls)
    Path(report).write_text(json.dumps(asdict(attempt)))
