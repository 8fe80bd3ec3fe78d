"""Each weight format's decoder, in each kernel that uses it."""

import os
import re

import pytest
import torch
import torch.nn.functional as F

import pumice
from pumice._quantized import weight as layers
from support.compare import FLOATS, assert_same
from support.process import run_limited
from support.weight_formats import FORMATS, quantized

# Between them, these have every kind of pack, alignment and scale.
UNLIKE = ["q6_k", "mxfp4", "nested nf4", "int4_tile_packed"]
TOLERANCES = {torch.float32: 1e-6, torch.float16: 6e-4, torch.bfloat16: 5e-3}


def assert_product(actual, x, matrix, bias=0):
    """To the rounding of each weight, and of the result."""
    x, matrix = x.detach().cpu().double(), matrix.double()
    exact = x @ matrix + bias
    bound = TOLERANCES[actual.dtype] * (exact.abs() + 4 * (x.square() @ matrix.square()).sqrt())
    assert actual.shape == exact.shape
    assert ((actual.cpu() - exact).abs() <= bound).all()


def kernels_of(log):
    names = [re.split("[<+ ]", run.name)[0] for run in log.runs]
    return [name for name in names if name not in ("poison", "sum_splits")]


def cases(names, kinds):
    """Every combination with --all-dtypes. Otherwise each name has one, and they take turns."""
    return [
        (name, *kind)
        for i, name in enumerate(names)
        for j, kind in enumerate(kinds)
        if (i - j) % len(kinds) == 0 or "PUMICE_TEST_ALL_DTYPES" in os.environ
    ]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("extreme", [False, True])
def test_values_are_those_of_the_formats_library(name, extreme):
    weight, values = quantized(name, 24, 768, extreme=extreme)
    assert_same(layers.dequantize(weight, torch.float32), values, atol=0, rtol=0)


@pytest.mark.parametrize("name", FORMATS)
def test_one_row(name):
    weight, values = quantized(name, 40, 1280)
    x = torch.randn(1, 1280).vulkan()
    with pumice.profile() as log:
        actual = layers.linear(x, weight)
    assert kernels_of(log) == ["matmul_vectors"]
    assert_product(actual, x, values.T)


@pytest.mark.parametrize(
    ("name", "rows", "dtype"),
    cases(FORMATS, [(m, d) for d in FLOATS for m in (3, 13, 70)]),
    ids=str,
)
def test_products_and_their_gradients(name, rows, dtype):
    n = 40 if name == "int4_tile_packed" else 37
    weight, values = quantized(name, n, 768)
    x = torch.randn(rows, 768).to("vulkan", dtype).requires_grad_()
    bias = torch.randn(n).to("vulkan", dtype).requires_grad_()
    layers.linear(x, weight, bias)  # the first call may probe the matrix units
    with pumice.profile() as log:
        actual = layers.linear(x, weight, bias)
    assert all(each.startswith(("matmul", "find_row_scales")) for each in kernels_of(log))
    assert_product(actual, x, values.T, bias.detach().cpu())
    gradient = torch.randn_like(actual)
    actual.backward(gradient)
    assert_product(x.grad, gradient, values)
    assert_same(bias.grad, gradient.cpu().float().sum(0).to(dtype))


@pytest.mark.parametrize(
    ("name", "k", "group"),
    [("nested nf4", 37, 64), ("fp4", 96, 64), ("float8_e4m3fn", 45, 15), ("int8", 96, 48)],
)
def test_rows_and_groups_that_are_not_whole_packs(name, k, group):
    weight, values = quantized(name, 7, k, group=group)
    assert_same(layers.dequantize(weight, torch.float32), values, atol=0, rtol=0)
    for rows in (1, 6, 20):
        x = torch.randn(rows, k).vulkan().requires_grad_()
        actual = layers.linear(x, weight)
        assert_product(actual, x, values.T)
    actual.backward(actual.detach())
    assert_product(x.grad, actual, values)

    weight, values = quantized(name, 3, 7, k, group=group)
    x, experts = torch.randn(2, k).vulkan(), torch.tensor([2, 0])
    actual = layers.gathered_linear(x, weight, experts.vulkan())
    assert_product(actual[:, None], x[:, None], values[experts].mT)


@pytest.mark.parametrize(("name", "rows"), cases(UNLIKE, [(5,), (40,)]))
def test_experts(name, rows):
    weight, values = quantized(name, 4, 24, 256)
    x = torch.randn(rows, 256).to("vulkan", torch.float16).requires_grad_()
    experts = torch.tensor([0, 1, 3])[torch.randint(3, (rows,))]
    ends = torch.bincount(experts, minlength=4).cumsum(0).int()
    for layer, choice, chosen in [
        (layers.gathered_linear, experts, experts),
        (layers.grouped_linear, ends, experts.sort().values),
    ]:
        with pumice.profile() as log:
            actual = layer(x, weight, choice.vulkan())
        assert ("grouped_gemv" in kernels_of(log)) == (rows == 5)
        assert_product(actual[:, None], x[:, None], values[chosen].mT)
        if layer is layers.grouped_linear or rows == 5:
            (gradient,) = torch.autograd.grad(actual, x, actual.detach())
            assert_product(gradient[:, None], actual[:, None], values[chosen])


