"""What one attempt may be billed for, by estimate wherever the server reported nothing."""

from collections.abc import Sequence
from dataclasses import replace

from seshat_jupyter.core.messages import Block, Reasoning, Text, ToolCall, Usage
from seshat_jupyter.core.model import Request
from seshat_jupyter.core.text import CHARS_PER_TOKEN, TOKENS_PER_IMAGE, estimate_tokens
from seshat_jupyter.providers.encoded_messages import Encoded, encode_json
from seshat_jupyter.providers.faults import Fault
from seshat_jupyter.providers.wires.reader import Reader

# A gateway gave up waiting, while the model behind it went on.
_GATEWAY_TIMEOUTS = (504, 524)


def may_be_billed(error: BaseException) -> bool:
    """Only a request that never arrived, or that was turned away whole, is surely free."""
    if not isinstance(error, Fault):
        return True
    if error.headers:
        return error.status in _GATEWAY_TIMEOUTS
    return error.kind not in ("refused", "unreachable", "html", "sign_in")


def whole_usage(reported: Usage, blocks: Sequence[Block], body: bytes, encoded: Encoded) -> Usage:
    return replace(
        reported,
        input_tokens=reported.input_tokens or _prompt_tokens(body, encoded),
        output_tokens=reported.output_tokens or _written_tokens(blocks),
    )


def lost_usage(reader: Reader, request: Request, body: bytes, encoded: Encoded) -> Usage:
    """For a reply that broke off. A count of output from its start is too low by now."""
    reported = reader.usage
    prompt = reported.input_tokens or max(_prompt_tokens(body, encoded), request.counted_tokens)
    streamed = -(-reader.streamed_characters // CHARS_PER_TOKEN)
    written = max(reported.output_tokens, streamed, _written_tokens(reader.blocks_so_far()))
    return replace(reported, input_tokens=prompt, output_tokens=written)


def _prompt_tokens(body: bytes, encoded: Encoded) -> int:
    return (len(body) - encoded.image_bytes) // CHARS_PER_TOKEN + encoded.images * TOKENS_PER_IMAGE


def _written_tokens(blocks: Sequence[Block]) -> int:
    written = [block.text for block in blocks if isinstance(block, Text | Reasoning)]
    written += [
        block.name + (block.malformed or encode_json(block.arguments).decode())
        for block in blocks
        if isinstance(block, ToolCall)
    ]
    return estimate_tokens("".join(written))
