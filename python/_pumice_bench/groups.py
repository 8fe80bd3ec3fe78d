"""The cases, by group. With `small`, sizes shrink to what a software device can finish."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from _pumice_bench.case import NO_MATRIX_UNITS, Case, dtype_name
from _pumice_bench.factorisations import factorisations
from _pumice_bench.flex import flex_attention
from _pumice_bench.graphs import against_graphs
from _pumice_bench.models import CONVOLUTIONAL_MODELS, decoding, models, training
from _pumice_bench.quantized import int_mm, quantized, quantized_matmul
from _pumice_bench.spectra import spectra

HALF = torch.float16
LAYOUTS = {"contiguous": torch.contiguous_format, "channels_last": torch.channels_last}
HIGH_PRECISION_BOUND = 1e-4  # TF32 gives about 3e-4


def _random(
    *shapes: tuple[int, ...], layout: torch.memory_format = torch.contiguous_format
) -> Callable[[], tuple[torch.Tensor, ...]]:
    return lambda: tuple(torch.randn(shape).contiguous(memory_format=layout) for shape in shapes)


def _volume_and_warp(side: int, is_smooth: bool) -> tuple[torch.Tensor, torch.Tensor]:
    volume = torch.randn(2, 8, side, side, side)
    grid = F.affine_grid(torch.eye(3, 4).expand(2, 3, 4), list(volume.shape), align_corners=False)
    if is_smooth:
        field = F.interpolate(torch.randn(2, 3, 8, 8, 8), size=side, mode="trilinear")
        return volume, (grid + 0.05 * field.permute(0, 2, 3, 4, 1)).contiguous()
    return volume, grid + 0.02 * torch.randn_like(grid)


def image(small: bool) -> Iterator[Case]:
    enlarged = (1, 16, 128, 128) if small else (16, 64, 128, 128)
    pooled = (1, 64, 112, 112) if small else (64, 64, 112, 112)
    side = 24 if small else 128
    bilinear = partial(F.interpolate, scale_factor=2, mode="bilinear")
    warp = partial(F.grid_sample, align_corners=False)
    cases: dict[str, tuple[Callable[[], tuple[Any, ...]], Callable[..., Any]]] = {
        "bilinear x2": (_random(enlarged), bilinear),
        "bilinear x2, channels_last": (_random(enlarged, layout=torch.channels_last), bilinear),
        "nearest x2": (_random(enlarged), partial(F.interpolate, scale_factor=2, mode="nearest")),
        "max pool with indices": (
            _random(pooled),
            lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True),
        ),
        "average pool": (_random(pooled), lambda x: F.avg_pool2d(x, 3, 2, 1)),
        "adaptive average pool": (_random(pooled), lambda x: F.adaptive_avg_pool2d(x, 7)),
        "multiply by 0-dim": (_random(pooled, ()), torch.mul),
        "grid_sample 3-D, smooth": (partial(_volume_and_warp, side, True), warp),
        "grid_sample 3-D, noisy": (partial(_volume_and_warp, side, False), warp),
    }
    for dtype in (torch.float32, HALF):
        for name, (make_inputs, run) in cases.items():
            yield Case(name, dtype, make_inputs, run)


def _first(result: Any) -> torch.Tensor:
    first: torch.Tensor = result[0] if isinstance(result, tuple) else result
    return first


def _with_output_gradient(forward: Case) -> tuple[torch.Tensor, ...]:
    inputs = forward.make_inputs()
    output = _first(forward.run(*(x.to("meta") for x in inputs)))
    return torch.randn_like(output, device="cpu"), *inputs


def _record_graph(forward: Case, gradient: torch.Tensor, *inputs: torch.Tensor) -> tuple[Any, ...]:
    with torch.enable_grad():
        output = _first(forward.run(*(x.requires_grad_() for x in inputs)))
    return partial(torch.autograd.grad, output, inputs, retain_graph=True), gradient


def _backward(forward: Case) -> Case:
    return dataclasses.replace(
        forward,
        make_inputs=partial(_with_output_gradient, forward),
        start=partial(_record_graph, forward),
        run=lambda backward, gradient: backward(gradient),
    )


def image_backward(small: bool) -> Iterator[Case]:
    return map(_backward, image(small))


def overhead(small: bool) -> Iterator[Case]:
    host_bound = partial(Case, dtype=torch.float32, has_ceiling=False)
    pair = _random((1024,), (1024,))
    yield host_bound("add of 1,024", make_inputs=pair, run=lambda x, y: x + y, calls=2000)
    yield host_bound(
        "add, then .item()",
        make_inputs=pair,
        run=lambda x, y: (x + y)[0].item(),
        in_figure=False,
    )
    megabytes = 16 if small else 256
    # A list is not moved to the device, as a bare tensor would be.
    yield host_bound(
        f"{megabytes} MB to the device and back",
        make_inputs=lambda: ([torch.randn(megabytes * 250_000)], torch.zeros(())),
        run=lambda host, there: host[0].to(there.device, copy=True).to("cpu", copy=True),
        in_figure=False,
    )


def _gemm(dtype: torch.dtype, batch: tuple[int, ...], m: int, n: int, k: int) -> Case:
    return Case(
        "x".join(map(str, (*batch, m, n, k))),
        dtype,
        _random((*batch, m, k), (*batch, k, n)),
        torch.matmul,
        operations=2 * math.prod(batch) * m * n * k,
        subgroup=dtype_name(dtype),
    )


def matmul(small: bool) -> Iterator[Case]:
    shrink = 16 if small else 1
    for dtype in (torch.float32, HALF, torch.bfloat16):
        for m, n, k in ((4096, 4096, 4096), (12608, 3072, 768), (2048, 2048, 8192)):
            yield _gemm(dtype, (), m // shrink, n // shrink, k // shrink)
        yield _gemm(dtype, (96 // shrink,), 512 // shrink, 512 // shrink, 64)


def matmul_high(small: bool) -> Iterator[Case]:
    for case in matmul(small):
        if case.dtype == torch.float32:
            yield dataclasses.replace(
                case, precision="high", error_bound=HIGH_PRECISION_BOUND, subgroup=""
            )


def skinny(small: bool) -> Iterator[Case]:
    narrow, wide = (256, 896) if small else (4096, 14336)
    for rows in (1, 8, 32):
        for outputs, inputs in ((narrow, wide), (wide, narrow)):
            shapes = _random((rows, inputs), (outputs, inputs))
            yield Case(f"{rows} by {outputs}x{inputs}", HALF, shapes, F.linear)


def rows(small: bool) -> Iterator[Case]:
    count, width = shape = (512 if small else 32768, 1024)
    cases: dict[str, tuple[Callable[[], tuple[Any, ...]], Callable[..., Any]]] = {
        "softmax": (_random(shape), lambda x: x.softmax(1)),
        "layer norm": (
            _random(shape, (width,), (width,)),
            lambda x, weight, bias: F.layer_norm(x, (width,), weight, bias),
        ),
        "sum of each row": (_random(shape), lambda x: x.sum(1)),
        "sum of each column": (_random(shape), lambda x: x.sum(0)),
        "argmax": (_random(shape), lambda x: x.argmax(1)),
        "cumsum": (_random(shape), lambda x: x.cumsum(1)),
        "cat": (_random(shape, shape), lambda x, y: torch.cat([x, y], 1)),
        "transposing copy": (_random(shape), lambda x: x.t().contiguous()),
        "embedding": (lambda: (torch.randint(count, (count,)), torch.randn(shape)), F.embedding),
    }
    for dtype in (torch.float32, HALF):
        for name, (make_inputs, run) in cases.items():
            yield Case(name, dtype, make_inputs, run)


def widths(small: bool) -> Iterator[Case]:
    elements = 2**18 if small else 2**24
    for dtype in (torch.float32, HALF):
        for width in (64, 128, 320, 768, 1280, 2048, 4096, 16384):
            shape = (elements // width, width)
            name = f"of {width:,}"
            softmax = partial(F.softmax, dim=1)
            yield Case(f"softmax {name}", dtype, _random(shape), softmax, subgroup="softmax")
            yield Case(
                f"layer norm {name}",
                dtype,
                _random(shape, (width,), (width,)),
                lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias),
                subgroup="layer norm",
            )


def _self_attention(
    dtype: torch.dtype, heads: tuple[int, int], length: int, width: int, is_causal: bool = False
) -> Case:
    return Case(
        f"length {length}, width {width}{', causal' if is_causal else ''}",
        dtype,
        _random(*[(*heads, length, width)] * 3),
        partial(F.scaled_dot_product_attention, is_causal=is_causal),
        operations=(2 if is_causal else 4) * math.prod(heads) * length**2 * width,
    )


def attention(small: bool) -> Iterator[Case]:
    heads, length = ((1, 2), 128) if small else ((8, 16), 2048)
    for width in (64, 128):
        for is_causal in (False, True):
            yield _self_attention(HALF, heads, length, width, is_causal)
        yield Case(
            f"one query, {2 * length} keys, width {width}",
            HALF,
            _random((*heads, 1, width), *[(*heads, 2 * length, width)] * 2),
            F.scaled_dot_product_attention,
        )


def wide_head(small: bool) -> Iterator[Case]:
    """The attention of a VAE, on four images of 512x512 and on one of 1024x1024."""
    for images, length in ((1, 64),) if small else ((4, 4096), (1, 16384)):
        yield _self_attention(HALF, (images, 1), length, 512)


def _convolutions(name: str, side: int) -> dict[tuple[int, ...], None]:
    """Each distinct (channels, side, filters, window, stride, groups) of a model, in order."""
    import torchvision

    found: dict[tuple[int, ...], None] = {}

    def note(layer: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        if isinstance(layer, nn.Conv2d):
            shape = (layer.out_channels, layer.kernel_size[0], layer.stride[0], layer.groups)
            found[(layer.in_channels, inputs[0].shape[-1], *shape)] = None

    model = torchvision.models.get_model(name).eval()
    for layer in model.modules():
        layer.register_forward_pre_hook(note)
    with torch.no_grad():
        model(torch.zeros(1, 3, side, side))
    return found


def conv(small: bool) -> Iterator[Case]:
    batch, side = (1, 32) if small else (64, 224)
    layers = {
        (batch, *layer): None
        for name in CONVOLUTIONAL_MODELS
        for layer in _convolutions(name, side)
    }
    layers[(1, 320, 8, 320, 3, 1, 1) if small else (8, 320, 64, 320, 3, 1, 1)] = None
    for images, channels, size, filters, window, stride, groups in layers:
        shapes = (images, channels, size, size), (filters, channels // groups, window, window)
        outputs = images * filters * ((size - 1) // stride + 1) ** 2
        name = f"{channels}>{filters} {window}x{window}/{stride} g{groups} on {size}"
        for layout_name, layout in LAYOUTS.items():
            yield Case(
                f"{name}, {layout_name}",
                HALF,
                _random(*shapes, layout=layout),
                partial(F.conv2d, stride=stride, padding=window // 2, groups=groups),
                operations=2 * outputs * math.prod(shapes[1][1:]),
                # These time the host, where Pumice leads, and would flatter the kernels' figure.
                subgroup="on one pixel" if size == 1 else "",
            )


def _float32_attention(small: bool) -> Iterator[Case]:
    heads, length = ((1, 2), 128) if small else ((4, 8), 2048)
    for width in (40, 64, 80, 128):
        forward = _self_attention(torch.float32, heads, length, width)
        yield forward
        # Five GEMMs, where the forward pass has two.
        yield dataclasses.replace(
            _backward(forward),
            name=f"{forward.name}, backward",
            operations=forward.operations * 5 // 2,
        )


def _with_float16_sums(side: int) -> Case:
    # Each of a sum's additions rounds, and the errors add up at random.
    bound = torch.finfo(HALF).eps / 2 * math.sqrt(side)
    case = _gemm(HALF, (), side, side, side)
    return dataclasses.replace(
        case, name=f"{case.name}, float16 sums", sums_in_float16=True, error_bound=bound
    )


def plain(small: bool) -> Iterator[Case]:
    """Without matrix units, which float32 matmul never uses in any case."""
    products = list(matmul(small))
    layers = [case for case in conv(small) if not case.subgroup]
    subgroups = {
        "matmul float16": [case for case in products if case.dtype == HALF],
        "matmul bfloat16": [case for case in products if case.dtype == torch.bfloat16],
        "matmul float16 sums": [_with_float16_sums(256 if small else 4096)],
        # Counted from the last, the U-Net's layer. An odd step takes the two layouts in turn.
        "conv": layers[::-5],
        "attention": list(attention(small)),
        "attention float32": list(_float32_attention(small)),
    }
    for subgroup, cases in subgroups.items():
        for case in cases:
            yield dataclasses.replace(case, subgroup=subgroup, limits=NO_MATRIX_UNITS)


def bfloat16_as_float16(small: bool) -> Iterator[Case]:
    """On matrix units that take only float16. The shapes are those of the float16 groups."""
    heads, length = ((1, 2), 128) if small else ((8, 16), 2048)
    subgroups = {
        "matmul": [case for case in matmul(small) if case.dtype == torch.bfloat16],
        "attention": [_self_attention(torch.bfloat16, heads, length, width) for width in (64, 128)],
    }
    for subgroup, cases in subgroups.items():
        for case in cases:
            yield dataclasses.replace(case, subgroup=subgroup, limits="bfloat16_matrices=0")


def ceilings(small: bool) -> Iterator[Case]:
    """What the other cases' shares are shares of: the better back end's rate on these."""
    yield Case("copy", torch.float32, _random((2**22 if small else 2**26,)), torch.clone)
    for dtype in (torch.float32, HALF, torch.bfloat16):
        yield _gemm(dtype, (), *[256 if small else 4096] * 3)


GROUPS = {
    group.__name__: group
    for group in (
        *(image, image_backward, overhead, matmul, matmul_high, skinny),
        *(quantized, quantized_matmul, int_mm),
        *(rows, widths, conv, attention, wide_head, plain, bfloat16_as_float16),
        *(flex_attention, spectra, factorisations),
        *(models, decoding, training, against_graphs),
    )
}


def cases_of(group: str, small: bool) -> list[Case]:
    return list(GROUPS.get(group, ceilings)(small))
