"""bfloat16 GEMMs, which a device whose matrix units take only float16 runs by scaling."""

import pytest
import torch
import torch.nn.functional as F

import pumice
from support.device import is_software, scales_bfloat16
from support.gemm_inputs import int4_layer
from support.process import run_limited

# Large enough to be scaled, and no multiple of a tile.
M, N, K = (136, 152, 232) if is_software() else (648, 664, 488)


def on_device(function, *inputs):
    with pumice.profile() as log:
        result = function(*(x.vulkan() for x in inputs))
    # Under a profile, a software device has too many compute units for these sizes.
    if scales_bfloat16(M * N * K) == scales_bfloat16():
        assert any("find_row_scales" in each.name for each in log.kernels()) == scales_bfloat16()
    else:
        assert any("_fma" in each.name or "_cooperative" in each.name for each in log.kernels())
    return result


def assert_right(actual, exact, magnitudes):
    """Within one rounding of the result, and float32's of the sum of the products' magnitudes."""
    actual, is_finite = actual.cpu().double(), exact.isfinite()
    torch.testing.assert_close(actual[~is_finite], exact[~is_finite], equal_nan=True)
    allowed = exact.abs() * 2.0**-7.5 + magnitudes * 2.0**-20
    assert ((actual - exact).abs() <= allowed)[is_finite].all()


def check_matmul(a, b, function=torch.mm):
    a, b = a.bfloat16(), b.bfloat16()
    exact = a.double() @ b.double()
    assert_right(on_device(function, a, b), exact, a.double().abs() @ b.double().abs())


def powers(*shape, reach):
    return 2.0 ** torch.randint(-reach, reach + 1, shape)


def gaussian():
    return torch.randn(M, K), torch.randn(K, N)


def rows_of_any_size():
    return torch.randn(M, K) * powers(M, 1, reach=50), torch.randn(K, N) * powers(1, N, reach=50)


def huge_by_tiny():
    return torch.randn(M, K) * 2.0**124, torch.randn(K, N) * 2.0**-110


def probabilities():
    return (20 * torch.randn(M, K)).softmax(1), torch.randn(K, N)


def tiny_elements_decide():
    return torch.randn(M, K) * powers(M, K, reach=60), torch.eye(K)[:, torch.randint(K, (N,))]


def every_product_has_a_tiny_factor():
    factors = powers(K, reach=60)
    return torch.randn(M, K) * factors, torch.randn(K, N) / factors[:, None]


def tiny_elements_cancel():
    a, b = torch.zeros(M, K), torch.zeros(K, N)
    a[:, :3], b[1:3] = torch.tensor([1e20, 1, -2]), 1
    return a, b


def special_values():
    a, b = gaussian()
    a[:4, 5] = torch.tensor([torch.inf, -torch.inf, torch.nan, torch.inf])
    a[3, 6], a[4], b[:, 7], b[9, 8] = -torch.inf, 0, 0, torch.inf
    b[5, :2] = torch.tensor([1e-30, 0])
    return a, b


@pytest.mark.parametrize(
    "make",
    [
        gaussian,
        rows_of_any_size,
        huge_by_tiny,
        probabilities,
        tiny_elements_decide,
        every_product_has_a_tiny_factor,
        tiny_elements_cancel,
        special_values,
    ],
)
def test_any_exponents_in_either_operand(make):
    a, b = make()
    check_matmul(a, b)
    check_matmul(b.T.contiguous(), a.T.contiguous())


def test_on_any_device_with_float16_matrix_units():
    run_limited(
        "bfloat16_matrices=0,compute_units=1",
        """
        from ops.test_scaled_matmul import *
        torch.manual_seed(0)
        assert scales_bfloat16(M * N * K) == scales_bfloat16()
        for make in (gaussian, every_product_has_a_tiny_factor, special_values):
            check_matmul(*make())
        """,
    )


def test_each_element_converts_exactly():
    a = (torch.randn(M, K).sign() * (1 + torch.rand(M, K)) * powers(M, K, reach=13)).bfloat16()
    assert torch.equal(on_device(torch.mm, a, torch.eye(K, dtype=a.dtype)).cpu(), a)


def test_unaligned_operands_and_split_k():
    k = 16 * K + 3
    factors = powers(k, reach=40)
    check_matmul((torch.randn(k, M // 2 + 1) * factors[:, None]).T, torch.randn(k, N // 2 + 1))
    check_matmul(
        (torch.randn(k, M // 2 + 1) * factors[:, None]).T,
        torch.randn(k, N // 2 + 1) / factors[:, None],
    )


@pytest.mark.parametrize("make", [gaussian, every_product_has_a_tiny_factor])
def test_operands_that_many_tiles_read_are_copied(make):
    a, b = make()
    check_matmul(a.repeat(8, 1), b.repeat(1, 7))


def test_a_plan_finds_new_scales_at_each_call():
    compiled = torch.compile(lambda a, b: -(a @ b), dynamic=False)
    for make in (gaussian, every_product_has_a_tiny_factor, rows_of_any_size):
        check_matmul(*make(), lambda a, b: -compiled(a, b))


@pytest.mark.parametrize("reach", [0, 40])
def test_convolution_and_its_gradients(reach):
    def run(image, weight, gradient):
        image, weight = image.requires_grad_(), weight.requires_grad_()
        out = F.conv2d(image, weight, padding=1)
        return out.detach(), *torch.autograd.grad(out, (image, weight), gradient)

    side = 10 if is_software() else 60
    factors = powers(56, 1, 1, reach=reach)
    image, weight = torch.randn(2, 56, side, side) * factors, torch.randn(64, 56, 3, 3) / factors
    inputs = [x.bfloat16() for x in (image, weight, torch.randn(2, 64, side, side))]
    exact, magnitudes = run(*(x.double() for x in inputs)), run(*(x.double().abs() for x in inputs))
    for results in zip(on_device(run, *inputs), exact, magnitudes, strict=True):
        assert_right(*results)


def test_quantized_weights():
    k = 256 if is_software() else 512
    pairs, groups, weight = int4_layer(N, k, 32, torch.bfloat16)
    x = torch.randn(M, k).bfloat16()
    x[:, 0] = 1e20

    def int4(x, pairs, groups):
        return torch._weight_int4pack_mm(x, torch._convert_weight_to_int4pack(pairs, 2), 32, groups)

    assert (weight[:, 0] == 0).any()  # where the tiny elements decide
    exact, magnitudes = x.double() @ weight.T, x.double().abs() @ weight.T.abs()
    assert_right(on_device(int4, x, pairs, groups), exact, magnitudes)


def test_quantized_weights_past_the_last_k_tile_cannot_overflow():
    k = 32 * 65
    pairs, groups, _ = int4_layer(64, k, 32, torch.bfloat16)
    groups[0] *= 2.0**20
    codes = torch.stack([pairs >> 4, pairs & 15], -1).view(64, -1, 32).double() - 8
    scales, zeros = groups.double().transpose(0, 1).split(1, -1)
    weight, x = (codes * scales + zeros).flatten(1), torch.randn(64, k).bfloat16()
    stored = (pairs.vulkan(), [groups.vulkan()], "int4", [64, k], 32)
    actual = torch.ops.pumice.quantized_mm(x.vulkan(), *stored)
    assert_right(actual, x.double() @ weight.T, x.double().abs() @ weight.T.abs())
