"""Converts a SmolLM2 or SmolLM3 checkpoint (safetensors) to GGUF, one tensor at a time."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from seshat_jupyter.providers.local.worker import Report

# Widened to float32 at once. Blocks this small stay in the processor's cache.
_BLOCK_VALUES = 1 << 18
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
# For each `model_type`: llama.cpp's names for the architecture and for how text is split.
_FAMILIES = {
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
}


@dataclass(frozen=True, slots=True)
class _Tensor:
    name: str
    shape: tuple[int, ...]
    source: Path
    source_type: str
    offset: int
    target_type: Any


def run(
    report: Report, *, sources: dict[str, str], target: str, title: str, quantization: str
) -> None:
    def load(name: str) -> Any:
        return json.loads(Path(sources[name]).read_bytes())

    config = load("config.json")
    if config.get("model_type") not in _FAMILIES or config.get("rope_scaling"):
        raise ValueError("only Llama and SmolLM3 checkpoints without RoPE scaling can be converted")
    architecture, splitter = _FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_name(title)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_architecture(writer, config)
    _add_tokenizer(writer, config, load("tokenizer.json"), splitter)
    if template := sources.get("chat_template.jinja"):
        writer.add_chat_template(Path(template).read_text(encoding="utf-8"))
    else:
        writer.add_chat_template(load("tokenizer_config.json")["chat_template"])

    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = [
        tensor
        for name, shard in sources.items()
        if name.endswith(".safetensors")
        for tensor in _list_tensors(Path(shard), names, gguf.GGMLQuantizationType[quantization])
    ]
    for tensor in tensors:
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, tensor.target_type))
        writer.add_tensor_info(
            tensor.name, tensor.shape, np.dtype("float32"), size, tensor.target_type
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for done, tensor in enumerate(tensors, 1):
        rows = _quantize(tensor)
        if tensor.name.endswith(("attn_q.weight", "attn_k.weight")):
            rows = _interleave_halves(rows, _head_size(config))
        writer.write_tensor_data(rows)
        report({"done": done, "total": len(tensors)})
    writer.close()


def _head_size(config: dict[str, Any]) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def _add_architecture(writer: Any, config: dict[str, Any]) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(_head_size(config))


def _add_tokenizer(
    writer: Any, config: dict[str, Any], tokenizer: dict[str, Any], splitter: str
) -> None:
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _list_tensors(shard: Path, names: Any, matrix_type: Any) -> list[_Tensor]:
    with shard.open("rb") as weights:
        header_size = int.from_bytes(weights.read(8), "little")
        if header_size > 100_000_000:
            raise ValueError(f"{shard.name} is not a safetensors file")
        header = json.loads(weights.read(header_size))
    header.pop("__metadata__", None)
    tensors = []
    for source_name, entry in header.items():
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if name is None or entry["dtype"] not in _STORED_AS:
            raise ValueError(f"unexpected tensor {source_name} of type {entry['dtype']}")
        if len(entry["shape"]) == 1:
            target_type = gguf.GGMLQuantizationType.F32
        elif name in ("token_embd.weight", "output.weight"):
            target_type = gguf.GGMLQuantizationType.Q8_0  # it picks the tokens: keep it precise
        else:
            target_type = matrix_type
        offset = 8 + header_size + entry["data_offsets"][0]
        shape = tuple(entry["shape"])
        tensors.append(_Tensor(name, shape, shard, entry["dtype"], offset, target_type))
    return tensors


def _quantize(tensor: _Tensor) -> Any:
    width = tensor.shape[-1]
    height = math.prod(tensor.shape) // width
    stored = np.dtype(_STORED_AS[tensor.source_type])
    rows = np.empty(gguf.quant_shape_to_byte_shape((height, width), tensor.target_type), np.uint8)
    step = max(1, _BLOCK_VALUES // width)
    with tensor.source.open("rb") as weights:
        weights.seek(tensor.offset)
        for start in range(0, height, step):
            count = min(step, height - start)
            values = np.frombuffer(weights.read(count * width * stored.itemsize), stored)
            if tensor.source_type == "BF16":  # the upper half of a float32
                values = (values.astype(np.uint32) << 16).view(np.float32)
            block = values.astype(np.float32, copy=False).reshape(count, width)
            rows[start : start + count] = gguf.quantize(block, tensor.target_type).view(np.uint8)
    return rows


def _interleave_halves(rows: Any, head_size: int) -> Any:
    """transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    halves = rows.reshape(-1, 2, head_size // 2, rows.shape[1])
    return halves.swapaxes(1, 2).reshape(rows.shape)
