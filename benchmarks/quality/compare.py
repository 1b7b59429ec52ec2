"""Runs the agent and the bare loop on one half of the questions, and compares them in pairs.

Answers that are already in the results folder are not asked again.
"""

import argparse
import asyncio
import json
import math
import os
import re
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from harness import isolated  # noqa: E402

from seshat_jupyter.evaluation.questions import read_questions  # noqa: E402
from seshat_jupyter.evaluation.results import Results, summary  # noqa: E402
from seshat_jupyter.evaluation.running import Examiner  # noqa: E402
from seshat_jupyter.providers.local.catalogue import models_folder  # noqa: E402
from seshat_jupyter.store.config import load_settings  # noqa: E402

AGENTS = {"bare": "bare", "seshat": "seshat_jupyter.evaluation.in_kernel"}
MAX_STEPS = 4


def sign_test(wins, losses):
    """The two-sided chance of so uneven a split, if neither were better."""
    tail = sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / 2 ** (wins + losses))


def holds_the_values(question, answer):
    """A lenient mark, which ignores the format and forgives a number that was not rounded."""
    numbers = [float(n) for n in re.findall(r"-?\d+(?:\.\d+)?", answer.replace(",", ""))]

    def found(value):
        if re.fullmatch(r"-?[\d.]+", value):
            places = len(value.partition(".")[2])
            return any(round(number, places) == float(value) for number in numbers)
        return value.casefold() in answer.casefold()

    return all(map(found, question.expected.values()))


def compare(title, mark, marked):
    ours, bare = ([mark(q, a.answer) for q, a in marked[name]] for name in ("seshat", "bare"))
    pairs = list(zip(ours, bare, strict=True))
    wins, losses = pairs.count((True, False)), pairs.count((False, True))
    print(
        f"{title}: {sum(ours)} against {sum(bare)}, {100 * (wins - losses) / len(pairs):+.0f} "
        f"points. Both right {pairs.count((True, True))}, only seshat {wins}, only bare {losses}, "
        f"neither {pairs.count((False, False))}; sign test p = {sign_test(wins, losses):.4f}"
    )


def main():
    halves = json.loads((HERE / "split.json").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=halves)
    parser.add_argument("--model", default="smollm3-3b", help="an embedded model")
    # Long enough that a busy machine decides nothing.
    parser.add_argument("--timeout", type=float, default=1800.0)
    parser.add_argument("--only", choices=AGENTS)
    parser.add_argument("--ids", nargs="+", help="just these questions")
    parser.add_argument("--results", type=Path, default=HERE / "results")
    options = parser.parse_args()
    questions = read_questions(HERE, options.ids or [str(id) for id in halves[options.half]])
    folder, models, marked = options.results.absolute() / options.model, models_folder(), {}
    with isolated():
        os.environ.update(SESHAT_MODELS_DIR=str(models), PYTHONPATH=str(HERE))
        for name in [options.only] if options.only else AGENTS:
            chosen = {"model": f"local:{options.model}", "max_steps": MAX_STEPS}
            settings = load_settings().changed("here", **chosen)
            examiner = Examiner(settings, options.timeout, AGENTS[name])
            results = Results(folder / f"{name}-{options.half}.jsonl", examiner.setup)
            marked[name] = asyncio.run(examiner.run(questions, results, print))
            print(f"== {name}\n{summary(marked[name])}")
            lenient = sum(holds_the_values(q, attempt.answer) for q, attempt in marked[name])
            print(f"In any format, rounded or not: {lenient}")
    if not options.only:
        compare("As asked", lambda question, answer: question.is_answered_by(answer), marked)
        compare("In any format", holds_the_values, marked)


if __name__ == "__main__":
    main()
