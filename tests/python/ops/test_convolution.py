import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from support.compare import FLOATS, check, name_of
from support.opinfo import check_opinfo, opinfo_cases
from support.products import whole_numbers
from support.strategies import tensors

CONVOLVE = {1: F.conv1d, 2: F.conv2d, 3: F.conv3d}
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
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=name_of)
@pytest.mark.parametrize(
    ("channels", "filters", "window", "stride", "groups"),
    [
        (3, 64, 7, 2, 1),  # a stem
        (32, 136, 3, 1, 1),  # large tiles
        (72, 24, 3, 2, 1),  # a split depth
        (32, 136, 1, 1, 1),  # a plain matrix product
        (32, 40, 1, 2, 1),
        (32, 32, 3, 1, 4),
        (32, 32, 5, 2, 32),  # depthwise
        (6, 12, 9, 1, 6),
    ],
)
def test_layers_are_exact_on_whole_numbers(
    dtype, layout, channels, filters, window, stride, groups
):
    is_large = filters > 128 and torch.vulkan.get_device_properties().kind != "software"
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


def test_transposed_and_backward_go_through_the_fallback(monkeypatch):
    monkeypatch.setenv("PUMICE_FALLBACK", "quiet")

    def gradients(x, weight):
        inputs = [x.requires_grad_(), weight.requires_grad_()]
        y = F.conv_transpose2d(F.conv2d(x, weight), weight)
        return y.detach(), torch.autograd.grad(y, inputs, torch.ones_like(y))

    check(
        gradients,
        whole_numbers((2, 3, 6, 6), torch.float32),
        whole_numbers((4, 3, 3, 3), torch.float32),
    )
