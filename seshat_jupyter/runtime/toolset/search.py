"""Find tools by name, or rank them against keywords with field-weighted BM25."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

_SATURATION = 1.2  # BM25's k1
_LENGTH_PENALTY = 0.5  # BM25's b
_SYNONYM_WORTH = 0.7
_NAME_WEIGHT = 3.0
_FEW = 3

_WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_STOP_WORDS = frozenset(
    _WORD.findall(
        """a about am an and any are as at be been but by can could did do does for from had has
        have how i if in into is it its just me my need now of off on or our out please s should so
        some still such t than that the their them then there these they this those to up us want
        was we were what when where which will with would you your"""
    )
)
_SYNONYM_GROUPS = """folder directory dir, delete remove erase drop discard, create make new add,
    picture image photo drawing illustration, edit change modify update alter, run execute rerun,
    search find look locate, show view display see read, get fetch retrieve, load import,
    stop kill terminate cancel abort close, start launch spawn begin, shell terminal console,
    web internet online, url link website, write save store, check verify validate, copy duplicate,
    complete finish done, undo revert rollback, diff difference different compare, mail email,
    remember memory recall, conversation chat, calculate compute, send post notify tell publish,
    audio sound speech voice, table dataframe spreadsheet dataset, machine server host computer,
    size big large small, recent last latest previous earlier, mean average, status progress state,
    parallel concurrent simultaneous, several many multiple bulk, match contain mention include"""
# What the shape of a query says that its words do not.
_CUES = (
    (re.compile(r"https?://"), "url"),
    (re.compile(r"\.ipynb\b"), "notebook"),
    (re.compile(r"\w\.(csv|tsv|parquet|xlsx?|json|txt|md|py|sql|ya?ml|toml|log)\b"), "file"),
    (re.compile(r"^(what|which) (?!does)\w{3,}s\b"), "list"),
)


@dataclass(frozen=True)
class Document:
    """What a search knows about one tool."""

    name: str
    family: str
    aliases: tuple[str, ...]
    description: str
    parameters: tuple[str, ...] = ()


@dataclass(frozen=True)
class Found:
    """Tool names, best first, and the names in a `select:` that no tool has.

    Attributes:
        near: Where nothing matches, the tools that share a word or two with the query.
    """

    names: list[str]
    unknown: list[str] = field(default_factory=list)
    near: list[str] = field(default_factory=list)


def search(documents: Sequence[Document], query: str, limit: int) -> Found:
    """Answer `select:a,b` with those tools, and keywords with the best `limit` matches.

    A `+word` must be in a tool's text. Equal matches keep the order of `documents`.
    """
    prefix, colon, wanted = query.partition(":")
    if colon and prefix.strip().casefold() == "select":
        return _select(documents, wanted)
    indexed = [_index(document) for document in documents]
    scores = _score(indexed, _query_terms(query))
    required = {term for word in query.split() if word[0] == "+" for term in _terms(word)}
    named = _named(documents, query)
    matches = [
        position
        for position, weights in enumerate(indexed)
        if (scores[position] or documents[position].name in named) and required <= weights.keys()
    ]
    matches.sort(key=lambda position: (documents[position].name not in named, -scores[position]))
    is_close = _closeness(indexed, query)
    close = {
        at for at in matches if required or documents[at].name in named or is_close(indexed[at])
    }
    if not close:
        return Found([], near=[documents[at].name for at in matches[:_FEW]])
    # Words are a rough guide, so the first few go along on their rank alone.
    chosen = [at for rank, at in enumerate(matches) if rank < _FEW or at in close]
    return Found([documents[at].name for at in chosen[: max(limit, 0)]])


def _closeness(indexed: list[dict[str, float]], query: str) -> Callable[[dict[str, float]], bool]:
    """One common word, as in "pivot table", is no match. One that names few tools is."""
    terms = set(_query_terms(query))
    telling = {term for term in terms if sum(term in weights for weights in indexed) <= _FEW}
    words = sum(word.strip(".,?!") not in _STOP_WORDS for word in query.casefold().split())

    def is_close(weights: dict[str, float]) -> bool:
        if words <= 1 or any(weights.get(term, 0) >= _NAME_WEIGHT for term in telling):
            return True
        shared = sum(any(weights.get(v, 0) >= 1 for v in _SYNONYMS.get(t, (t,))) for t in terms)
        return shared > max(1, words / 3)

    return is_close


def _select(documents: Sequence[Document], wanted: str) -> Found:
    known = _spellings(documents)
    names, unknown = [], []
    for word in dict.fromkeys(re.findall(r"[^\s,'\"`\[\]]+", wanted)):
        if name := known.get(word) or known.get(word.casefold()):
            names.append(name)
        else:
            unknown.append(word)
    return Found(list(dict.fromkeys(names)), unknown)


def _spellings(documents: Sequence[Document]) -> dict[str, str]:
    """Map each way to name a tool to its name. A name beats an alias, and exact case wins."""
    known = {alias.casefold(): each.name for each in documents for alias in each.aliases}
    known |= {each.name.casefold(): each.name for each in documents}
    return known | {each.name: each.name for each in documents}


def _named(documents: Sequence[Document], query: str) -> set[str]:
    """The tools that a query names. In a sentence, `agent` or `read` is only a word."""
    words = re.findall(r"[\w-]+", query)
    if len(words) > 1:
        words = [word for word in words if len(_WORD.findall(_CAMEL_HUMP.sub(" ", word))) > 1]
    known = _spellings(documents) if words else {}
    return {name for word in words if (name := known.get(word) or known.get(word.casefold()))}


def _score(indexed: list[dict[str, float]], terms: list[str]) -> list[float]:
    scores = [0.0] * len(indexed)
    average_length = sum(map(len, indexed)) / max(len(indexed), 1)
    vocabulary = {variant for term in terms for variant in _SYNONYMS.get(term, (term,))}
    holders: dict[str, list[int]] = {}
    for at, weights in enumerate(indexed):
        for term in weights.keys() & vocabulary:
            holders.setdefault(term, []).append(at)
    for term in dict.fromkeys(terms):
        # A word counts once for a tool, by the best of itself and its synonyms.
        best: dict[int, float] = {}
        for variant in _SYNONYMS.get(term, (term,)):
            # A rare synonym must not outrank the word that was asked for.
            count = max(len(holders.get(variant, ())), len(holders.get(term, ())))
            rarity = math.log(1 + (len(indexed) - count + 0.5) / (count + 0.5))
            worth = rarity * (1 if variant == term else _SYNONYM_WORTH)
            for at in holders.get(variant, ()):
                weight, length = indexed[at][variant], len(indexed[at])
                damping = _SATURATION * (1 + _LENGTH_PENALTY * (length / average_length - 1))
                best[at] = max(worth * weight / (weight + damping), best.get(at, 0))
        for at, score in best.items():
            scores[at] += score
    return scores


@lru_cache(maxsize=8192)
def _index(document: Document) -> dict[str, float]:
    """A tool's terms, each weighted by the fields that hold it."""
    weights: dict[str, float] = {}
    for text, weight in (
        (" ".join((document.name, *document.aliases)), _NAME_WEIGHT),
        (document.family, 1.0),
        (document.description, 1.0),
        (" ".join(document.parameters), 0.4),
    ):
        for term in set(_terms(text)):
            weights[term] = weights.get(term, 0) + weight
    return weights


