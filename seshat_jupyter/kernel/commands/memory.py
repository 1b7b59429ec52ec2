"""The magic that shows and deletes what the agent remembers."""

from seshat_jupyter.analysis.flags import flags_and_words
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import count, shorten, unknown_name
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.store.index.storage import Index
from seshat_jupyter.store.memory import MemoryStore
from seshat_jupyter.views.html import note
from seshat_jupyter.views.memory import CORPUS, memory_report

ACTIONS = ("list", "search", "delete")
_USE = "Use: %agent_memory [list | search WORDS | delete ID | delete --all]"


def memory(host: KernelHost, line: str) -> None:
    require_person("use %agent_memory")
    project = host.state.host.project
    store, index = MemoryStore(project), Index(project)
    flags, words = flags_and_words("agent_memory", line, most=100)
    match words, "all" in flags:
        case [] | ["list"], False:
            records, corpora = store.records(), index.corpora()
            nothing = note("Nothing is remembered of this project.")
            shown = memory_report(records, corpora) if records or corpora else nothing
        case ["search", _, *_], False:
            records = store.search(" ".join(words[1:]))
            shown = memory_report(records, []) if records else note("No memory matches.")
        case ["delete"], True:
            memories = store.clear()
            sources = [source for c in index.corpora() for source in index.sources(c.name)]
            index.remove(sources)
            shown = note(f"Deleted {_memories(memories)} and {_documents(len(sources))}.")
        case ["delete", _, *_], False:
            shown = note(_delete(store, index, " ".join(words[1:])))
        case [action, *_], _ if action not in ACTIONS:
            raise ConfigError(unknown_name("action", action, ACTIONS))
        case _:
            raise ConfigError(_USE)
    host.frontend.show(shown)


def _delete(store: MemoryStore, index: Index, id: str) -> str:
    if id.startswith(CORPUS) and (sources := index.sources(id.removeprefix(CORPUS))):
        index.remove(sources)
        return f"Deleted {_documents(len(sources))}. The files themselves are untouched."
    if (number := id.removeprefix("#")).isdecimal() and (gone := store.remove(int(number[:20]))):
        rest = f", with {_memories(len(gone) - 1)} about it" * (len(gone) > 1)
        return f"Deleted the {gone[0].kind} {shorten(str(gone[0]), 200)!r}{rest}."
    raise ConfigError(f"Nothing has the id {shorten(id, 80)!r}. %agent_memory lists the ids.")


def _memories(number: int) -> str:
    return count(number, "memory").replace("memorys", "memories")


def _documents(number: int) -> str:
    return f"the index of {count(number, 'document')}"
