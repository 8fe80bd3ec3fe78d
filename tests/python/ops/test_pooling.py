import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves

import pumice
from support.compare import FLOATS, INTEGERS, assert_same, check, check_writes, name_of, to_device
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import outputs, random_values, tensors

aten = torch.ops.aten

MAX = {1: F.max_pool1d, 2: F.max_pool2d, 3: F.max_pool3d}
AVERAGE = {1: F.avg_pool1d, 2: F.avg_pool2d, 3: F.avg_pool3d}
ADAPTIVE_MAX = {1: F.adaptive_max_pool1d, 2: F.adaptive_max_pool2d, 3: F.adaptive_max_pool3d}
ADAPTIVE_AVERAGE = {1: F.adaptive_avg_pool1d, 2: F.adaptive_avg_pool2d, 3: F.adaptive_avg_pool3d}
EXACT = {"rtol": 0, "atol": 0}


def values(*shape, dtype=torch.float32):
    return random_values(torch.Size(shape).numel(), dtype, 0).view(shape)


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def with_ties_and_specials(x):
    """Few distinct values; a first plane of -inf, and a last plane with scattered NaNs."""
    x = x.clone().mul_(2).round_()
    x[0, 0] = -torch.inf
    x[-1, -1].masked_fill_(torch.rand(x.shape[2:]) < 0.15, torch.nan)
    return x


def check_max(pool, x, *args, **kwargs):
    """The reference is contiguous: the CPU's channels-last kernels misplace some indices."""
    plain = x.contiguous().float() if x.dtype in FLOATS else x.contiguous()
    maxima, indices = pool(plain, *args, return_indices=True, **kwargs)
    actual = pool(to_device(x), *args, return_indices=True, **kwargs)
    assert_same(actual, (maxima.to(x.dtype), indices), **EXACT)


def kernels_of(function, *args, **kwargs):
    with pumice.profile() as log:
        function(*args, **kwargs)
    return " ".join(run.name for run in log.runs)


def every(step):
    """Keeps one sample in `step`: each window geometry is a kernel to compile."""
    seen = iter(range(10**6))
    return lambda sample: next(seen) % step == 0


@opinfo_cases([f"nn.functional.max_pool{rank}d" for rank in MAX], [torch.float32, torch.int16])
def test_opinfo_max(op, dtype):
    check_opinfo(op, dtype, EXACT, keep=every(211))


@opinfo_cases([f"nn.functional.avg_pool{rank}d" for rank in MAX], [torch.float16, torch.int64])
def test_opinfo_average(op, dtype):
    check_opinfo(op, dtype)


@opinfo_cases(
    [f"nn.functional.adaptive_{kind}_pool{rank}d" for kind in ("max", "avg") for rank in MAX],
    [torch.float32, torch.bfloat16],
)
def test_opinfo_adaptive(op, dtype):
    check_opinfo(op, dtype)


@st.composite
def inputs(draw, rank, dtypes, min_side=1):
    leading = draw(st.sampled_from([(2, 8), (3,), (1, 3), (2, 1)]))
    sides = st.sampled_from([side for side in (8, 7, 16, 5, 12, 2, 1) if side >= min_side])
    shape = (*leading, *draw(st.tuples(*[sides] * rank)))
    return draw(tensors(shape, st.sampled_from(dtypes)))