def _query_terms(query: str) -> list[str]:
    words = _WORD.findall(query.casefold())
    # "sub-agent", "to do" and "work tree" may be one word in a tool's text.
    joined = [first + second for first, second in pairwise(words)]
    cues = [word for shape, word in _CUES if shape.search(query.casefold())]
    return _terms(" ".join([query, *joined, *cues]))


def _terms(text: str) -> list[str]:
    # Whole words count beside their humps, so that "github" finds "GitHub".
    words = _WORD.findall(f"{text} {_CAMEL_HUMP.sub(' ', text)}".casefold())
    return [_stem(word) for word in dict.fromkeys(words) if word not in _STOP_WORDS]


def _stem(word: str) -> str:
    """Bring the forms of an English word together; the result need not be a word."""
    word = re.sub(r"(?<=..)ie[sd]$", "y", word)
    word = re.sub(r"(?<=..[^su])s$", "", word)
    word = re.sub(r"(?<=...)(ing|ed)$|(?<=...[ts])ion$|(?<=.....)ly$", "", word)
    word = re.sub(r"(?<=.....)(ate?|it)$|(?<=...)e$", "", word)
    return re.sub(r"(?<=..)([a-z])\1$", r"\1", word)


_SYNONYMS = {term: group for group in map(_terms, _SYNONYM_GROUPS.split(",")) for term in group}
