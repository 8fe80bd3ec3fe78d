import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from support.compare import assert_same, check, check_writes, name_of, to_device
from support.strategies import outputs, random_values, shapes, tensors


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def whole_numbers(*shape, dtype=torch.float32):
    """Makes values whose sums are exact in any order."""
    return torch.randint(-3, 4, shape).to(dtype)


@settings(max_examples=6)
@given(st.data())
def test_slices_of_any_view(data):
    x = data.draw(outputs(shapes(1, 3, min_side=1), torch.float32))
    dim = data.draw(st.integers(0, x.dim() - 1))
    index = torch.randperm(x.shape[dim]).repeat_interleave(2)[1:][::2]
    source = data.draw(tensors(x.shape, torch.float32))
    check(torch.index_select, x, dim, index)
    check_writes(torch.Tensor.index_copy_, x, dim, index, source)


@pytest.mark.parametrize("dtype", [torch.bool, torch.float16, torch.complex64], ids=name_of)
@pytest.mark.parametrize("width", [48, 47])
def test_rows_by_vectors_and_by_elements(dtype, width):
    table = random_values(400 * 64, dtype, 0).view(400, 64)[:, :width]
    rows = torch.randperm(400)[:350]
    check(F.embedding, rows.view(7, 50), table)
    check_writes(torch.Tensor.index_copy_, table, 0, rows, table[:350].clone())


def test_advanced_indexing():
    x = torch.randn(4, 5, 6, 3)
    i, j = torch.tensor([[3], [-4]]), torch.tensor([0, -1, 1], dtype=torch.int32)
    mask = torch.rand(5, 6) < 0.5
    all_of = slice(None)
    for key in [(i,), (all_of, i, j), (i, all_of, j), (all_of, mask), (i, mask), (i[:0], j)]:
        expected = x[key]
        on_device = to_device(x)
        assert_same(on_device[to_device(key)], expected)
        assert_same(on_device[key], expected)  # with indices on the CPU
        values = torch.randn(expected.shape[-1:])
        check_writes(lambda t, key, values: t.__setitem__(key, values), x, key, values)


def test_more_indices_than_a_kernel_takes():
    x = torch.randn([2] * 9)
    mask = torch.rand([2] * 8) < 0.5
    check(lambda x, mask: x[mask], x, mask)
    check(torch.index_put, x, (mask,), torch.randn(2), accumulate=True)


def test_a_number_fills_a_mask():
    mask = torch.rand(5, 6) < 0.5
    check_writes(
        lambda x, mask: x.__setitem__((slice(None), mask), 7), torch.randn(2, 5, 6, 3), mask
    )


def test_results_keep_channels_last():
    x = torch.randn(4, 3, 5, 6).contiguous(memory_format=torch.channels_last)
    for function in (lambda x: x[[2, 0]], lambda x: x[:, [2, 0]], lambda x: x.flip(3)):
        assert check(function, x).stride() == function(x).stride()


def test_out_arguments():
    x, index = torch.randn(5, 4), torch.tensor([[4, 0, 1, 1], [2, 2, 3, 0]])
    out = torch.zeros(4, 5).t()[1:3]
    check_writes(lambda out, x, i: torch.gather(x, 0, i, out=out), out, x, index)
    check_writes(lambda out, x, i: torch.index_select(x, 0, i[:, 0], out=out), out, x, index)
    check_writes(lambda out, x, i: torch.take(x.t(), -i, out=out), out, x, index)
    check_writes(lambda out, x, i: torch.ops.aten.index(x, [i[:, 0]], out=out), out, x, index)
    check_writes(lambda out, x, i: out.put_(i, x[:2], accumulate=True), out, x, index)
    check_writes(
        lambda out, x, i: torch.scatter_add(x[:2], 0, i, x, out=out), out, x, index.clamp(max=1)
    )


