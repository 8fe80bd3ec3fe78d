import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pumice
from support.compare import FLOATS, assert_same, name_of, to_device
from support.device import scales_bfloat16
from support.gemm_inputs import whole_numbers

EXACT = {"rtol": 0, "atol": 0}


def offsets_of(sizes):
    return torch.tensor(sizes).cumsum(0, dtype=torch.int32)


def by_loop(a, b, offsets):
    """In float32, with zeros past the last offset."""
    parts = [*map(slice, [0, *offsets.tolist()], offsets.tolist())]
    wide_a, wide_b = a.float(), b.float()
    if a.dim() == b.dim():
        return torch.stack([wide_a[:, part] @ wide_b[part] for part in parts]).to(a.dtype)
    out = torch.zeros(a.size(-2), b.size(-1))
    for group, part in enumerate(parts):
        if a.dim() == 2:
            out[part] = wide_a[part] @ wide_b[group]
        else:
            out[:, part] = wide_a[group] @ wide_b[:, part]
    return out.to(a.dtype)


def check_grouped(a, b, offsets):
    """Returns the kernels' names."""
    operands = to_device((a, b, offsets))
    with pumice.profile() as log:
        actual = torch._grouped_mm(*operands)
    assert_same(actual, by_loop(a, b, offsets), **EXACT)
    return [each.name for each in log.runs if each.name != "poison"]


def weights(groups, k, n, dtype, is_k_major=True):
    return (
        whole_numbers((groups, n, k), dtype).mT
        if is_k_major
        else whole_numbers((groups, k, n), dtype)
    )


@pytest.mark.parametrize("is_k_major", [True, False])
@pytest.mark.parametrize(
    ("dtype", "k", "n"), [(torch.bfloat16, 2200, 72), (torch.float32, 37, 21)], ids=str
)
def test_a_few_rows_take_one_gemv(dtype, k, n, is_k_major):
    experts = weights(6, k, n, dtype, is_k_major)
    experts[[0, 2, 5]] = torch.nan  # which no row chooses
    (kernel,) = check_grouped(whole_numbers((5, k), dtype), experts, offsets_of([0, 2, 0, 1, 1, 0]))
    assert "grouped_gemv" in kernel


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_many_rows_take_tiles(dtype):
    experts = weights(6, 40, 72, dtype)
    experts[[1, 5]] = torch.nan
    sizes = [70, 0, 1, 64, 33, 0]
    (kernel,) = check_grouped(whole_numbers((175, 40), dtype), experts, offsets_of(sizes))
    tier = torch.vulkan.get_device_properties().matrix_tiers.get(name_of(dtype), "fma")
    assert ("grouped_fma" if tier == "fma" else "grouped_cooperative") in kernel


def test_bfloat16_that_may_be_scaled():
    """Each group's weights are of another magnitude."""
    dtype, offsets = torch.bfloat16, offsets_of([130, 0, 61, 100])
    a, gradient = whole_numbers((300, 128), dtype), whole_numbers((300, 136), dtype)
    experts = weights(4, 128, 136, dtype) * (2.0 ** torch.tensor([40, 0, -40, 0])).view(4, 1, 1)
    kernels = check_grouped(a, experts.to(dtype), offsets)
    gradient[:130] *= 2.0**60
    kernels += check_grouped(a.t(), gradient, offsets)
    scalings = sum("find_row_scales" in name for name in kernels)
    assert scalings == 2 * scales_bfloat16(300 * 128 * 136)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=5), st.integers(0, 9), st.integers(0, 2))
def test_any_groups_along_any_dimension(sizes, spare, ragged):
    groups, extent, dtype = len(sizes), sum(sizes) + spare, torch.float16
    shapes = [
        ((extent, 16), (groups, 16, 24)),
        ((groups, 24, 16), (16, extent)),
        ((16, extent), (extent, 24)),
    ][ragged]
    check_grouped(*(whole_numbers(shape, dtype) for shape in shapes), offsets_of(sizes))


def test_batches_without_offsets():
    a, b = whole_numbers((3, 5, 8), torch.float32), whole_numbers((3, 8, 12), torch.float32)
    assert_same(torch._grouped_mm(*to_device((a, b))), a @ b, **EXACT)


@pytest.mark.parametrize("is_k_major", [True, False])
def test_gradients(is_k_major):
    def gradients(a, b, offsets, gradient):
        out = torch._grouped_mm(a.requires_grad_(), b.requires_grad_(), offsets)
        return torch.autograd.grad(out, (a, b), gradient)

    dtype = torch.float16
    inputs = whole_numbers((48, 16), dtype), weights(4, 16, 24, dtype, is_k_major)
    inputs += offsets_of([13, 0, 30, 5]), whole_numbers((48, 24), dtype)
    assert_same(gradients(*to_device(inputs)), gradients(*inputs), **EXACT)


@pytest.mark.parametrize("rows", [4, 48])
@pytest.mark.parametrize("offsets", [[3, 1, 4], [-1, 2, 4], [1, 2, 2**31 - 1]], ids=str)
def test_bad_offsets_are_reported(offsets, rows):
    a, b = torch.ones(rows, 16).half().vulkan(), torch.ones(3, 16, 24).half().vulkan()
    for operands in ((a, b), (a.t(), a)):
        torch._grouped_mm(*operands, torch.tensor(offsets, dtype=torch.int32, device="vulkan"))
        with pytest.raises(RuntimeError, match=rf"_grouped_mm: the offset -?\d+ .* size {rows}"):
            torch.vulkan.synchronize()
    assert torch._grouped_mm(a, b, offsets_of([1, 1, rows - 2]).vulkan()).eq(16).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a, b, ends: torch._grouped_mm(a, b), "takes offsets if"),
        (lambda a, b, ends: torch._grouped_mm(b, b, ends), "takes offsets if"),
        (lambda a, b, ends: torch._grouped_mm(a, b, ends[:2]), "2 groups, but 3 matrices"),
        (lambda a, b, ends: torch._grouped_mm(a[:, :5], b, ends), "differ: 5 and 8"),
        (lambda a, b, ends: torch._grouped_mm(a[0], b, ends), "2 or 3 dimensions"),
        (lambda a, b, ends: torch._grouped_mm(a, b, ends.long()), "int32"),
        (lambda a, b, ends: torch._grouped_mm(a, b, ends[None]), "in 1 dimension"),
        (lambda a, b, ends: torch._grouped_mm(a.half(), b, ends), "not float16 and float32"),
        (lambda a, b, ends: torch._grouped_mm(a, b, ends, a), "no bias"),
        (lambda a, b, ends: torch._grouped_mm(a, b, ends, out_dtype=torch.half), "out_dtype"),
        (lambda a, b, ends: torch._grouped_mm(a, b, ends.cpu()), "same device"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(*to_device((torch.ones(4, 8), torch.ones(3, 8, 8), offsets_of([1, 1, 2]))))
