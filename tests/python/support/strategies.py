"""Hypothesis strategies for tensors of any shape, stride, offset and dtype."""

import torch
from hypothesis import strategies as st


def random_values(count, dtype, seed):
    generator = torch.Generator().manual_seed(seed)
    if dtype.is_floating_point or dtype.is_complex:
        wide = torch.complex64 if dtype.is_complex else torch.float32
        return torch.randn(count, generator=generator, dtype=wide).to(dtype)
    low, high = (0, 2) if dtype == torch.bool else (-9 if dtype.is_signed else 0, 10)
    return torch.randint(low, high, (count,), generator=generator).to(dtype)


def shapes(min_dims=0, max_dims=4, min_side=0):
    """Sides that are empty, single, odd, and whole numbers of 16-byte runs."""
    sides = st.sampled_from([side for side in (3, 16, 1, 2, 5, 8, 0) if side >= min_side])
    return st.lists(sides, min_size=min_dims, max_size=max_dims).map(tuple)


@st.composite
def tensors(draw, shape, dtype, may_expand=True):
    """A random view: contiguous, channels-last, or permuted with gaps; at any offset."""
    shape = draw(shape) if isinstance(shape, st.SearchStrategy) else tuple(shape)
    dtype = draw(dtype) if isinstance(dtype, st.SearchStrategy) else dtype
    dims = list(range(len(shape)))
    layout = draw(st.sampled_from(["contiguous", "channels_last", "scattered"]))
    if layout == "channels_last" and len(dims) > 2:
        dims = [0, *dims[2:], 1]
    elif layout == "scattered":
        dims = draw(st.permutations(dims))
    strides, extent = [0] * len(shape), 1
    for dim in reversed(dims):
        gap = (
            draw(st.sampled_from([1, 2, 0] if may_expand else [1, 2]))
            if layout == "scattered"
            else 1
        )
        strides[dim] = extent * gap
        extent *= max(shape[dim], 1) * max(gap, 1)
    offset = draw(st.sampled_from([0, 16, 1]))
    storage = random_values(offset + extent + 3, dtype, draw(st.integers(0, 1000)))
    return storage.as_strided(shape, strides, offset)


def outputs(shape, dtype):
    """A view that may be written to."""
    return tensors(shape, dtype, may_expand=False)
