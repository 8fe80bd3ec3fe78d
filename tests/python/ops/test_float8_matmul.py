"""_scaled_mm, against the same product in float64."""

import pytest
import torch
import torch.nn.functional as F

import pumice
from support.compare import to_device
from support.graphs import Stateful, assert_near, kernels_of, run_exported

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
TRACES_V2 = torch.__version__ >= "2.13"


def operands(m, n, k, types=(E4M3, E4M3), by_rows=False):
    """Large enough that unscaled sums would overflow float16."""
    a, b = (
        (torch.randn(rows, k) * 80).clamp(-224, 224).to(dtype)
        for rows, dtype in zip((m, n), types, strict=True)
    )
    scale_a, scale_b = (torch.rand(size if by_rows else ()) / 80 for size in ((m, 1), (1, n)))
    return a, b.T, scale_a, scale_b


def reference(a, b, scale_a, scale_b, bias=0):
    return ((a.double() * scale_a) @ (b.double() * scale_b) + bias).float()


@pytest.mark.parametrize(
    ("m", "n", "k", "types", "by_rows"),
    [
        (40, 24, 64, (E4M3, E4M3), False),
        (3, 21, 64, (E4M3, E5M2), True),
        (3, 24, 64, (torch.float8_e5m2fnuz, torch.float8_e4m3fnuz), False),
        (3, 5, 0, (E4M3, E4M3), True),
    ],
)
def test_scales_and_a_bias(m, n, k, types, by_rows):
    given = *operands(m, n, k, types, by_rows), torch.randn(n).bfloat16()
    result = torch._scaled_mm(*to_device(given), out_dtype=torch.float32)
    assert_near(result, reference(*given), 1e-5)


def test_a_float8_result_is_divided_by_its_scale():
    given, out = operands(3, 24, 64), torch.empty(0, dtype=E5M2, device="vulkan")
    scale = torch.tensor(0.25, device="vulkan")
    torch._scaled_mm(*to_device(given), scale_result=scale, out_dtype=E5M2, out=out)
    assert torch.equal(out.cpu().float(), (reference(*given) * 4).to(E5M2).float())


def row_wise(a, b, scale_a, scale_b):
    # PyTorch 2.11 can trace only the first version.
    if torch.compiler.is_compiling() and not TRACES_V2:
        return torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=torch.float32)
    recipe = F.ScalingType.RowWise
    return F.scaled_mm(a, b, scale_a, recipe, scale_b, recipe, output_dtype=torch.float32)


def test_the_public_function_eager_compiled_and_exported(tmp_path):
    given = a, b, scale_a, scale_b = operands(3, 32, 64, by_rows=True)
    expected = reference(*given)
    assert_near(row_wise(*to_device(given)), expected, 1e-5)
    result, kernels = kernels_of(torch.compile(row_wise, fullgraph=True), *to_device(given))
    assert_near(result, expected, 1e-5)
    assert len(kernels) == 3, "only A is widened"

    def step(model, x, scales):
        return row_wise(x.to(E4M3), model.weight.T, scales, model.scales)

    inputs, path = (a.float(), scale_a), tmp_path / "model.pt2"
    pumice.export(Stateful(step, weight=b.T, scales=scale_b), inputs, path)
    assert_near(run_exported(path, inputs), expected, 1e-5)


def test_bad_operands_are_refused():
    a, b, scale_a, scale_b = to_device(operands(4, 6, 32, by_rows=True))
    for arguments, cause in (
        ((a.half(), b, scale_a, scale_b), "must be float8"),
        ((a, b.T, scale_a, scale_b), "cannot multiply"),
        ((a, b, scale_a.expand(4, 2), scale_b), "scales for blocks are not supported"),
        ((a, b, scale_a, scale_b.half()), "scale_b must be float32"),
        ((a, b, scale_a, scale_b, scale_a), "the bias must be 6 floats"),
    ):
        with pytest.raises(RuntimeError, match=cause):
            torch._scaled_mm(*arguments)
    blocks = F.ScalingType.BlockWise1x128
    with pytest.raises(NotImplementedError, match="only TensorWise and RowWise"):
        F.scaled_mm(a, b, scale_a, blocks, scale_b, blocks)
