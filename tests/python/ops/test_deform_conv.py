import math

import pytest
import torch

import pumice
from support.compare import assert_same, check, name_of
from support.images import check_gradients, image
from support.process import run_limited

deform_conv2d = pytest.importorskip("torchvision.ops").deform_conv2d

SUMS = {"rtol": 1e-5, "atol": 1e-4}  # of some hundreds of terms, in another order


def layer(batch=2, channels=6, filters=4, groups=1, offset_groups=1, side=7, **geometry):
    """A function, and its arguments: the input, offset, weight, bias and mask."""
    x = torch.randn(batch, channels, side, side + 2)
    weight = torch.randn(filters, channels // groups, 3, 2) / 4
    sides = torch.conv2d(x, weight, groups=groups, **geometry).shape[2:]
    offset = torch.randn(batch, 12 * offset_groups, *sides) * 2
    mask = torch.rand(batch, 6 * offset_groups, *sides)

    def convolve(x, offset, weight, bias=None, mask=None):
        return deform_conv2d(x, offset, weight, bias, mask=mask, **geometry)

    return convolve, [x, offset, weight, torch.randn(filters), mask]


def check_both_passes(function, arguments, tolerance=SUMS):
    check(function, *arguments, tolerance=tolerance)
    check_gradients(function, *arguments, tolerance=tolerance)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groups": 2, "offset_groups": 3, "stride": (2, 1), "padding": (1, 2), "dilation": (1, 2)},
        {"batch": 1, "channels": 38, "offset_groups": 2},
        {"batch": 0},
    ],
    ids=["plain", "groups", "many channels", "empty"],
)
def test_results_and_gradients(options):
    function, arguments = layer(**options)
    check_both_passes(function, arguments)
    check_both_passes(function, arguments[:3])


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=name_of)
def test_other_dtypes_and_strides(dtype):
    function, arguments = layer()
    strided = [x.to(dtype).transpose(0, -1).contiguous().transpose(0, -1) for x in arguments]
    check_both_passes(function, strided, tolerance=None)


def test_whole_offsets_have_the_cpus_gradient():
    """Training starts from offsets of 0, where the slope of bilinear sampling jumps."""
    function, arguments = layer(padding=2)
    for offset in (arguments[1] * 0, arguments[1].round()):
        check_both_passes(function, [arguments[0], offset, *arguments[2:]])


def test_wild_offsets_sample_nothing():
    x, weight = image(1, 2, 1, 6), torch.ones(1, 2, 1, 1)
    offset = torch.zeros(1, 2, 1, 6)
    offset[0, 1, 0, :5] = torch.tensor([math.nan, math.inf, -math.inf, 3e9, -1e30])
    # torchvision's CPU kernel may crash on these.
    expected = torch.tensor([math.nan, 0, 0, 0, 0, x[..., 5].sum()])
    x = x.to("vulkan").requires_grad_()
    out = deform_conv2d(x, offset.to("vulkan"), weight.to("vulkan"))
    assert_same(out.flatten(), expected)
    out.sum().backward()
    assert x.grad.tolist() == [[[[0, 0, 0, 0, 0, 1]]] * 2]


def check_chunks():
    for options, chunks in (({"batch": 5, "side": 16}, 2), ({"batch": 2, "side": 40}, 4)):
        function, arguments = layer(channels=40, **options)
        with pumice.profile() as log:
            check(function, *arguments, tolerance=SUMS)
        assert sum("deformable_im2col" in run.name for run in log.runs) == chunks
        check_gradients(function, *arguments, tolerance=SUMS)


def test_columns_are_made_in_chunks():
    code = f"import {__name__} as tests; tests.check_chunks()"
    run_limited(f"memory_bytes={32 * 2**20}", code)


def test_autocast_computes_in_float32():
    function, (x, *rest) = layer()
    with torch.autocast("vulkan"):
        out = function(x.half().to("vulkan"), *(each.to("vulkan") for each in rest))
    assert_same(out, function(x.half().float(), *rest).half())


def test_deterministic_mode_takes_the_gradient_from_the_cpu(monkeypatch):
    monkeypatch.setenv("PUMICE_FALLBACK", "quiet")
    function, arguments = layer()
    name = "torchvision::_deform_conv2d_backward"
    before = pumice.fallbacks().get(name, 0)
    torch.use_deterministic_algorithms(True)
    try:
        check_gradients(function, *arguments, tolerance={"rtol": 0, "atol": 0})
    finally:
        torch.use_deterministic_algorithms(False)
    assert pumice.fallbacks()[name] == before + 1


@pytest.mark.parametrize(
    ("place", "spoil", "message"),
    [
        (0, lambda x: x[:, :5], "groups"),
        (0, lambda x: x[:, :, :1], "output size too small"),
        (1, lambda offset: offset[:, :, 1:], r"an offset of sizes \[2, 12, 5, 8\]"),
        (2, torch.Tensor.half, "a weight of type Float"),
        (3, lambda bias: bias[1:], "a bias of sizes"),
        (4, lambda mask: mask[:1], "a mask of sizes"),
    ],
)
def test_bad_arguments(place, spoil, message):
    function, arguments = layer()
    arguments[place] = spoil(arguments[place])
    with pytest.raises(RuntimeError, match=message):
        function(*(x.to("vulkan") for x in arguments))
