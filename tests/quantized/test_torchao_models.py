"""Models that Transformers quantizes with torchao, and each configuration's layer."""

import itertools
from pathlib import Path

import pytest
import torch

import pumice
from support.graphs import assert_near, run_exported
from support.launch import launch_on_the_device
from support.packed_layers import DEVICE, check_compiled_layer, check_exported_layer
from support.pretrained import generate
from support.smollm import Logits, assert_generates_as, load
from support.torchao_weights import (
    CONFIGS,
    MAIN,
    ROUNDING,
    TILED,
    ao,
    check_layer,
    expected_of,
    quantized,
    values_of,
)

transformers = pytest.importorskip("transformers")
BFLOAT16_ERROR = 2**-5  # of logits that have passed through several layers


def with_values_of(model, dense):
    packed = {name: each for name, each in model.named_parameters() if hasattr(each, "qdata")}
    assert len(packed) == 7 * model.config.num_hidden_layers
    dense.load_state_dict({name: values_of(each) for name, each in packed.items()}, strict=False)
    return dense


def test_smollm_in_int4_generates_with_the_cpus_logits():
    """torchao cannot multiply int4 on the CPU, so that has the weights' values."""
    settings = transformers.TorchAoConfig(ao.Int4WeightOnlyConfig(64))
    model = load(quantization_config=settings, device_map=DEVICE, dtype=torch.float32)
    assert_generates_as(model, with_values_of(model, load(dtype=torch.float32)), 1e-4)
    assert not pumice.fallbacks()


@pytest.mark.parametrize("config", ["int8", "float8"])
def test_smollm_generates_with_the_cpus_logits(config):
    options = {"quantization_config": transformers.TorchAoConfig(CONFIGS[config]())}
    models = (load(**options, device_map=each, dtype=torch.float32) for each in (DEVICE, "cpu"))
    assert_generates_as(*models, 1e-4)
    assert not pumice.fallbacks()


@pytest.mark.parametrize("config", MAIN)
def test_tiny_model_saves_loads_compiles_and_exports(config, tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_attention_heads": 2}
    shape = transformers.LlamaConfig(vocab_size=64, num_hidden_layers=1, **sizes)
    transformers.LlamaForCausalLM(shape).bfloat16().save_pretrained(tmp_path)
    settings = transformers.TorchAoConfig(CONFIGS[config]())
    model = load(tmp_path, quantization_config=settings, device_map=DEVICE)
    logits, error = generate(model), BFLOAT16_ERROR * (3 if config == "float8_dynamic" else 1)
    model.save_pretrained(saved := tmp_path / "quantized")
    assert torch.equal(generate(load(saved, device_map=DEVICE)), logits)
    dense = with_values_of(model, load(tmp_path, dtype=torch.float32))
    assert_near(logits[0], generate(dense)[0], error)

    prompt = torch.arange(5)[None]
    torch.compiler.reset()
    with torch.no_grad():
        compiled = torch.compile(Logits(model), fullgraph=True)
        assert_near(compiled(prompt.to(DEVICE))[0, -1], logits[0, 0], error)
    pumice.export(Logits(load(saved, device_map="cpu")), (prompt,), path := tmp_path / "model.pt2")
    assert_near(run_exported(path, [prompt])[0][0, -1], logits[0, 0], error)


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("config", CONFIGS)
def test_layer(config, rows):
    check_layer(config, rows)


@pytest.mark.parametrize("algorithm", ["tinygemm", "hqq"])
def test_tiles_are_padded_and_sliced(algorithm):
    config = ao.Int4WeightOnlyConfig(32, **TILED, int4_choose_qparams_algorithm=algorithm)
    layer = quantized(config, k=96, n=13)
    x = torch.randn(3, 96, dtype=torch.bfloat16, device=DEVICE)
    assert layer.weight.qdata.shape == (2, 8, 32, 4)
    expected = expected_of(layer, x)
    assert_near(layer(x).float(), expected, ROUNDING)
    with torch.inference_mode():  # in which the operator reaches __torch_dispatch__ whole
        y = torch.ops.aten.linear.default(x, layer.weight, layer.bias)
    assert_near(y.float(), expected, ROUNDING)


def input_of_graph(rows, device):
    """Its float8 scale, 7 / 448, is exact. A fused chain would not round another to bfloat16."""
    x = torch.randn(rows, 1024, dtype=torch.bfloat16)
    x[:, 0] = 7
    return x.to(device)


@pytest.mark.filterwarnings("error:part of a compiled graph will run eagerly")
@pytest.mark.parametrize("config", MAIN)
def test_compiled_layer(config):
    kernels = check_compiled_layer(quantized(config), input_of_graph(1, DEVICE), ROUNDING)
    assert "dynamic" in config or len(kernels) == 1


@pytest.mark.parametrize(("config", "device"), [*zip(MAIN, itertools.cycle(["cpu", DEVICE]))])
def test_exported_layer(config, device, tmp_path):
    layer, x = quantized(config, device), input_of_graph(5, device)
    bits = 4.5 if "int4" in config else 8.1
    error = 1.5 * ROUNDING if config == "int8_dynamic" else ROUNDING  # torchao rounds thrice
    check_exported_layer(layer, x, expected_of(layer, x), tmp_path / "layer.pt2", bits, error)


def test_under_pumice_launch():
    layers = Path(__file__).parents[1] / "python/programs/test_torchao.py"
    tiny = f"{__file__}::test_tiny_model_saves_loads_compiles_and_exports[int4_tiled]"
    done = launch_on_the_device("-m", "pytest", "-q", layers, tiny, timeout=1800)
    assert " passed" in done.stdout
