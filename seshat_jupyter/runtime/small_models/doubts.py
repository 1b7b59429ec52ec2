"""Finds signs that code which raises no error will not answer the question."""

import ast
import re

from seshat_jupyter.analysis.syntax import called_name, parse_or_none

_QUESTION = re.compile(r"(?:[^.?!\n]|\.\d)*\?")
_BOUND = re.compile(
    r"(?i)\b(?:since|after|before|from|until|between|in|over|under|above|below|than|least|most) "
    r"(\d{1,3}(?:,\d{3})+|\d{3,})(?![\d.,]*\d|[^\W\d])"
)
_NOTHING = re.compile(r"(?mi)Series\(\[\]|^Empty DataFrame|(?:^|: )(?:nan|<NA>|NaT)%?$")
_FILLING = re.compile(r"(?i)fill|imput|interpolat|zero|\bas 0\b")


def unasked_filling(code: str, prompt: str) -> str:
    """Made-up values in the gaps would move an average."""
    nodes = list(ast.walk(parse_or_none(code) or ast.Pass()))
    called = set(map(called_name, nodes))
    fills = not called.isdisjoint(("ffill", "bfill", "interpolate"))
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(attr="fillna"), [ast.Constant(str() | bool())]):
                pass
            case ast.Call(ast.Attribute(attr="fillna")):
                fills = True
    if not fills or _FILLING.search(prompt) or called.isdisjoint(("mean", "median", "std", "corr")):
        return ""
    return "Leave missing values as they are: pandas skips them."


def unused_bound(code: str, prompt: str) -> str:
    """A year or a limit that the question sets has to be somewhere in the code."""
    nodes = ast.walk(parse_or_none(code) or ast.Pass())
    written = " ".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    numbers = set(map(float, re.findall(r"\d+(?:\.\d+)?", written)))
    for found in _BOUND.finditer(" ".join(_QUESTION.findall(prompt))):
        bound = float(found[1].replace(",", ""))
        if numbers.isdisjoint((bound - 1, bound, bound + 1)):
            return f'The code leaves out "{found[0]}". Select those rows first.'
    return ""


def empty_output(output: str) -> str:
    if not _NOTHING.search(output):
        return ""
    return "It printed an empty or missing value. Check its filters, and use only those asked for."
