"""Checks a scan against tree-sitter-bash. A command is understood only if the two agree.

The grammar alone is not enough: it takes `ls⏎\\rm x` for one command, and misses some backticks.
"""

import re

from seshat_jupyter.policy.shell.scanner import Scan

_KNOWN = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "comment"),
    *("command", "command_name", "command_substitution", "process_substitution"),
    *("redirected_statement", "file_redirect", "file_descriptor", "herestring_redirect"),
    *("heredoc_redirect", "heredoc_start", "heredoc_body", "heredoc_end"),
    *("word", "number", "string", "string_content", "raw_string", "concatenation"),
    *("simple_expansion", "expansion", "variable_name", "special_variable_name"),
    "brace_expression",
}
_HOLDS_WORDS = {"command", "file_redirect", "herestring_redirect"}
_NOT_WORDS = {"file_redirect", "herestring_redirect", "file_descriptor", "subshell"}


def objection(text: str, found: Scan) -> str:
    """Say why the grammar does not confirm the scan, or return an empty string."""
    import tree_sitter
    import tree_sitter_bash

    # One byte for each character keeps the offsets comparable. The dash of `python - <<END` is
    # replaced too, because the grammar loses it.
    source = re.sub(r"[^\0-\x7f]|(?<= )-(?= +<<)", "%", text).encode()
    tree = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(source)
    if tree.root_node.has_error:
        return "a syntax error"
    names, words, pending = set(), set(), [tree.root_node]
    while pending:
        node = pending.pop()
        if node.type in ("((", ";;"):
            return "arithmetic or control flow"
        if node.is_named and node.type not in _KNOWN:
            return node.type.replace("_", " ")
        if node.type == "command_name":
            names.add(node.byte_range)
        if node.type in _HOLDS_WORDS:
            words |= {c.byte_range for c in node.named_children if c.type not in _NOT_WORDS}
        pending += node.children
    scanned = {word.span for command in found.commands for word in command}
    scanned |= {word.span for _, word in found.redirects}
    if words != scanned or names != {command[0].span for command in found.commands}:
        return "words that can be read in two ways"
    return ""
