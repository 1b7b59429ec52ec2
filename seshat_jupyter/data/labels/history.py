"""What is remembered from one step to the next, so that each source is traced once."""

import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.labels.flow import Flow
from seshat_jupyter.data.labels.tracing import Tracer

_MAX_HISTORIES = 4


@dataclass(frozen=True)
class Provenance:
    """What the code says at one moment.

    Attributes:
        written: Column names that the code spells out.
        ever_marked: Names, also of locals, that have had made labels at some time.
        headers: Labels seen earlier on tables that came straight from files or code.
        misread: Labels seen earlier that were a first row of data.
    """

    flows: Mapping[str, Flow]
    written: frozenset[str]
    ever_marked: frozenset[str]
    has_made_labels: bool
    headers: set[str]
    misread: set[str]


class _History:
    def __init__(self) -> None:
        self.sources: list[str] = []
        self._tracer = Tracer()
        self._headers: set[str] = set()
        self._misread: set[str] = set()
        self._marked: dict[int, tuple[weakref.ref[object], Flow]] = {}

    def advance(self, sources: list[str], variables: Mapping[str, object]) -> Provenance:
        tracer = self._tracer
        for source in sources[len(self.sources) :]:
            tracer.trace(source)
            self.sources.append(source)
        flows = {name: binding.flow for name, binding in tracer.scope.maps[-1].items()}
        self._follow_objects(flows, variables)
        marked = tracer.ever_marked | {name for name, flow in flows.items() if flow.marks}
        return Provenance(
            flows,
            frozenset(tracer.written),
            frozenset(marked),
            bool(marked or tracer.outputs.marks),
            self._headers,
            self._misread,
        )

    def _follow_objects(self, flows: dict[str, Flow], variables: Mapping[str, object]) -> None:
        """A table keeps its marks when the cell that should have replaced it fails."""
        self._marked = {key: entry for key, entry in self._marked.items() if entry[0]() is not None}
        for name, value in variables.items():
            flow = flows.get(name)
            if flow and flow.marks and kind_of(value) in ("frame", "lazy"):
                with suppress(TypeError):
                    self._marked[id(value)] = (weakref.ref(value), flow)
        for name, value in variables.items():
            if entry := self._marked.get(id(value)):
                flows[name] = flows.get(name, entry[1]) | entry[1]


_histories: list[_History] = []
_lock = threading.Lock()


def provenance_of(sources: Sequence[str], variables: Mapping[str, object]) -> Provenance:
    """Trace `sources`, going on from an earlier call whose sources they begin with."""
    wanted = list(sources)
    if not wanted:
        return _History().advance(wanted, variables)
    with _lock:
        earlier = [old for old in _histories if old.sources == wanted[: len(old.sources)]]
        history = max(earlier, key=lambda old: len(old.sources), default=None) or _History()
        others = [old for old in _histories if old is not history]
        _histories[:] = [history, *others][:_MAX_HISTORIES]
        return history.advance(wanted, variables)
