import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pumice
from support.compare import DTYPES, assert_same, check, check_writes, to_device
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import outputs, random_values, shapes, tensors

ALL = (*DTYPES, torch.float64, torch.complex64)


@opinfo_cases(["cat", "stack", "hstack"], (torch.float32, torch.float16, torch.bool))
def test_opinfo(op, dtype):
    check_opinfo(op, dtype)


@st.composite
def inputs_and_dim(draw, dtypes):
    shape = draw(shapes(min_dims=1, max_dims=3))
    dim = draw(st.integers(0, len(shape) - 1))
    lengths = draw(st.lists(st.sampled_from([0, 1, 3, 16]), min_size=1, max_size=3))
    parts = [draw(tensors((*shape[:dim], n, *shape[dim + 1 :]), dtypes)) for n in lengths]
    return parts, draw(st.sampled_from([dim, dim - len(shape)]))


@given(inputs_and_dim(st.sampled_from(ALL)))
def test_any_views_and_dtypes(case):
    parts, dim = case
    assert_same(torch.cat(to_device(parts), dim), torch.cat(parts, dim), rtol=0, atol=0)


@given(inputs_and_dim(torch.float32), st.data())
def test_out_may_be_any_view(case, data):
    parts, dim = case
    out = data.draw(outputs(torch.cat(parts, dim).shape, torch.float32))
    check_writes(lambda out, parts: torch.cat(parts, dim, out=out), out, parts)


def test_out_may_be_wider_and_is_resized():
    parts = [torch.arange(3), torch.arange(2)]
    check(lambda parts, out: torch.cat(parts, out=out), parts, torch.empty(0))


def test_channels_last_is_kept():
    parts = [torch.randn(2, n, 4, 5).to(memory_format=torch.channels_last) for n in (3, 8)]
    assert check(torch.cat, parts, 1).stride() == torch.cat(parts, 1).stride()


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_legacy_empty_tensors_join_anything(dim):
    check(torch.cat, [torch.empty(0), torch.randn(2, 3), torch.empty(0), torch.randn(2, 3)], dim)
    check(torch.cat, [torch.empty(0), torch.empty(0)], dim)


def test_conjugate_views():
    z = torch.randn(3, 2, dtype=torch.complex128)
    check(lambda z: torch.stack([z.conj(), z, z.real], 1), z)


def test_many_inputs():
    check(lambda x: torch.stack(x.unbind(0), 1), torch.randn(300, 4))


@pytest.mark.parametrize("unit", [16, 3], ids=["aligned", "unaligned"])
@pytest.mark.parametrize("count", [2, 5, 17])
def test_inputs_of_many_lengths_share_a_dispatch(unit, count):
    whole = random_values(5 * 2000 * unit, torch.float16, seed=3).view(5, -1)
    lengths = [700, 1, 171, 2, 64]
    for dim, source in ((1, whole), (0, whole[0])):
        parts = [source[..., i * unit :][..., : lengths[i % 5] * unit] for i in range(count)]
        assert_same(torch.cat(to_device(parts), dim), torch.cat(parts, dim), rtol=0, atol=0)


def test_appending_to_a_cache_is_one_dispatch():
    cache, new = to_device([torch.randn(1, 4, 9, 16), torch.randn(1, 1, 3, 4, 16)])
    new = new[:, :, 1].transpose(1, 2)
    with pumice.profile() as log:
        joined = torch.cat([cache, new], -2)
    assert len([run for run in log.runs if run.name != "poison"]) == 1
    assert_same(joined, torch.cat([cache.cpu(), new.cpu()], -2))


def test_bad_arguments():
    x = torch.zeros(2, 3, device="vulkan")
    with pytest.raises(RuntimeError, match="Sizes of tensors must match"):
        torch.cat([x, x.t()])
    with pytest.raises(RuntimeError, match="zero-dimensional"):
        torch.cat([x[0, 0], x[0, 0]])
    with pytest.raises(RuntimeError, match="same device"):
        torch.cat([x, x.cpu()])
    with pytest.raises(RuntimeError, match="single memory location"):
        torch.cat([x[:1], x[1:]], out=x)