@pytest.mark.parametrize("name", UNLIKE)
def test_embedding(name):
    weight, values = quantized(name, 24, 256)
    indices = torch.randint(24, (3, 5))
    actual = layers.embedding(indices.vulkan(), weight, torch.bfloat16)
    assert_same(actual, values[indices].bfloat16(), atol=0, rtol=0)
    with pytest.raises(RuntimeError, match="index 24 is out of bounds for size 24"):
        layers.embedding(torch.tensor([24]).vulkan(), weight, torch.bfloat16).cpu()


def test_a_compiled_gated_layer_is_two_dispatches():
    (gate, gates), (up, ups) = (quantized("q4_k", 256, 512) for _ in range(2))
    down, downs = quantized("q6_k", 30, 256)

    @torch.compile(fullgraph=True)
    def layer(x):
        return layers.linear(F.silu(layers.linear(x, gate)) * layers.linear(x, up), down)

    x = torch.randn(1, 512) / 16
    on_device = x.vulkan()
    with pumice.profile() as log:
        actual = layer(on_device)
    assert kernels_of(log) == ["matmul_siblings", "matmul_vectors"]
    assert_same(actual, (F.silu(x @ gates.T) * (x @ ups.T)) @ downs.T, atol=1e-2, rtol=1e-4)


def test_siblings_of_two_formats_are_not_mixed_up():
    pairs = [quantized(name, n, 256) for name, n in [("q4_0", 24), ("iq4_nl", 8), ("q4_0", 9)]]
    x = torch.randn(2, 256).vulkan().requires_grad_()
    results = torch.compile(lambda x: [layers.linear(x, w) for w, _ in pairs], fullgraph=True)(x)
    for actual, (_, values) in zip(results, pairs, strict=True):
        assert_product(actual, x, values.T)
    results[1].sum().backward()
    assert_product(x.grad, torch.ones(2, 8), pairs[1][1])


def test_a_table_is_whole_in_the_smallest_workgroup():
    weight, values = quantized("nf4", 4096, 512)
    x = torch.randn(3, 512).to("vulkan", torch.float16)
    assert_product(layers.linear(x, weight), x, values.T)


def test_int8_codes_are_not_summed_in_float16():
    run_limited(
        "cooperative_matrix=0,float16_dot=0",
        """
        torch.backends.cuda.matmul.allow_fp16_accumulation = True
        x, scales = torch.full((40, 32), 512.0).half().vulkan(), torch.full((40,), 2**-10).vulkan()
        codes = torch.full((40, 32), 64, dtype=torch.int8).vulkan()
        actual = torch.ops.pumice.quantized_mm(x, codes, [scales[:, None]], "int8", [40, 32], 0)
        assert (actual == 1024).all()
        """,
    )


def test_autocast_narrows_only_the_input():
    weight, values = quantized("nf4", 8, 64)
    x = torch.randn(1, 64).half().float().vulkan()
    with torch.autocast("vulkan", torch.float16):
        actual = layers.linear(x, weight)
    assert actual.dtype == torch.float16
    assert_product(actual, x, values.T)


def test_bytes_and_inputs_may_be_any_view():
    weight, values = quantized("q4_0", 9, 96)
    rows = weight._replace(data=weight.data.view(9, -1)[1::2], shape=[4, 96])
    x = torch.randn(96, 3).vulkan().T
    assert_product(layers.linear(x, rows), x, values[1::2].T)
    assert layers.linear(x[:0], rows).shape == (0, 4)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("q4_k", {"format": "q4_z"}, 'no weight format called "q4_z"; there are q4_0, '),
        (
            "q4_k",
            {"format": "q5_k"},
            "8 rows of 256 weights take 1408 bytes as q5_k, but there are 1152",
        ),
        ("q4_k", {"shape": [16, 128]}, "blocks of 256 do not divide a row of 128"),
        ("q4_k", {"shape": [-8, -256]}, "cannot have a size of -8"),
        ("q4_k", {"shape": [2**40, 2**40]}, "cannot have a size"),
        ("q4_k", {"shape": [1, 8, 256]}, "must have 2 dimensions"),
        ("q4_k", {"shape": [4, 512]}, "has 256 columns, but the weight takes 512"),
        ("q4_k", {"group": 32}, "neither scales nor a group"),
        ("nf4", {"group": 48}, "power of two"),
        ("nf4", {"group": 2**32}, "power of two from 32 to"),
        ("nf4", {"group": 32}, "needs 64 floats of absmax, not 32"),
        ("nf4", {"scales": []}, "1 or 4 tensors"),
        ("int8", {"group": 32}, r"sizes \[8, 8\]"),
        ("int8", {"group": 100}, "groups of 100 do not divide"),
        ("int4", {"group": 64}, r"sizes \[4, 8, 2\]"),
        ("int4_signed", {"group": 64}, r"sizes \[4, 8\]"),
        ("int4_tile_packed", {"shape": [4, 512]}, "tiles of 8 rows"),
    ],
)
def test_a_weight_that_does_not_match_its_description_is_refused(name, change, message):
    weight, _ = quantized(name, 8, 256)
    x = torch.zeros(1, 256, device="vulkan")
    with pumice.profile() as log, pytest.raises(RuntimeError, match=message):
        torch.ops.pumice.quantized_mm(x, *weight._replace(**change))
    assert not kernels_of(log)
