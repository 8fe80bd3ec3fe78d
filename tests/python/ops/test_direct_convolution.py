"""The few-channel kernels and the depthwise strips, which take only layers that fill the device."""

import math

import pytest
import torch
import torch.nn.functional as F

import pumice
from support.compare import check, name_of, to_device
from support.device import limit_of
from support.gemm_inputs import whole_numbers

EXACT = {"atol": 0, "rtol": 0}
PLANAR, LAST = "planar", "last"
DIRECT, DIRECT_WGRAD = "convolution_direct", "convolution_direct_gradient"
STRIPS, STRIPS_WGRAD = "convolution_depthwise_strips", "convolution_depthwise_strips_gradient"

# With fewer, the larger windows do not fit, and go to the general kernels.
HAS_REGISTERS = limit_of("registers") >= 128


def batch_for(work_per_unit, work_per_image):
    units = torch.vulkan.get_device_properties().multi_processor_count
    return math.ceil(units * work_per_unit / work_per_image)


def laid_out(tensor, layout):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if layout == LAST else tensor


def launches(log):
    counts = {}
    for kernel in log.kernels():
        name = kernel.name.partition("<")[0]
        counts[name] = counts.get(name, 0) + kernel.calls
    return counts


def check_layer(x, weight, layout, stride, padding, dilation=1, groups=1, is_transposed=False):
    """Checks the output and both gradients, and returns the launches of each kernel."""
    axes = x.dim() - 2
    per_axis = [torch.tensor(value).expand(axes).tolist() for value in (stride, padding, dilation)]
    geometry = (*per_axis, is_transposed, [0] * axes, groups)
    shape = torch.convolution(x[:0], weight, None, *geometry).shape
    gradient = laid_out(whole_numbers((len(x), *shape[1:]), x.dtype), layout)

    def layer(x, weight, bias, gradient):
        gradients = torch.ops.aten.convolution_backward(
            gradient, x, weight, None, *geometry, [True, True, False]
        )
        return torch.convolution(x, weight, bias, *geometry), *gradients[:2]

    bias = whole_numbers((shape[1],), x.dtype)
    with pumice.profile() as log:
        check(layer, laid_out(x, layout), laid_out(weight, layout), bias, gradient, tolerance=EXACT)
    return launches(log)


@pytest.mark.parametrize(
    ("dtype", "layout", "channels", "filters", "sizes", "window", "stride", "padding", "more"),
    [
        (torch.float32, PLANAR, 2, 8, (5, 18, 21), (3, 3, 3), 1, 1, {}),
        (torch.float32, LAST, 8, 16, (7, 19, 34), (3, 3, 3), 2, 1, {}),
        (torch.float16, LAST, 24, 3, (19, 35), (3, 3), 1, 0, {}),
        (torch.bfloat16, LAST, 3, 20, (37, 22), (7, 5), (2, 1), (3, 4), {}),
        (torch.float32, PLANAR, 5, 6, (17, 19), (2, 3), (1, 2), 1, {"dilation": 2, "groups": 3}),
        (torch.float32, LAST, 4, 12, (9, 11), (4, 4), 2, 1, {"is_transposed": True}),
    ],
    ids=name_of,
)
def test_few_channels(dtype, layout, channels, filters, sizes, window, stride, padding, more):
    groups = more.get("groups", 1)
    weight = whole_numbers((groups * filters, channels, *window), dtype)
    inputs = filters if more.get("is_transposed") else channels
    windows = math.prod(sizes) / torch.tensor(stride).expand(len(sizes)).prod().item()
    # Each compute unit needs enough arithmetic, and a tile, which has at most 1,024 windows.
    batch = max(batch_for(2**20, windows * weight.numel()), batch_for(1024, windows))
    x = whole_numbers((batch, groups * inputs, *sizes), dtype)
    counts = check_layer(x, weight, layout, stride, padding, **more)
    assert counts[DIRECT] == 2 or not HAS_REGISTERS
    assert counts[DIRECT_WGRAD] == 1


def test_an_input_that_no_window_reads_reaches_no_gradient():
    shape = (16, 8, 3, 3, 3)
    batch = batch_for(2**20, 4 * 10 * 17 * math.prod(shape))
    x = laid_out(whole_numbers((batch, 8, 10, 22, 36), torch.float32), LAST)
    x[:, :, -1] = x[:, :, :, -1] = x[:, :, :, :, -1] = math.nan
    gradient = laid_out(whole_numbers((batch, 16, 4, 10, 17), x.dtype), LAST)
    with pumice.profile() as log:
        result = check(torch.nn.grad.conv3d_weight, x, shape, gradient, 2, tolerance=EXACT)
    assert result.isfinite().all()
    assert DIRECT_WGRAD in launches(log)


@pytest.mark.parametrize(
    ("dtype", "layout", "channels", "sizes", "window", "stride", "padding", "slides"),
    [
        (torch.float16, LAST, 40, (15, 13), (3, 3), 1, 1, True),
        (torch.bfloat16, LAST, 6, (37, 18), (3, 4), 2, (1, 2), True),
        (torch.float32, PLANAR, 5, (50, 16), (5, 3), 1, (4, 1), True),
        (torch.float16, LAST, 8, (12, 17), (13, 9), (2, 1), (6, 4), False),
        (torch.float32, PLANAR, 3, (5, 6, 11), (3, 2, 3), (2, 1, 2), 1, False),
    ],
    ids=name_of,
)
def test_depthwise_strips(dtype, layout, channels, sizes, window, stride, padding, slides):
    x = whole_numbers((batch_for(2**16, channels * math.prod(sizes)), channels, *sizes), dtype)
    weight = whole_numbers((channels, 1, *window), dtype)
    counts = check_layer(x, weight, layout, stride, padding, groups=channels)
    assert counts[STRIPS] == 2
    assert STRIPS_WGRAD in counts or not (slides and HAS_REGISTERS)


def test_an_input_that_no_window_reads_reaches_no_gradient_of_strips():
    x = whole_numbers((batch_for(2**14, 8 * 17 * 9), 8, 36, 20), torch.float32)
    x[:, :, -1] = x[:, :, :, -1] = math.nan
    gradient = whole_numbers((len(x), 8, 17, 9), x.dtype)
    with pumice.profile() as log:
        arguments = (x, (8, 1, 3, 3), gradient, 2, 0, 1, 8)
        result = check(torch.nn.grad.conv2d_weight, *arguments, tolerance=EXACT)
    assert result.isfinite().all()
    assert STRIPS_WGRAD in launches(log) or not HAS_REGISTERS


@pytest.mark.parametrize(("kernel", "groups", "window"), [(DIRECT, 1, 3), (STRIPS, 8, 7)])
def test_a_chain_becomes_the_epilogue(kernel, groups, window):
    x = laid_out(whole_numbers((batch_for(2**15, 8 * 14 * 14), 8, 14, 14), torch.float32), LAST)
    weight = whole_numbers((8, 8 // groups, window, window), x.dtype)

    def block(x, weight):
        return F.conv2d(x, weight, None, 1, window // 2, 1, groups).relu() + x

    with pumice.profile() as log:
        out = torch.compile(block)(*to_device((x, weight))).cpu()
    assert torch.equal(out, block(x, weight))
    assert f"{kernel}+relu+add" in launches(log)
