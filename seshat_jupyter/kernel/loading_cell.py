"""Questions in the very cell that loads the extension.

IPython has already turned `%agent Why?` there into the help lookup `Why?`.
"""

import re
from collections import defaultdict
from functools import partial
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager

from seshat_jupyter.analysis.magic_text import our_line_magics

_LOOKUP = re.compile(r"get_ipython\(\)\.run_line_magic\('(pinfo2?|psearch)', '(.*)'\)\n")


def reclaim_questions(shell: Any, source: str) -> None:
    """Until this cell ends, have each such lookup run the magic that was typed."""
    typed: defaultdict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for name, line in our_line_magics(source):
        try:
            lookup = _LOOKUP.fullmatch(TransformerManager().transform_cell(f"%{name} {line}"))
        except SyntaxError:
            continue
        if lookup:
            typed[lookup[1], lookup[2]].append((name, line))
    magics = shell.magics_manager.magics["line"]
    originals = {kind: shell.find_line_magic(kind) for kind, _ in typed}

    def look_up(kind: str, target: str) -> object:
        __tracebackhide__ = True
        if not (questions := typed.get((kind, target))):
            return originals[kind](target)
        questions.append(question := questions.pop(0))  # A loop comes to it again.
        return shell.run_line_magic(*question)

    def restore() -> None:
        magics.update(originals)
        shell.events.unregister("post_execute", restore)

    magics.update({kind: partial(look_up, kind) for kind in originals})
    shell.events.register("post_execute", restore)