@st.composite
def windows(draw, rank):
    size = draw(st.tuples(*[st.sampled_from([3, 2, 1, 5])] * rank))
    return {
        "kernel_size": size,
        "stride": draw(st.tuples(*[st.sampled_from([2, 1, 3])] * rank)),
        "padding": tuple(draw(st.integers(0, side // 2)) for side in size),
        "ceil_mode": draw(st.booleans()),
    }


RANKS = st.sampled_from([2, 1, 3])


@given(st.data(), RANKS)
def test_max_of_any_view(data, rank):
    x = data.draw(inputs(rank, [*FLOATS, *INTEGERS], min_side=5))
    window = data.draw(windows(rank))
    dilation = tuple(data.draw(st.integers(1, 2 if k < 5 else 1)) for k in window["kernel_size"])
    check_max(MAX[rank], x, dilation=dilation, **window)


@given(st.data(), RANKS, st.booleans(), st.sampled_from([None, -3]))
def test_average_of_any_view(data, rank, count_include_pad, divisor):
    x = data.draw(inputs(rank, [*FLOATS, torch.int64], min_side=5))
    extra = {"divisor_override": divisor} if rank > 1 else {}
    check(
        AVERAGE[rank], x, count_include_pad=count_include_pad, **data.draw(windows(rank)), **extra
    )


@given(st.data(), RANKS)
def test_adaptive_of_any_view(data, rank):
    x = data.draw(inputs(rank, FLOATS))
    size = data.draw(st.tuples(*[st.sampled_from([3, 2, 7, 8, 1])] * rank))
    check_max(ADAPTIVE_MAX[rank], x, size)
    check(ADAPTIVE_AVERAGE[rank], x, size)


@settings(max_examples=6)
@given(st.data())
def test_out_may_be_any_view(data):
    x = data.draw(tensors((2, 4, 6, 8), torch.float32))
    out = data.draw(outputs((2, 4, 3, 4), torch.float32))
    indices = data.draw(outputs(out.shape, torch.int64))
    expected = F.max_pool2d(x, 2, return_indices=True)
    out_there, indices_there = to_device((out, indices))
    aten.max_pool2d_with_indices.out(to_device(x), [2], out=out_there, indices=indices_there)
    assert_same((out_there, indices_there), expected)

    def adaptive(out, x):
        if out.is_vulkan:
            return aten.adaptive_avg_pool2d.out(x, [3, 4], out=out)
        return out.copy_(F.adaptive_avg_pool2d(x, (3, 4)))

    check_writes(adaptive, out, x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
@pytest.mark.parametrize(
    "x",
    [
        pytest.param(values(2, 3, 21, 32), id="aligned"),
        pytest.param(values(2, 3, 13, 23), id="odd-input"),
        pytest.param(values(2, 3, 18, 14), id="odd-output"),
        pytest.param(channels_last(values(2, 16, 9, 11)), id="channels-last"),
    ],
)
def test_tiled_kernel(x, dtype):
    x = x.to(dtype)
    assert "pool_tiles" in kernels_of(F.avg_pool2d, to_device(x), 3, 2, 1)
    check(F.avg_pool2d, x, 3, 2, 1)
    check_max(F.max_pool2d, with_ties_and_specials(x), 3, 2, 1)
    check(F.max_pool2d, with_ties_and_specials(x), 3, 2, 1, tolerance=EXACT)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
@pytest.mark.parametrize(
    ("kernel", "x", "size"),
    [
        pytest.param("bands", values(2, 3, 112, 112), (7, 7), id="bands-aligned"),
        pytest.param("bands", values(2, 3, 101, 111), (7, 5), id="bands-odd"),
        pytest.param("bands", values(2, 2, 3, 509), (2, 300), id="bands-wide"),
        pytest.param("bands", values(2, 2, 7, 9, 12), (2, 4, 5), id="bands-3d"),
        pytest.param("teams", values(2, 2, 4099), (37,), id="teams-long-rows"),
        pytest.param("teams", values(1, 3, 301, 203), (2, 1), id="teams-huge-windows"),
        pytest.param("teams", channels_last(values(2, 16, 37, 23)), (3, 2), id="teams-channels"),
    ],
)
def test_adaptive_kernels(kernel, x, size, dtype):
    x = x.to(dtype)
    rank = len(size)
    # The log calls pool_two_stage.comp "pool_bands", and pool_split_window.comp "pool_teams".
    assert f"pool_{kernel}" in kernels_of(ADAPTIVE_AVERAGE[rank], to_device(x), size)
    check(ADAPTIVE_AVERAGE[rank], x, size)
    check_max(ADAPTIVE_MAX[rank], with_ties_and_specials(x), size)


@pytest.mark.parametrize("layout", [torch.clone, channels_last], ids=name_of)
def test_large_sliding_windows(layout):
    x = layout(values(2, 4, 29, 43))
    window = {"kernel_size": (9, 13), "stride": (4, 3), "padding": (4, 5), "ceil_mode": True}
    for count_include_pad in (False, True):
        check(F.avg_pool2d, x, count_include_pad=count_include_pad, **window)
    for dilation in (1, (2, 3)):
        check_max(F.max_pool2d, with_ties_and_specials(x), dilation=dilation, **window)
    check(F.max_pool2d, with_ties_and_specials(x), tolerance=EXACT, **window)


@pytest.mark.parametrize("dtype", INTEGERS, ids=name_of)
def test_max_of_extreme_integers(dtype):
    limits = torch.iinfo(dtype)
    choices = torch.tensor([limits.min, limits.min + 1, limits.max - 1, limits.max], dtype=dtype)
    x = choices[torch.randint(4, (2, 2, 6, 16))]
    x[0, 0] = limits.min
    check_max(F.max_pool2d, x, 3, 2, 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int8], ids=name_of)
def test_max_of_a_window_whose_taps_are_all_padding(dtype):
    check_max(F.max_pool2d, values(1, 2, 1, 5, dtype=dtype), 2, 1, 1, 2)


def test_adaptive_bounds_beyond_32_bits():
    check_max(F.adaptive_max_pool1d, values(1, 1, 100_003), 50_021)


def test_max_pool_ceil_mode_drops_window_outside_input():
    x = values(2, 2, 6, 10)
    check_max(F.max_pool2d, x, 1, 2, ceil_mode=True)
    check_max(F.max_pool2d, x, 2, 3, ceil_mode=True)
    x = with_ties_and_specials(x)
    x[1, 0] = -1 - x[1, 0].abs()  # padding must not win here
    check_max(F.max_pool2d, x, 3, 2, 1, ceil_mode=True)


@pytest.mark.parametrize("padding", [0, 1])
@pytest.mark.parametrize("count_include_pad", [False, True])
@pytest.mark.parametrize("divisor", [None, 5])
def test_avg_pool_divisor_at_ceil_mode_edge(padding, count_include_pad, divisor):
    check(
        F.avg_pool2d, values(2, 2, 8, 11), (3, 4), (2, 3), padding, True, count_include_pad, divisor
    )


@pytest.mark.parametrize("size", [1, 2])
def test_half_averages_accumulate_in_float(size):
    x = (torch.rand(1, 2, 300, 300) + 4).half()  # every window's sum overflows float16
    check(F.adaptive_avg_pool2d, x, size)
    check(F.avg_pool2d, x, 300 // size)


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("is_batched", [False, True])
def test_memory_format_is_the_cpus(rank, is_batched):
    x = channels_last(values(2, 4, *[6] * rank))
    x = x if is_batched else x[0]
    for pool in (
        lambda x: MAX[rank](x, 2),
        lambda x: MAX[rank](x, 2, return_indices=True),
        lambda x: AVERAGE[rank](x, 2),
        lambda x: ADAPTIVE_MAX[rank](x, 3, return_indices=True),
        lambda x: ADAPTIVE_AVERAGE[rank](x, 3),
    ):
        actual = tree_leaves(check(pool, x))
        assert [t.stride() for t in actual] == [t.stride() for t in tree_leaves(pool(x))]


@pytest.mark.parametrize("rank", MAX)
def test_empty_batch(rank):
    for pools in (MAX, AVERAGE, ADAPTIVE_MAX, ADAPTIVE_AVERAGE):
        check(pools[rank], torch.empty(0, 2, *[4] * rank), 2)


def test_out_forms_resize():
    def fresh(dtype=torch.float32):
        return torch.empty(0, dtype=dtype, device="vulkan")

    x = values(2, 4, 6, 6)
    there = to_device(x)
    for op in (aten.adaptive_avg_pool1d.out, aten.avg_pool1d.out):
        assert_same(op(there[0], [2], out=fresh()), op.overloadpacket(x[0], [2]))
    for op in (aten.adaptive_avg_pool3d.out, aten._adaptive_avg_pool3d.out):
        assert_same(op(there, [3, 3, 3], out=fresh()), F.adaptive_avg_pool3d(x, 3))
    for op in (aten.adaptive_avg_pool2d.out, aten._adaptive_avg_pool2d.out):
        assert_same(op(there, [3, 3], out=fresh()), F.adaptive_avg_pool2d(x, 3))
    assert_same(
        aten.max_pool3d_with_indices.out(there, [2], out=fresh(), indices=fresh(torch.int64)),
        F.max_pool3d(x, 2, return_indices=True),
    )


@pytest.mark.parametrize(
    ("pool", "shape", "message"),
    [
        (lambda x: F.max_pool2d(x, 5), (1, 3, 3), "Output size is too small"),
        (lambda x: F.max_pool3d(x, 5), (1, 3, 3, 3), "Output size is too small"),
        (lambda x: F.max_pool3d(x, 2, 1, 2), (1, 3, 3, 3), "pad should be at most half"),
        (lambda x: F.max_pool3d(x, (2, 2)), (1, 3, 3, 3), "kernel_size must either be"),
        (lambda x: F.max_pool3d(x, 2), (3, 3, 3), "4D or 5D"),
        (lambda x: F.avg_pool2d(x, 2, divisor_override=0), (1, 3, 3), "divisor must be not zero"),
        (lambda x: F.adaptive_avg_pool2d(x, 2), (1, 0, 3), "non-zero size"),
        (lambda x: F.adaptive_avg_pool3d(x, 2), (1, 1, 1, 3, 3, 3), "Expected 4D or 5D"),
    ],
)
def test_bad_arguments_are_refused_as_on_the_cpu(pool, shape, message):
    for device in ("cpu", "vulkan"):
        with pytest.raises((RuntimeError, ValueError), match=message):
            pool(torch.empty(shape, device=device))


def test_max_pool2d_keeps_indices_for_a_gradient():
    x = values(1, 2, 4, 4)
    there = to_device(x).requires_grad_()
    expected, indices = F.max_pool2d(x, 2, return_indices=True)
    assert_same(F.max_pool2d(there, 2).grad_fn._saved_result1, indices)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            result = F.max_pool2d(there, 2)
        assert not result.requires_grad
        assert_same(result, expected)


def test_max_pool2d_keeps_tangents(monkeypatch):
    monkeypatch.setenv("PUMICE_FALLBACK", "quiet")  # the tangent is a gather

    def tangent_of(x, tangent):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(F.max_pool2d(forward_ad.make_dual(x, tangent), 2)).tangent

    check(tangent_of, values(1, 2, 4, 4), torch.rand(1, 2, 4, 4))


def test_max_pool2d_traces_as_on_the_cpu():
    def traced(x):
        graph = make_fx(lambda x: F.max_pool2d(x, 2), tracing_mode="fake")(x).graph
        return [node.target for node in graph.nodes]

    x = values(1, 2, 4, 4)
    assert traced(to_device(x)) == traced(x)


def test_max_pool2d_exports_as_on_the_cpu():
    def exported(x):
        program = torch.export.export(torch.nn.MaxPool2d(2), (x,)).run_decompositions()
        return [node.target for node in program.graph.nodes]

    x = values(1, 2, 4, 4)
    assert exported(to_device(x)) == exported(x)


def test_max_pool2d_of_a_lazily_negated_tensor():
    check(lambda x: F.max_pool2d(torch._neg_view(x), 2), values(1, 2, 4, 4))


def test_float64():
    x = values(2, 3, 20, 24, dtype=torch.float64) / 3
    check_max(F.max_pool2d, x, 3, 2, 1)
    check(F.adaptive_avg_pool2d, x, 7)
