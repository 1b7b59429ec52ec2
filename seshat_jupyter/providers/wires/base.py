"""What the wire formats share when they write a request."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from seshat_jupyter.core.events import Emit
from seshat_jupyter.core.messages import Block, CallResult, Image, ToolCall, ToolsAdded, ToolSchema
from seshat_jupyter.core.model import Request
from seshat_jupyter.providers.encoded_messages import Encoded, History, Json, encode_json
from seshat_jupyter.providers.endpoint import Endpoint
from seshat_jupyter.providers.faults import Fault
from seshat_jupyter.providers.wires.reader import Reader

if TYPE_CHECKING:
    from seshat_jupyter.providers.transport import Transport

BlockT = TypeVar("BlockT", bound=Block)

SMALL_PARAMETERS = 15 * 10**9
_STALE_REASONING = (
    "bound to a different conversation|invalid.{0,3}signature|thought.signature"
    "|encrypted.content|thinking.{0,60}cannot be modified|required (following|.reasoning.) item"
)


class Facts(NamedTuple):
    """What is known about a model, apart from its price."""

    context_window: int
    output_limit: int | None = None
    sees_images: bool = True
    small: bool = False
    calls_tools: bool = True
    free: bool = False


class Wire(ABC):
    """One wire format at one endpoint. It remembers what that endpoint has rejected.

    Attributes:
        options: Features that a request can do without, each with the words that reject it.
        usual_output: The longest reply to plan for.
        warnings: What the person has yet to be told about a feature that was given up.
    """

    path: str
    messages_field: ClassVar[str] = "messages"
    options: ClassVar[dict[str, str]] = {}
    adds_tools_in_place: ClassVar[bool] = False
    usual_output: ClassVar[int] = 32_000

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.history = History(endpoint.label, self._encode_turn)
        self.facts = Facts(endpoint.preset.context_window)
        self.rejected: set[str] = set()
        self.warnings: list[str] = []
        self._aliases: dict[str, str] = {}
        self._tools_in_place = self.adds_tools_in_place
        self._tools: tuple[tuple[ToolSchema, ...], bytes] = ((), b"")

    @abstractmethod
    def user_turn(self, blocks: Sequence[Block]) -> list[Json]: ...

    @abstractmethod
    def assistant_turn(self, blocks: Sequence[Block]) -> list[Json]: ...

    @abstractmethod
    def tool(self, tool: ToolSchema) -> Json: ...

    @abstractmethod
    def settings(self, request: Request) -> Json:
        """Return the fields of a request other than its messages and tools."""

    @abstractmethod
    def reader(self, emit: Emit) -> Reader: ...

    def opening(self, request: Request) -> list[Json]:
        """Return the messages that come before the history."""
        return []

    def tool_addition(self, tools: list[Json]) -> Json:
        """Return the message that adds `tools`, for a format that `adds_tools_in_place`."""
        raise NotImplementedError

    async def discover(self, transport: "Transport", facts: Facts, *, window_known: bool) -> Facts:
        """Improve on `facts` by asking the server."""
        return facts

    def headers(self, encoded: Encoded | None = None) -> dict[str, str]:
        endpoint = self.endpoint
        if not endpoint.key:
            return {}
        if endpoint.provider == "azure" and endpoint.key_variable != "AZURE_OPENAI_AD_TOKEN":
            return {"api-key": endpoint.key}
        return {"authorization": f"Bearer {endpoint.key}"}

    @property
    def max_output_tokens(self) -> int:
        room = max(1, self.facts.context_window // 4)
        return min(self.usual_output, room, self.facts.output_limit or room)

    def learn(self, facts: Facts) -> None:
        self.facts = facts
        self.history.show_images(facts.sees_images)

    def body(self, request: Request, encoded: Encoded) -> bytes:
        start = b'%s%s,"%s":[' % (
            encode_json(self.settings(request))[:-1],
            self._tools_field(request, encoded),
            self.messages_field.encode(),
        )
        # One join, because a long history is megabytes and each copy of it counts.
        parts = [*map(encode_json, self.opening(request)), *encoded.parts] or [b""]
        parts[0] = start + parts[0]
        parts[-1] += b"]}"
        return b",".join(parts)

    def adapt(self, fault: Fault, request: Request, encoded: Encoded) -> bool:
        """Give up whatever the server objected to. Return whether to send again.

        Each step can be taken only once, so this cannot loop.
        """
        if not fault.is_rejection:
            return False
        if fault.says(_STALE_REASONING) and self.history.disown_reasoning(request.messages):
            return True
        if fault.says("reserved") and self._rename(fault, (*request.tools, *encoded.added_tools)):
            return True
        for option, words in self.options.items():
            if option not in self.rejected and fault.says(words):
                self.rejected.add(option)
                self.history.reset()
                return True
        # Gateways have too many ways to say that they do not know a block, so any rejection counts.
        if self.adds_in_place(encoded):
            self._tools_in_place = False
            self.history.reset()
            return True
        return False

    def as_named(self, block: Block) -> Block:
        """Give a call to an alias the name that the tool has everywhere else."""
        if isinstance(block, ToolCall):
            for name, alias in self._aliases.items():
                if block.name == alias:
                    return replace(block, name=name)
        return block

    def _rename(self, fault: Fault, tools: Sequence[ToolSchema]) -> bool:
        """Find another name for each tool whose own the server keeps for itself."""
        names = {tool.name for tool in tools}
        reserved = names.intersection(re.findall(r"[\w-]+", fault.detail)) - self._aliases.keys()
        for name in reserved:
            alias = f"seshat_{name}"
            while alias in names:
                alias += "_"
            self._aliases[name] = alias
        if reserved:
            self._tools = (), b""
            self.history.reset()
        return bool(reserved)

    def _declared(self, tool: ToolSchema) -> Json:
        if alias := self._aliases.get(tool.name):
            description = f"Use this wherever you are told to use {tool.name}. {tool.description}"
            tool = tool._replace(name=alias, description=description)
        return self.tool(tool)

    def adds_in_place(self, encoded: Encoded | None) -> bool:
        return self._tools_in_place and encoded is not None and bool(encoded.added_tools)

    def listed_tools(self, request: Request, encoded: Encoded) -> tuple[ToolSchema, ...]:
        if self._tools_in_place or not encoded.added_tools:
            return request.tools
        return tuple({t.name: t for t in (*request.tools, *encoded.added_tools)}.values())

    def _tools_field(self, request: Request, encoded: Encoded) -> bytes:
        tools = self.listed_tools(request, encoded) if self.facts.calls_tools else ()
        if tools != self._tools[0]:
            listed = encode_json([self._declared(tool) for tool in tools])
            self._tools = tools, b',"tools":' + listed if tools else b""
        return self._tools[1]

    def _encode_turn(self, role: str, blocks: Sequence[Block]) -> list[Json]:
        blocks = [
            replace(block, name=self._aliases[block.name])
            if isinstance(block, ToolCall) and block.name in self._aliases
            else block
            for block in blocks
        ]
        messages = self.user_turn(blocks) if role == "user" else self.assistant_turn(blocks)
        added = [tool for block in only(ToolsAdded, blocks) for tool in block.tools]
        if added and self._tools_in_place:
            messages.append(self.tool_addition([self._declared(tool) for tool in added]))
        return messages


def only(kind: type[BlockT], blocks: Sequence[Block]) -> list[BlockT]:
    return [block for block in blocks if isinstance(block, kind)]


def portable_id(call_id: str) -> str:
    """Return an id that every provider accepts, and always the same one for `call_id`."""
    if re.fullmatch("[A-Za-z0-9_-]{1,40}", call_id):
        return call_id
    import hashlib

    return "call_" + hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:24]


def portable_name(name: str) -> str:
    """A name that a model made up must not make every later request fail."""
    return re.sub("[^A-Za-z0-9_-]", "_", name[:64]) or "unnamed"


def result_text(result: CallResult) -> str:
    """Return a result for a format that has no error flag and may refuse empty text."""
    text = result.text if result.text.strip() else "(no output)"
    return f"Error: {text}" if result.is_error and "error" not in text[:80].lower() else text


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def dig(value: Any, *keys: str) -> Any:
    """Return `value[key][key]...`, or None where a server sent another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


async def optional_lookup(transport: "Transport", path: str, headers: dict[str, str]) -> Any:
    """Return JSON that a server need not offer. Only a server that is not there is a failure."""
    try:
        return await transport.look_up(path, headers)
    except Fault as fault:
        if fault.kind in ("refused", "unreachable", "sign_in"):
            raise
        return None
