"""bitsandbytes' layers, quantizers and optimizers, against its own results on the CPU."""

import pytest
import torch
from torch.testing import assert_close

import pumice
from support.bitsandbytes_layers import (
    INT8_ERROR,
    bnb,
    expanded,
    functional,
    input_with_outliers,
    layer_4bit,
    layer_8bit,
)
from support.compare import name_of
from support.graphs import assert_near, kernels_of
from support.packed_layers import (
    DEVICE,
    assert_stays_packed,
    check_compiled_layer,
    peak_bytes,
)


def assert_equal(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0, check_device=False)


def blocks_of_any_scale(count, dtype):
    """From zeros to the ends of the dtype's range."""
    exponents = torch.linspace(-1, 1, -(count // -32)) * (4 if dtype == torch.float16 else 30)
    values = torch.randn(count) * (10**exponents).repeat_interleave(32)[:count]
    values[:64] = 0
    return values.to(dtype)


@pytest.mark.parametrize(
    ("format", "shape", "block", "dtype", "storage"),
    [
        ("nf4", (40, 128), 64, torch.float32, torch.uint8),
        ("fp4", (40, 128), 32, torch.float16, torch.float32),
        ("nf4", (3, 7, 201), 4096, torch.float32, torch.bfloat16),
        ("fp4", (48, 72), 128, torch.bfloat16, torch.uint8),
    ],
    ids=str,
)
def test_4_bit_codes_and_values_are_the_librarys(format, shape, block, dtype, storage):
    weight = blocks_of_any_scale(torch.Size(shape).numel(), dtype).view(shape)
    options = {"blocksize": block, "quant_type": format, "quant_storage": storage}
    data, state = functional.quantize_4bit(weight, **options)
    ours, our_state = functional.quantize_4bit(weight.to(DEVICE), **options)
    assert ours.dtype == storage
    assert_equal(ours.view(torch.uint8), data.view(torch.uint8))
    assert_equal(our_state.absmax, state.absmax)
    with torch.compiler.set_stance("force_eager"):
        expected = functional.dequantize_4bit(data, state)
    assert_equal(functional.dequantize_4bit(ours, our_state), expected)


def test_8_bit_codes_name_the_nearest_value():
    x = blocks_of_any_scale(3000, torch.float32)
    codes, state = functional.quantize_blockwise(x.to(DEVICE), blocksize=256)
    _, expected = functional.quantize_blockwise(x, blocksize=256)
    assert_equal(state.absmax, expected.absmax)
    scaled = x / expected.absmax.repeat_interleave(256)[:3000]
    errors = (scaled[:, None] - expected.code).abs()
    assert_close(
        errors.gather(1, codes.cpu().long()[:, None])[:, 0], errors.amin(1), rtol=0, atol=1e-7
    )
    assert_equal(
        functional.dequantize_blockwise(codes, state),
        functional.dequantize_blockwise(codes.cpu(), expected),
    )


def test_quantizing_takes_little_more_than_its_result():
    weight = torch.randn(512, 512, dtype=torch.float16, device=DEVICE)
    assert (
        peak_bytes(lambda: functional.quantize_nf4(weight, compress_statistics=True)) < 0.7 * 2**18
    )
    assert peak_bytes(functional.int8_vectorwise_quant, weight) < 1.1 * 2**18


@pytest.mark.parametrize(
    ("k", "options"),
    [
        (512, {}),
        (544, {"quant_type": "fp4", "compress_statistics": False, "quant_storage": torch.bfloat16}),
    ],
)
@pytest.mark.parametrize("rows", [1, 9])
def test_4_bit_layer_and_its_gradients(k, options, rows):
    layer = layer_4bit(k, **options)
    x, gradient = torch.randn(1, rows, k, device=DEVICE), torch.randn(1, rows, 256, device=DEVICE)
    weight = expanded(layer)
    y, kernels = kernels_of(layer, x.requires_grad_())
    assert_near(y, x.cpu() @ weight.T + layer.bias.cpu(), 1e-5)
    assert rows > 1 or len(kernels) == 1
    split_k_bytes = 16 * x.nbytes  # a partial result for each 16 of the 256 outputs
    with pumice.profile() as log:
        assert peak_bytes(y.backward, gradient) < weight.numel() + split_k_bytes
    assert not any("dequantize" in run.name for run in log.runs)
    assert_near((x.grad, layer.bias.grad), (gradient.cpu() @ weight, gradient.sum((0, 1))), 1e-5)
    assert_stays_packed(layer, x)


def test_4_bit_functions_read_the_weight_in_place():
    layer, x = layer_4bit(bias=False), torch.randn(1, 512, device=DEVICE)
    weight, state = layer.weight.data, layer.weight.quant_state
    for multiply in (
        lambda: bnb.matmul_4bit(x, weight.t(), state),
        lambda: functional.gemv_4bit(x, weight, state=state),
        lambda: functional.gemv_4bit(x, weight, x.new_empty(1, 256), state=state),
    ):
        assert_near(multiply(), x.cpu() @ expanded(layer).T, 1e-5)
        assert peak_bytes(multiply) < weight.numel()


def test_4_bit_weights_that_cannot_be_read_are_refused():
    layer, x = layer_4bit(), torch.randn(1, 512, device=DEVICE)
    state = layer.weight.quant_state
    with pytest.raises(RuntimeError, match="bytes"):
        bnb.matmul_4bit(x, layer.weight.data[:-64], state)
    with pytest.raises(ValueError, match="not those of a tensor"):
        functional.dequantize_4bit(layer.weight.data[:-64], state)
    functional._convert_weight_packed_for_cpu(layer.weight.data, state)
    with pytest.raises(RuntimeError, match="repacked this 4-bit weight for the CPU"):
        layer(x)


@pytest.mark.parametrize("threshold", [0.0, 6.0])
def test_int8_codes_are_the_librarys(threshold):
    x = input_with_outliers(5, torch.float16)[0]
    assert_equal(
        functional.int8_vectorwise_quant(x.to(DEVICE), threshold),
        functional.int8_vectorwise_quant(x, threshold),
    )


@pytest.mark.parametrize(
    ("rows", "threshold", "dtype"),
    [
        (1, 6.0, torch.float32),
        (9, 6.0, torch.float32),
        (9, 0.0, torch.float32),
        (1, 6.0, torch.float16),
    ],
    ids=lambda value: name_of(value) if isinstance(value, torch.dtype) else None,
)
def test_llm_int8_agrees_with_the_cpu(rows, threshold, dtype):
    layer, x = layer_8bit(threshold=threshold), input_with_outliers(rows, dtype)
    y, kernels = kernels_of(layer, x.to(DEVICE))
    assert_near(y, layer_8bit("cpu", threshold)(x), INT8_ERROR if dtype == torch.float32 else 2e-3)
    assert f"quantize_rows<{name_of(dtype)}>" in kernels and "download" not in kernels
    assert_stays_packed(layer, x.to(DEVICE))


@pytest.mark.parametrize("is_training", [False, True])
def test_llm_int8_gradients(is_training):
    def run(device):
        layer = layer_8bit(device).train(is_training)
        y = layer(x := input_with_outliers(9).to(device).requires_grad_())
        return y, torch.autograd.grad(y, x, y)

    assert_near(run(DEVICE), run("cpu"), INT8_ERROR)


def test_llm_int8_follows_a_model_that_ran_on_the_cpu():
    model, x = torch.nn.Sequential(layer_8bit("cpu")), input_with_outliers(1)
    expected = model(x)
    assert_near(model.to(DEVICE)(x.to(DEVICE)), expected, INT8_ERROR)


@pytest.mark.parametrize("make", [layer_4bit, layer_8bit])
def test_compiled(make):
    kernels = check_compiled_layer(make(), input_with_outliers(3).to(DEVICE), 1e-5)
    assert make is layer_8bit or len(kernels) == 1


def optimize(name, device, steps, dtype=torch.float32):
    """A parameter with a short last block, and one that is too small to be quantized."""
    torch.manual_seed(0)
    parameters = [torch.randn(size).to(device, dtype).requires_grad_() for size in (5000, 100)]
    optimizer = getattr(bnb.optim, name)(parameters, lr=0.01, weight_decay=0.1)
    for _ in range(steps):
        for each in parameters:
            each.grad = torch.randn(each.shape).to(device, dtype)
        optimizer.step()
    return parameters, optimizer


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=name_of)
def test_a_step_of_8_bit_adam(dtype):
    """From one state, since a code on a boundary may round either way."""
    theirs, reference = optimize("AdamW8bit", "cpu", 3, dtype)
    ours = [each.detach().to(DEVICE).requires_grad_() for each in theirs]
    optimizer = bnb.optim.AdamW8bit(ours)
    optimizer.load_state_dict(reference.state_dict())
    for mine, other in zip(ours, theirs, strict=True):
        mine.grad = other.grad.to(DEVICE)
    reference.step()
    with pumice.profile() as log:
        optimizer.step()
    assert [run.name.partition("<")[0] for run in log.runs] == ["blockwise_adam"] * 2
    assert_close(ours, theirs, check_device=False)
    assert_close(optimizer.state[ours[1]], reference.state[theirs[1]], check_device=False)
    state, expected = optimizer.state[ours[0]], reference.state[theirs[0]]
    for moment in "12":
        assert_close(state[f"absmax{moment}"].cpu(), expected[f"absmax{moment}"])
        codes, table = expected[f"state{moment}"].int(), expected[f"qmap{moment}"]
        our_codes = state[f"state{moment}"].cpu().int()
        # The CPU's choice is only accurate to 2**-15, which near 0 spans several codes.
        differ = (table[our_codes] - table[codes]).abs() > 2**-15
        assert differ.float().mean() < 0.01 and ((our_codes - codes).abs() * differ).max() <= 1


@pytest.mark.filterwarnings("ignore:Paged optimizers are not supported")
@pytest.mark.parametrize("name", ["PagedAdamW8bit", "PagedAdamW32bit", "RMSprop8bit"])
def test_optimizers_follow_the_cpu(name):
    ours, theirs = (optimize(name, device, 4)[0] for device in (DEVICE, "cpu"))
    for mine, other in zip(ours, theirs, strict=True):
        assert (mine.cpu() - other).abs().mean() < 1e-4  # a step is about 1e-2
