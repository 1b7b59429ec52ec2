"""How often a number in an answer is marked wrongly, or missed. The target is under 2% false marks.

The answers in sourcing/ are model-written and model-labelled. `--show tuning` lists the mistakes.
Do not tune on the held-out set: once its mistakes have led to a change, it needs replacing.
"""

import argparse
import random
import re
import time
import tomllib
from collections import Counter
from pathlib import Path

from seshat_jupyter.core.messages import CallResult, Message, Text, ToolCall
from seshat_jupyter.core.numbers import for_the_log
from seshat_jupyter.runtime.numbers.figures import figures_in
from seshat_jupyter.runtime.numbers.matching import trace
from seshat_jupyter.runtime.numbers.sources import Sources
from seshat_jupyter.store.log import Entry

LABELS = {"«": "sourced", "‹": "derived", "⟦": "unsourced", "⟨": "general"}
LABELLED = re.compile("([«‹⟦⟨])(.*?)[»›⟧⟩]")
TARGET = 0.02
OTHER_TURNS = 20


def unlabelled(answer):
    labels = [
        (found.start() - 2 * n, found.end() - 2 * n - 2, LABELS[found[1]])
        for n, found in enumerate(LABELLED.finditer(answer))
    ]
    return LABELLED.sub(r"\2", answer), labels


def entry(kind, role, *blocks, **data):
    return Entry(0, None, kind, Message(role, blocks), data)


def turn(prompt, steps=(), context=""):
    yield entry("prompt", "user", Text(context), Text(prompt))
    for code, output in steps:
        yield entry("reply", "assistant", ToolCall("call", "run_python", {"code": code}))
        yield entry("result", "user", CallResult("call", output))


def conversation(scene):
    entries = []
    if "earlier" in scene:
        prompt, code, output, answer = scene["earlier"]
        entries, (text, _) = list(turn(prompt, [(code, output)])), unlabelled(answer)
        numbers = for_the_log(check(text, entries))
        entries.append(entry("reply", "assistant", Text(text), **numbers))
    return [*entries, *turn(scene["prompt"], scene.get("steps", ()), scene.get("context", ""))]


def check(text, entries, sources=None):
    return trace(list(figures_in(text)), (sources or Sources()).of(entries))


def score(cases, show=False):
    tally, sources = Counter(), Sources()
    for name, entries, answer in cases:
        text, labels = unlabelled(answer)
        numbers, false_before = check(text, entries, sources), tally["false"]
        strays = {number for number in numbers if not number.source}
        for start, end, label in labels:
            found = [n for n in numbers if n.start < end and start < n.end]
            strays -= set(found)
            marked = any(not number.source for number in found)
            tally.update([label, *[f"{label} marked"] * marked])
            tally[f"{label} traced"] += bool(found) and not marked
            tally["false"] += marked and label in ("sourced", "derived")
            if show and marked != (label == "unsourced"):
                said = found[0].source if found else "left alone"
                print(f"{name}: {label} {text[start:end]!r}: {said or 'MARKED'!r}")
        for number in strays if show else ():
            print(f"{name}: no figure {number.text!r}: MARKED")
        tally.update({"answers": 1, "strays": len(strays), "false": len(strays)})
        tally["answers with a false mark"] += tally["false"] > false_before
    return tally


def report(title, tally):
    def row(label, part, whole):
        print(f"  {label:52}{part:4} of {whole:4}  {part / max(whole, 1):6.1%}")

    good = tally["sourced"] + tally["derived"]
    print(f"\n{title}: {tally['answers']} answers")
    row("false marks, of the right figures", tally["false"], good)
    row("  on figures that have a source", tally["sourced marked"], tally["sourced"])
    row("  on figures that were rightly worked out", tally["derived marked"], tally["derived"])
    print(f"  {'  on what is no figure':52}{tally['strays']:4}")
    row("answers with a false mark", tally["answers with a false mark"], tally["answers"])
    row("misses", tally["unsourced"] - tally["unsourced marked"], tally["unsourced"])
    row("  that were shown a source", tally["unsourced traced"], tally["unsourced"])
    row("general knowledge and suggestions marked", tally["general marked"], tally["general"])
    row("sourced figures that show their source", tally["sourced traced"], tally["sourced"])
    return tally["false"] / good


def cases_of(scenes, before=0, after=0):
    """Other conversations give coincidences their chance. After them, the prompt comes again."""
    for name, scene in scenes.items():
        others = random.Random(name).sample(sorted(scenes.keys() - {name}), before + after)
        names = [*others[:before], name, *others[before:]]
        entries = [e for each in names for e in conversation(scenes[each])]
        entries += turn(scene["prompt"], context=scene.get("context", "")) if after else ()
        yield from ((name, entries, answer) for answer in scene["answers"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", choices=("tuning", "held-out"), help="score only this set")
    shown = parser.parse_args().show
    folder = Path(__file__).with_name("sourcing")
    for half in [shown] if shown else ("tuning", "held-out"):
        scenes = tomllib.loads((folder / f"{half}.toml").read_text(encoding="utf-8"))
        started = time.process_time()
        tally = score(cases_of(scenes), show=bool(shown))
        each = (time.process_time() - started) / tally["answers"]
        rate = report(half, tally)
        print(f"  => {rate:.1%}; target: under 2%: {'met' if rate < TARGET else 'MISSED'}")
        print(f"  {each * 1e3:.1f} ms of CPU an answer")
        report(f"{half}, after {OTHER_TURNS} other turns", score(cases_of(scenes, OTHER_TURNS)))
        recalled = score(cases_of(scenes, after=OTHER_TURNS))
        report(f"{half}, recalled {OTHER_TURNS} turns later with no new step", recalled)
