"""A cell's top-level statements as text, so that some can be rewritten and the rest left alone."""

from collections.abc import Mapping

from seshat_jupyter.analysis.syntax import parse_or_none


class Statements:
    """Of plain Python. Code that cannot be parsed has none."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.nodes = tree.body if (tree := parse_or_none(source)) else []
        self._lines = source.split("\n")

    def text(self, index: int) -> str:
        return self.source[slice(*self.span(index))]

    def span(self, index: int) -> tuple[int, int]:
        node = self.nodes[index]
        decorators = getattr(node, "decorator_list", None)
        start = (decorators[0].lineno, 0) if decorators else (node.lineno, node.col_offset)
        return self._offset(*start), self._offset(node.end_lineno or 0, node.end_col_offset or 0)

    def rewritten(self, texts: Mapping[int, str], count: int | None = None) -> str:
        """Return the first `count`, with `texts` in place of some. An empty text removes one."""
        count, pieces, at = len(self.nodes) if count is None else count, [], 0
        for index in range(count):
            start, end = self.span(index)
            gap = self.source[at:start]
            if index - 1 in texts:
                gap = gap[gap.find("\n") :] if "\n" in gap else "\n"
            elif index in texts and index and "\n" not in gap:
                gap = "\n"
            if texts.get(index) == "":
                gap = gap.removesuffix("\n")
            pieces += [gap, texts.get(index, self.source[start:end])]
            at = end
        whole = count == len(self.nodes) and count - 1 not in texts
        return "".join([*pieces, self.source[at:] * whole]).strip("\n").rstrip()

    def _offset(self, line: int, column: int) -> int:
        """Turn the parser's position, whose column counts bytes, into an index."""
        before = sum(len(text) + 1 for text in self._lines[: line - 1])
        return before + len(self._lines[line - 1].encode()[:column].decode())
