"""Export's quantization finds each matrix of a tiny decoder of each family."""

import pytest
import torch

import pumice
from support.decoders import DECODERS, WORDS
from support.graphs import Function, assert_near, run_exported
from support.quantized_export import with_rounded_weights


def format_of(family, key):
    if any(part in key for part in ("embed_tokens", "wte", "wpe", "mlp.gate.")):
        return "int8"
    if family == "gpt2":
        return "q4_k.T" if "mlp.c_proj" in key else "iq4_nl.T"
    return "iq4_nl"


@pytest.mark.filterwarnings("error:these weights")
@pytest.mark.parametrize(
    ("family", "device", "dtype", "settings"),
    [
        ("gpt2", "cpu", torch.float32, {}),
        ("gemma3", "vulkan", torch.float32, {}),
        ("phi", "vulkan", torch.float16, {}),
        ("qwen3_moe", "vulkan", torch.float32, {"num_experts": 8}),
        (
            "qwen3_moe",
            "cpu",
            torch.float32,
            {"num_experts": 8, "experts_implementation": "batched_mm"},
        ),
    ],
    ids=str,
)
@torch.no_grad()
def test_no_matrix_is_left(family, device, dtype, settings, tmp_path):
    model, path = DECODERS[family](**settings).to(dtype).float(), tmp_path / "model.pt2"
    formats = {key: format_of(family, key) for key, w in model.named_parameters() if w.dim() > 1}
    tokens = torch.randint(3, WORDS, (1, 7))
    expected = with_rounded_weights(model, formats)(tokens).logits

    wrapper = Function(lambda ids: wrapper.model(ids, use_cache=False).logits.float())
    wrapper.model = model.to(device, dtype)
    shapes = (({1: torch.export.Dim("length", max=16)},),)
    example = tokens[:, :3].to(device, copy=True)
    pumice.export(wrapper, (example,), path, dynamic_shapes=shapes, quantize="int4")
    assert all(weight.dim() == 1 for weight in torch.export.load(path).parameters())
    assert_near(run_exported(path, [tokens]), expected, 2e-4 if dtype == torch.float32 else 1e-2)
