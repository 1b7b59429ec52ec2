import gguf
import numpy as np
import pytest

from seshat_jupyter.providers.local.worker import convert


@pytest.fixture(params=[("Q8_0", 0.005), ("Q4_0", 0.13)], ids=lambda param: param[0])
def converted(request, checkpoint, tiny_model, tmp_path, monkeypatch):
    quantization, tolerance = request.param
    monkeypatch.setattr(convert, "_BLOCK_VALUES", 64 * 7)  # several blocks and a short last one
    sources = {name: str(tiny_model.parent / name) for name in checkpoint.files}
    target = str(tmp_path / "model.gguf")
    convert.run(
        lambda _: None, sources=sources, target=target, title="t", quantization=quantization
    )
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(target).tensors}
    assert tensors["blk.0.ffn_up.weight"].tensor_type.name == quantization
    return {n: gguf.dequantize(t.data, t.tensor_type) for n, t in tensors.items()}, tolerance


def test_weights_keep_their_values(converted, checkpoint):
    tensors, tolerance = converted
    assert len(tensors) == len(checkpoint.weights)
    for ours, theirs, error in [
        ("output_norm", "norm", 0),
        ("token_embd", "embed_tokens", 0.005),
        ("blk.0.attn_v", "layers.0.self_attn.v_proj", tolerance),
        ("blk.0.ffn_down", "layers.0.mlp.down_proj", tolerance),
    ]:
        expected = checkpoint.weights[f"model.{theirs}.weight"]
        np.testing.assert_allclose(tensors[f"{ours}.weight"], expected, atol=error)


@pytest.mark.parametrize(("kind", "heads"), [("q", 2), ("k", 1)])
def test_the_halves_of_each_rotary_head_are_interleaved(converted, checkpoint, kind, heads):
    tensors, tolerance = converted
    order = [
        32 * head + row + half for head in range(heads) for row in range(16) for half in (0, 16)
    ]
    source = checkpoint.weights[f"model.layers.0.self_attn.{kind}_proj.weight"]
    np.testing.assert_allclose(tensors[f"blk.0.attn_{kind}.weight"], source[order], atol=tolerance)


def test_smollm3_is_put_together_from_its_shards(checkpoint, tiny_model, tmp_path):
    for name, content in checkpoint.shards.items():
        (tmp_path / name).write_bytes(content)
    sources = {name: str(tmp_path / name) for name in checkpoint.shards}
    target = str(tmp_path / "model.gguf")
    convert.run(lambda _: None, sources=sources, target=target, title="t", quantization="Q8_0")
    joined, whole = gguf.GGUFReader(target), gguf.GGUFReader(tiny_model)
    keys = ("general.architecture", "tokenizer.ggml.pre", "tokenizer.chat_template")
    template = checkpoint.shards["chat_template.jinja"].decode()
    assert [joined.fields[key].contents() for key in keys] == ["smollm3", "smaug-bpe", template]
    for ours, theirs in zip(joined.tensors, whole.tensors, strict=True):
        assert (ours.name, ours.data.tobytes()) == (theirs.name, theirs.data.tobytes())
