import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import pumice
from support.compare import FLOATS, check, name_of
from support.device import is_software
from support.gemm_inputs import whole_numbers
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import tensors

CONVOLVE = {1: F.conv1d, 2: F.conv2d, 3: F.conv3d}
TRANSPOSED = {1: F.conv_transpose1d, 2: F.conv_transpose2d, 3: F.conv_transpose3d}
PLANAR, LAST = torch.contiguous_format, torch.channels_last
EXACT = {"atol": 0, "rtol": 0}


@opinfo_cases(["nn.functional.conv1d", "nn.functional.conv2d"], (*FLOATS, torch.int64))
def test_opinfo(op, dtype):
    # Values reach 9, so float32 sums are rounded at about 2^-24 * 2000 whatever they cancel to.
    check_opinfo(op, dtype, {"atol": 3e-4, "rtol": 1.3e-6} if dtype == torch.float32 else None)


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@given(data=st.data())
def test_any_views(data, dtype):
    def pick(*values):
        return data.draw(st.sampled_from(values))

    dims, groups, channels, filters = pick(2, 1, 3), pick(1, 2, 8), pick(3, 8, 1), pick(5, 1, 16)
    window = [pick(3, 1, 2) for _ in range(dims)]
    image = data.draw(tensors((pick(2, 1), groups * channels, *[pick(7, 8)] * dims), dtype))
    weight = data.draw(tensors((groups * filters, channels, *window), dtype))
    bias = data.draw(st.none() | tensors((groups * filters,), dtype))
    geometry = {"stride": pick(1, 2), "padding": pick(0, 1, 3), "dilation": pick(1, 2)}
    for tensor in (image, weight):
        torch.empty(0, dtype=dtype).set_(tensor.untyped_storage()).mul_(2).round_()
    check(CONVOLVE[dims], image, weight, bias, groups=groups, **geometry)


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize("layout", [PLANAR, LAST], ids=name_of)
@pytest.mark.parametrize(
    ("channels", "filters", "window", "stride", "groups"),
    [
        (3, 64, 7, 2, 1),  # a stem
        (32, 136, 3, 1, 1),  # large tiles
        (72, 24, 3, 2, 1),  # split-K
        (32, 136, 1, 1, 1),  # a plain GEMM
        (32, 40, 1, 2, 1),
        (32, 32, 3, 1, 4),
        (32, 32, 5, 2, 32),  # depthwise
        (6, 12, 9, 1, 6),
    ],
)
def test_layers_are_exact_on_whole_numbers(
    dtype, layout, channels, filters, window, stride, groups
):
    is_large = filters > 128 and not is_software()
    image = whole_numbers((48 if is_large else 2, channels, 14, 20), dtype).contiguous(
        memory_format=layout
    )
    weight = whole_numbers((filters, channels // groups, window, window), dtype)
    arguments = (whole_numbers((filters,), dtype), stride, window // 2, 1, groups)
    result = check(
        F.conv2d, image, weight.contiguous(memory_format=layout), *arguments, tolerance=EXACT
    )
    assert result.is_contiguous(memory_format=layout)


def test_more_than_65536_channels():
    filters = 2**16 + 5
    x, weight, bias = torch.randn(1, 2, 4), torch.randn(filters, 2, 2), torch.randn(filters)
    check(F.conv1d, x, weight, bias)
    check(F.conv2d, x[:, :, None], weight[:, :, None], bias)


def test_empty_batch():
    check(F.conv2d, torch.randn(0, 3, 8, 8), torch.randn(4, 3, 3, 3), torch.randn(4))


def test_bad_arguments_give_pytorchs_errors():
    x, weight = torch.ones(1, 3, 8, 8, device="vulkan"), torch.ones(4, 3, 3, 3, device="vulkan")
    with pytest.raises(RuntimeError, match="to have 2 channels"):
        F.conv2d(x, weight[:, :2])
    with pytest.raises(RuntimeError, match="should be the same"):
        F.conv2d(x.half(), weight)
    with pytest.raises(RuntimeError, match="on the same device"):
        F.conv2d(x, weight.cpu())
    with pytest.raises(RuntimeError, match="Kernel size can't be greater"):
        F.conv2d(x[..., :2], weight)


def test_bad_transposed_and_backward_arguments_are_refused():
    x, weight = torch.ones(1, 3, 8, 8, device="vulkan"), torch.ones(3, 3, 3, 3, device="vulkan")
    with pytest.raises(RuntimeError, match="output padding must be smaller"):
        F.conv_transpose2d(x, weight, stride=2, output_padding=2)
    with pytest.raises(RuntimeError, match="too small"):
        F.conv_transpose2d(x, weight, padding=5)
    with pytest.raises(RuntimeError, match="Expected grad_output to have sizes"):
        torch.nn.grad.conv2d_weight(x, weight.shape, x)


def with_gradients(convolve, **geometry):
    """The output and the three gradients, for a gradient of the output in its own layout."""

    def function(*inputs):
        inputs = [tensor.detach().requires_grad_() for tensor in inputs]
        out = convolve(*inputs, **geometry)
        seeded = torch.Generator().manual_seed(1)
        gradient = torch.randint(-2, 3, out.shape, generator=seeded)
        gradient = torch.empty_like(out).copy_(gradient.to(out.dtype))
        return out.detach(), *torch.autograd.grad(out, inputs, gradient)

    return function


def kernels_of(log):
    return {kernel.name.partition("<")[0] for kernel in log.kernels()}


@pytest.mark.parametrize(
    ("dims", "dtype", "channels", "filters", "groups", "window", "stride", "padding", "dilation"),
    [
        (1, torch.float32, 3, 5, 2, 3, 4, 1, 2),  # the dilation skips every other phase
        (1, torch.float64, 1, 3, 4, 4, 2, 1, 3),  # depthwise, with several filters to a channel
        (3, torch.float32, 2, 3, 2, (2, 1, 2), (1, 2, 2), (1, 0, 3), 1),  # gaps between windows
        (3, torch.float16, 1, 1, 3, 2, 2, 1, 1),
    ],
    ids=name_of,
)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_gradients_of_odd_geometry_and_views(
    is_transposed, dims, dtype, channels, filters, groups, window, stride, padding, dilation
):
    window = (window,) * dims if isinstance(window, int) else window
    weight = whole_numbers((groups * filters, channels, *window, 2), dtype)[..., 1]
    inputs, outputs = (filters, channels) if is_transposed else (channels, filters)
    sizes = (23,) if dims == 1 else (4, 5, 6)
    x = whole_numbers((2, groups * inputs + 1, *sizes), dtype)[:, 1:, ..., 1:]
    geometry = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    if is_transposed:
        geometry["output_padding"] = [s - 1 for s in torch.tensor(stride).expand(dims).tolist()]
    function = with_gradients((TRANSPOSED if is_transposed else CONVOLVE)[dims], **geometry)
    check(function, x, weight, whole_numbers((groups * outputs,), dtype), tolerance=EXACT)


@pytest.mark.parametrize(
    ("convolve", "dtype", "layout", "channels", "filters", "side", "window", "stride", "groups"),
    [
        (F.conv2d, torch.float16, LAST, 24, 24, 15, 5, 2, 24),  # depthwise
        (F.conv2d, torch.float32, LAST, 72, 72, 14, 3, 1, 72),
        (F.conv2d, torch.float32, PLANAR, 5, 5, 40, 3, 1, 5),
        (F.conv2d, torch.float16, PLANAR, 64, 72, 8, 1, 1, 1),  # planes that are read in place
        (F.conv2d, torch.float16, PLANAR, 40, 72, 14, 3, 2, 1),  # 8-byte and scalar loads
        (F.conv2d, torch.float16, LAST, 72, 64, 14, 1, 2, 1),
        (F.conv2d, torch.float32, PLANAR, 70, 68, 10, 3, 1, 2),  # channels that must be padded
        (F.conv_transpose2d, torch.float32, LAST, 36, 22, 10, 2, 2, 1),
    ],
    ids=name_of,
)
def test_layers_train_exactly_on_whole_numbers(
    convolve, dtype, layout, channels, filters, side, window, stride, groups
):
    # Enough work for the images to be copied where that helps, and for split-K.
    batch = 4 * torch.vulkan.get_device_properties().multi_processor_count
    x = whole_numbers((batch, channels, side, side), dtype).contiguous(memory_format=layout)
    shape = (filters, channels // groups) if convolve is F.conv2d else (channels, filters)
    weight = whole_numbers((*shape, window, window), dtype).contiguous(memory_format=layout)
    function = with_gradients(convolve, stride=stride, padding=window // 2, groups=groups)
    with pumice.profile() as log:
        out, of_x, of_weight, _ = check(
            function, x, weight, whole_numbers((filters,), dtype), tolerance=EXACT
        )
    assert all(t.is_contiguous(memory_format=layout) for t in (out, of_x, of_weight))
    if window > 1 and groups < channels and layout == PLANAR:
        assert "convolution_interleave" in kernels_of(log)


@pytest.mark.parametrize("wanted", [0, 1, 2])
def test_only_the_gradients_asked_for_are_made(wanted):
    x, weight = torch.randn(2, 3, 6, 6), torch.randn(4, 3, 3, 3)
    geometry = ([1, 1], [0, 0], [1, 1], False, [0, 0], 1)
    mask = [i == wanted for i in range(3)]

    def backward(*tensors):
        gradients = torch.ops.aten.convolution_backward(*tensors, [4], *geometry, mask)
        assert x.device == tensors[0].device or [g is not None for g in gradients] == mask
        return gradients[wanted]

    check(backward, torch.randn(1, 1, 1, 1).expand(2, 4, 4, 4), x, weight)


def test_transposed_integers_never_pass_through_float():
    x, weight = torch.randint(-(2**30), 2**30, (2, 3, 5)), torch.randint(-(2**20), 2**20, (3, 2, 3))
    check(F.conv_transpose1d, x, weight, stride=2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name_of)
@pytest.mark.parametrize(
    ("window", "stride", "padding"), [((8, 8), 8, 0), ((3, 16), (2, 8), (1, 8))]
)
def test_windows_whose_rows_are_whole_vectors(dtype, window, stride, padding):
    image, weight = whole_numbers((2, 3, 24, 40), dtype), whole_numbers((20, 3, *window), dtype)
    function = with_gradients(F.conv2d, stride=stride, padding=padding)
    check(function, image, weight, whole_numbers((20,), dtype), tolerance=EXACT)