@pytest.mark.parametrize("dtype", [torch.bool, torch.float32, torch.float64], ids=name_of)
def test_sums_with_many_collisions(dtype):
    for rows in (torch.randint(0, 3, (1003,)), torch.arange(1003) // 400):
        source = whole_numbers(1003, 37, dtype=dtype)
        target = whole_numbers(37, 4, dtype=dtype).t()
        check_writes(torch.Tensor.index_add_, target, 0, rows, source)
        check_writes(torch.Tensor.scatter_add_, target[:, 0], 0, rows.repeat(37), source.view(-1))


def test_half_sums_are_rounded_once():
    ones, zeros = torch.ones(5000, 1).half(), torch.zeros(5000, dtype=torch.int64)
    check(torch.index_add, ones[:2], 0, zeros, ones)
    check(torch.ops.aten.embedding_dense_backward, ones, zeros, 2, -1, False)


@pytest.mark.parametrize(
    ("reduce", "dtype"),
    [
        ("prod", torch.float32),
        ("amax", torch.float32),
        ("mean", torch.int16),
        ("amin", torch.int16),
    ],
    ids=name_of,
)
def test_reductions(reduce, dtype):
    source = whole_numbers(3000, dtype=dtype)
    if dtype.is_floating_point:
        source[5] = torch.nan
    arguments = (whole_numbers(1000, dtype=dtype), 0, torch.randint(0, 1000, (3000,)), source)
    for include_self in (True, False):
        check(torch.scatter_reduce, *arguments, reduce, include_self=include_self)


def test_duplicates_never_tear_an_element():
    source = torch.arange(50_000) * (2**32 + 1)
    x = torch.zeros(3, dtype=torch.int64, device="vulkan")
    x[torch.arange(50_000) % 3] = source.to("vulkan")
    assert torch.isin(x.cpu(), source).all()


@pytest.mark.usefixtures("deterministic")
def test_deterministic_algorithms_follow_the_order_of_the_source():
    rows, source = torch.randint(0, 7, (3000,)), torch.randn(3000, 5) * 10.0 ** torch.randn(3000, 1)
    index = torch.randint(0, 7, (3000, 5))
    x = torch.randn(5, 8).t()
    exact = {"rtol": 0, "atol": 0}
    check(torch.index_add, x, 0, rows, source, tolerance=exact)
    check(torch.index_copy, x, 0, rows, source, tolerance=exact)
    check(torch.scatter_add, x, 0, index, source, tolerance=exact)
    check(torch.scatter, x.half(), 0, index, source.half(), tolerance=exact)
    check(torch.ops.aten.embedding_dense_backward, source, rows, 8, 3, False, tolerance=exact)
    for accumulate in (True, False):
        check(torch.index_put, x, (rows - 8,), source, accumulate, tolerance=exact)


TAKE_INDICES = {
    "index": lambda x, i, v: x[i],
    "index_select": lambda x, i, v: x.index_select(0, i),
    "gather": lambda x, i, v: x.gather(0, i[None]),
    "take": lambda x, i, v: x.take(i * 4),
    "embedding": lambda x, i, v: F.embedding(i, x),
    "embedding_dense_backward": lambda x, i, v: torch.ops.aten.embedding_dense_backward(
        v, i, 4, -1, False
    ),
    "embedding_renorm_": lambda x, i, v: torch.embedding_renorm_(x, i, 1e-3, 2),
    "embedding_bag": lambda x, i, v: F.embedding_bag(i[None], x),
    "index_put": lambda x, i, v: x.index_put_((i,), v),
    "index_put_impl": lambda x, i, v: x.index_put_((i,), v, accumulate=True),
    "put": lambda x, i, v: x.put_(i * 4, v[0, :1]),
    "scatter_.src": lambda x, i, v: x.scatter_(0, i[None], v),
    "scatter_.value": lambda x, i, v: x.scatter_(0, i[None], 5),
    "scatter": lambda x, i, v: F.one_hot(i, 4),
    "scatter_add": lambda x, i, v: x.scatter_add_(0, i[None], v),
    "scatter_reduce": lambda x, i, v: x.scatter_reduce_(0, i[None], v, "mean", include_self=False),
    "index_add": lambda x, i, v: x.index_add_(0, i, v),
    "index_copy": lambda x, i, v: x.index_copy_(0, i, v),
    "index_fill": lambda x, i, v: x.index_fill_(0, i, 5),
    "index_reduce": lambda x, i, v: x.index_reduce_(0, i, v, "amax"),
    "nll_loss_forward": lambda x, i, v: F.nll_loss(v, i),
    "nll_loss2d_forward": lambda x, i, v: F.nll_loss(v[..., None], i[None], reduction="none"),
    "nll_loss_backward": lambda x, i, v: torch.ops.aten.nll_loss_backward(
        v[0, 0], v, i, None, 1, -100, v[0, 0]
    ),
}


def assert_refuses(name, bad):
    backing = torch.randn(12, 4)
    on_device = backing.to("vulkan")
    index, values = torch.tensor([bad], device="vulkan"), torch.ones(1, 4, device="vulkan")
    with pytest.raises(RuntimeError, match=f"{name}.* is out of bounds"):
        TAKE_INDICES[name](on_device[4:8], index, values).cpu()
    assert_same(on_device, backing, rtol=0, atol=0)


@pytest.mark.parametrize("name", TAKE_INDICES)
def test_a_bad_index_raises_and_writes_nothing(name):
    for bad in (4, -5, 2**32):
        assert_refuses(name, bad)


@pytest.mark.usefixtures("deterministic")
@pytest.mark.parametrize("name", ["index_add", "index_copy"])
def test_a_bad_index_among_sorted_ones(name):
    assert_refuses(name, 4)


@pytest.mark.parametrize("name", ["index_select", "gather", "embedding", "scatter", "index_add"])
def test_negative_indices_where_they_do_not_wrap(name):
    assert_refuses(name, -1)


def test_bad_arguments():
    x, i = torch.ones(3, 4, device="vulkan"), torch.zeros(2, dtype=torch.int64, device="vulkan")
    for error, message, call in [
        (IndexError, "must be long, int, byte or bool", lambda: x[x]),
        (IndexError, r"broadcast together with shapes \[2\], \[4\]", lambda: x[i, i.repeat(2)]),
        (IndexError, "shape of the mask", lambda: x[i.bool()]),
        (IndexError, "dimension with size 0", lambda: x[:0][i]),
        (RuntimeError, "same device as the indexed tensor", lambda: x.cpu()[i]),
        (RuntimeError, "same device", lambda: x.index_select(0, i.cpu())),
        (RuntimeError, "same device", lambda: F.embedding(i, x.cpu())),
        (RuntimeError, "cannot be broadcast", lambda: x.index_put_((i,), x.clone())),
        (RuntimeError, "dtypes match", lambda: x.index_put_((i,), i)),
        (RuntimeError, "single memory location", lambda: x.index_put_((i,), x[:2])),
        (RuntimeError, "without overflow", lambda: x.byte().index_fill_(0, i, 300)),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_mask_is_filled_from_any_one_element_tensor():
    def fill(x):
        x[x < 0] = torch.tensor(7, device=x.device)
        x[(x > 1).cpu()] = x[0]
        return x

    check(fill, torch.randn(9).half())


def test_narrow_sums_into_an_expanded_tensor_are_refused():
    x = torch.zeros(1, dtype=torch.float16, device="vulkan")
    with pytest.raises(RuntimeError, match="cannot accumulate into an expanded Half tensor"):
        x.expand(4).index_put_((torch.tensor([3]),), x + 1, accumulate=True)
