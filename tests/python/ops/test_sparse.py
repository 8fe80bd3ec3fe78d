"""Sparse tensors of every layout, against the CPU's sparse kernels or its dense ones."""

import copy
import io

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only

import pumice
from support.compare import assert_same, name_of

pytestmark = pytest.mark.filterwarnings("ignore:.*(beta state|invariant checks)")

COO, CSR, CSC = torch.sparse_coo, torch.sparse_csr, torch.sparse_csc
BSR, BSC = torch.sparse_bsr, torch.sparse_bsc
PLAIN = (COO, CSR, CSC)
LAYOUTS = (*PLAIN, BSR, BSC)
each_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=name_of)
each_plain_layout = pytest.mark.parametrize("layout", PLAIN, ids=name_of)


def numbers(*sizes, dtype=torch.float32):
    """Small whole ones, so that sums are exact in any order."""
    drawn = torch.randint(1, 4, sizes) * (torch.randint(2, sizes) * 2 - 1)
    return (drawn + 1j * drawn.flip(-1) if dtype.is_complex else drawn).to(dtype)


def holey(*sizes, dtype=torch.float32):
    return numbers(*sizes, dtype=dtype) * (torch.rand(sizes) < 0.4)


def batch_of_equal_patterns():
    return numbers(2, 3, 4, 6) * (holey(4, 6) != 0)


def in_layout(dense, layout, **options):
    blocksize = (2, 2) if layout in (BSR, BSC) else None
    return dense.to_sparse(layout=layout, blocksize=blocksize, **options)


def with_duplicates(sizes, dense_sizes=(), entries=20, dtype=torch.float32):
    indices = torch.stack([torch.randint(size, (entries,)) for size in sizes])
    values = numbers(entries, *dense_sizes, dtype=dtype)
    return torch.sparse_coo_tensor(indices, values, (*sizes, *dense_sizes))


def moved(tree, device="vulkan"):
    def move(tensor):
        return tensor.detach().to(device, copy=True).requires_grad_(tensor.requires_grad)

    return tree_map_only(torch.Tensor, move, tree)


def check(function, *args):
    """Sparse results must also have the CPU's layout, indices and values."""
    actual, expected = function(*moved(args)), function(*moved(args, "cpu"))
    assert all(each.is_vulkan for each in tree_leaves(actual) if isinstance(each, torch.Tensor))
    assert_same(moved(actual, "cpu"), expected)


def check_as_dense(function, *args):
    """For what the CPU's sparse kernels take only in some builds, layouts or dtypes."""
    actual = function(*moved(args))
    assert actual.is_vulkan
    assert_same(actual.to_dense(), function(*(each.to_dense().clone() for each in args)))


def kernels_of(function):
    with pumice.profile() as log:
        function()
    return " ".join(run.name for run in log.runs)


@each_layout
def test_is_held_copied_cast_and_saved(layout):
    original = in_layout(holey(4, 6), layout)
    held = original.to("vulkan")
    file = io.BytesIO()
    torch.save(held, file)
    file.seek(0)
    for each in (held, held.clone(), copy.deepcopy(held), torch.load(file), held.half().float()):
        assert each.is_vulkan
        assert_same(each.cpu(), original)
    assert "vulkan:0" in repr(held)
    assert f"nnz={original._nnz()}" in repr(held)
    assert not held.is_pinned()
    check(lambda x: (x.t(), torch.zeros_like(x), x.clone().zero_(), x.detach().copy_(x)), original)


def test_factories():
    def make(like):
        options = {"device": like.device, "check_invariants": True}
        return (
            torch.sparse_coo_tensor([[0, 2]], [1.0, 2.0], is_coalesced=True, **options),
            torch.sparse_coo_tensor([[0, 1], [2, 0]], [1, 2], (2, 3), is_coalesced=True, **options),
            torch.sparse_csr_tensor([0, 1, 3], [1, 0, 2], [1.0, 2.0, 3.0], **options),
            torch.sparse_csc_tensor([0, 1], [2], [1.0], (3, 1), **options),
            torch.zeros(2, 3, layout=COO, device=like.device),
            torch.zeros(2, 3, layout=CSR, device=like.device),
            torch.zeros_like(torch.eye(2).to_sparse(), device=like.device),
            torch.zeros_like(torch.eye(2).to_sparse_csr(), device=like.device),
        )

    check(make, torch.ones(1))


@each_layout
def test_to_and_from_dense(layout):
    hybrid = numbers(4, 6, 3) * (holey(4, 6, 1) != 0)
    for dense, dense_dim in (
        (holey(4, 6), 0),
        (holey(6, 4).t(), 0),
        (torch.zeros(4, 6), 0),
        (torch.zeros(0, 6), 0),
        (batch_of_equal_patterns(), 0),
        (hybrid, 1),
    ):
        sparse = in_layout(dense.vulkan(), layout, dense_dim=dense_dim)
        assert_same(sparse.cpu(), in_layout(dense, layout, dense_dim=dense_dim))
        assert_same(sparse.to_dense(), dense.contiguous())


def test_scalars_and_sizes_beyond_32_bits():
    check(lambda x: (x.to_sparse(), x.to_sparse().to_dense()), torch.tensor(3.0))
    check(lambda x: (x.to_sparse() + x.to_sparse()).to_dense(), torch.tensor(3.0))
    indices = [[2**35, 1, 2**35], [7, 2**20, 7]]
    check(torch.Tensor.coalesce, torch.sparse_coo_tensor(indices, [1.0, 2.0, 3.0]))


def test_between_layouts():
    for source, target in [(a, b) for a in PLAIN for b in PLAIN] + [(BSR, BSC), (BSC, COO)]:
        check(lambda x, to=target: in_layout(x, to), in_layout(holey(4, 6), source))
    check(torch.Tensor.to_sparse_csr, with_duplicates((4, 6), (2,)))
    check(torch.Tensor.to_sparse_csc, batch_of_equal_patterns().to_sparse_csr())
    check(torch.Tensor.to_sparse, batch_of_equal_patterns().to_sparse_csc())


@pytest.mark.parametrize(
    "dtype",
    [torch.float32, torch.bfloat16, torch.int64, torch.uint8, torch.bool, torch.complex64],
    ids=name_of,
)
def test_dtypes(dtype):
    sparse = with_duplicates((4, 5), dtype=dtype)
    check(lambda x: (x.coalesce(), x.to_dense(), x.to_dense().to_sparse()), sparse)
    if dtype != torch.bool:
        check_as_dense(torch.mm, sparse, numbers(5, 3, dtype=dtype))


def test_coalesce():
    for sparse in (
        with_duplicates((3, 2, 2), (2, 4)),
        with_duplicates((1000, 1000), entries=5),
        with_duplicates((2,), (3,), entries=1500),
        with_duplicates((3,), entries=0),
        with_duplicates((3,), (0,)),
    ):
        actual, expected = sparse.vulkan().coalesce(), sparse.coalesce()
        assert_same((actual.indices(), actual.values()), (expected.indices(), expected.values()))


@each_layout
def test_products(layout):
    a = in_layout(holey(4, 6), layout)
    assert "spmm" in kernels_of(lambda: check_as_dense(torch.matmul, a, numbers(6, 8)))
    check_as_dense(torch.mm, a, numbers(3, 6).t())
    check_as_dense(torch.mm, numbers(3, 4), a)
    check_as_dense(torch.mv, a, numbers(6))
    check_as_dense(lambda *x: torch.addmm(*x, beta=2, alpha=-3), numbers(3), a, numbers(6, 3))
    check_as_dense(lambda *x: torch.addmm(*x, beta=0), torch.tensor(torch.nan), a, numbers(6, 3))
    check_as_dense(torch.Tensor.addmm_, numbers(4, 3), a, numbers(6, 3))
    check_as_dense(lambda x, y, out: torch.mm(x, y, out=out), a, numbers(6, 3), numbers(3, 4).t())
    check_as_dense(torch.addmv, numbers(4), a, numbers(6))
    check_as_dense(F.linear, numbers(3, 6), a, numbers(4))
    check_as_dense(torch.mm, a, numbers(6, 0))
    check_as_dense(torch.mm, in_layout(torch.zeros(4, 6), layout), numbers(6, 3))
    check_as_dense(torch.bmm, in_layout(batch_of_equal_patterns()[0], layout), numbers(3, 6, 3))


def test_lazy_conjugates():
    a, b = holey(4, 6, dtype=torch.complex64).to_sparse_csr(), numbers(6, 4, dtype=torch.complex64)
    check_as_dense(lambda a, b: a.conj() @ b.conj(), a, b)
    check(
        lambda c, b: torch.sparse.sampled_addmm(c, b.mH, b, alpha=1j),
        holey(4, 4, dtype=torch.complex64).to_sparse_csr(),
        b,
    )


def of_unequal_rows():
    lengths = torch.tensor([0, 3, 1400, 0, 256, 1, 600, 0])
    return (numbers(8, 1400) * (torch.arange(1400) < lengths[:, None])).to_sparse_csr()


@pytest.mark.parametrize("columns", [1, 37, 136])
def test_rows_of_very_unequal_length(columns):
    a, b = of_unequal_rows(), numbers(1400, columns)
    assert "pieces" in kernels_of(lambda: check_as_dense(torch.mm, a, b))


def gradients_of(function):
    def run(*args):
        result = function(*args).to_dense()
        weights = torch.arange(result.numel()).view(result.shape) % 5 - 2.0
        leaves = [each for each in args if each.requires_grad]
        gradients = torch.autograd.grad(result, leaves, weights.to(result.device))
        return result, *(each.coalesce() if each.is_sparse else each for each in gradients)

    return run


def leaves(*tensors):
    return [tensor.requires_grad_() for tensor in tensors]


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
def test_reducing_products(reduce):
    function = gradients_of(lambda a, b: torch.sparse.mm(a, b, reduce))
    check(function, *leaves(of_unequal_rows(), numbers(1400, 3)))
    check(function, *leaves(torch.zeros(2, 3).to_sparse_csr(), numbers(3, 3)))


def test_extremum_keeps_nan():
    b = numbers(1400, 3)
    b[700, 1] = torch.nan
    check(lambda a, b: torch.sparse.mm(a, b, "amax"), of_unequal_rows(), b)


@pytest.mark.parametrize("layout", [COO, CSR], ids=name_of)
def test_gradients(layout):
    a = in_layout(holey(4, 6), layout)
    for function in (torch.mm, torch.sparse.mm, lambda a, b: (b.t() @ a.t()).t()):
        check(gradients_of(function), a, *leaves(numbers(6, 3)))
    check(gradients_of(torch.sparse.mm), *leaves(a, numbers(6, 3)))
    check(gradients_of(lambda x: x.values()), a)
    check(gradients_of(lambda x: in_layout(x, layout)), *leaves(holey(4, 6)))


def test_gradients_through_coo_operators():
    a, b = leaves(holey(4, 6).to_sparse(), with_duplicates((4, 6)))
    gradients = gradients_of(lambda a, b: (a * b + a).relu())
    check(lambda a, b: [each.to_dense() for each in gradients(a, b)], a, b)
    check(gradients_of(torch.Tensor.sparse_mask), *leaves(numbers(4, 6)), a.detach())
    check(
        gradients_of(lambda i, v: torch.sparse_coo_tensor(i, v, (4, 6))),
        b._indices(),
        *leaves(numbers(20)),
    )
    hybrid = with_duplicates((3, 4), (2, 3)).requires_grad_()
    for dims in ([0], [1, 3], [0, 1], [2]):
        check(gradients_of(lambda x, dims=dims: torch.sparse.sum(x, dims)), hybrid)


@pytest.mark.parametrize("depth", [0, 3, 200])
def test_sampled_products(depth):
    def function(c, a, b):
        return torch.sparse.sampled_addmm(c, a, b, beta=2, alpha=3)

    c = holey(4, 6).to_sparse_csr()
    for pattern in (c, batch_of_equal_patterns().to_sparse_csr()):
        check(function, pattern, numbers(2, 3, 4, depth), numbers(2, 3, depth, 6))
    arguments = leaves(c, numbers(4, depth), numbers(depth, 6))
    kernels = kernels_of(lambda: check(gradients_of(function), *arguments))
    assert ("sddmm" in kernels) == (depth > 0)


@each_plain_layout
def test_arithmetic(layout):
    a, b, dense = in_layout(holey(4, 6), layout), in_layout(holey(4, 6), layout), numbers(4, 6)
    check_as_dense(lambda a, b: torch.add(a, b, alpha=2), a, b)
    check_as_dense(lambda a: a.add_(a), a)
    check_as_dense(lambda d, a: d.t().add_(a.t(), alpha=-2), dense, a)
    check_as_dense(lambda d, a: d.half().add_(a), dense, a)
    check_as_dense(torch.add, dense.int(), a)
    check_as_dense(lambda a: (a * 2).mul_(3).neg_().abs().sqrt_(), a)
    check(lambda a: (a.sum(), a.isnan()), a)
    check(torch.Tensor.sparse_mask, dense, a)
    if layout != CSC:
        check(lambda a, b: a.sparse_mask(b).to_dense(), a, b)
        check_as_dense(torch.mul, a, b)
        check_as_dense(torch.mul, dense, a)
        for dims in (0, 1, (0, 1)):
            check(lambda a, dims=dims: a.sum(dims, keepdim=True), a)


def test_coo_arithmetic_and_shapes():
    a, b = with_duplicates((4, 6), (2,)), with_duplicates((4, 6), (2,))
    check_as_dense(lambda a, b: ((a - b) / 2).pow(2) * b, a, b)
    check_as_dense(torch.mul, a, numbers(6, 1))
    check_as_dense(lambda a, b: torch.cat([a, b], 1).permute(1, 0, 2).unsqueeze(0), a, b)
    check_as_dense(lambda a: a.narrow_copy(0, 1, 2)[1], a)
    check(lambda a: (a.norm(), a.any()), a)
    for accumulates in (False, True):
        check(lambda a, b, x=accumulates: a._sparse_mask_projection(b, x).to_dense(), a, b)
    assert (a.vulkan().coalesce() + b.vulkan().coalesce()).is_coalesced()


@pytest.mark.parametrize(
    ("optimizer", "options"),
    [
        (torch.optim.SGD, {"momentum": 0.5}),
        (torch.optim.SparseAdam, {}),
        (torch.optim.Adagrad, {}),
    ],
    ids=["SGD", "SparseAdam", "Adagrad"],
)
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Embedding(20, 4, padding_idx=1, sparse=True),
        lambda: nn.EmbeddingBag(20, 4, mode="mean", padding_idx=1, sparse=True),
    ],
    ids=["Embedding", "EmbeddingBag"],
)
def test_training_on_sparse_gradients(make, optimizer, options):
    original = make()

    def train(steps):
        table = copy.deepcopy(original).to(steps.device)
        stepper = optimizer(table.parameters(), lr=0.1, **options)
        for batches in steps:
            stepper.zero_grad()
            for batch in batches:
                table(batch).square().sum().backward()
            assert table.weight.grad.is_sparse
            stepper.step()
        return table.weight.detach()

    check(train, torch.randint(10, (3, 2, 2, 3)))


def test_accumulating_gradients_stay_bounded():
    gradient = with_duplicates((50,), (4,)).vulkan()
    total = gradient.clone()
    for _ in range(9):
        total += gradient
        assert total._nnz() <= 50
    assert_same(total.to_dense(), gradient.to_dense() * 10)


def test_the_rest_falls_back_and_is_counted(monkeypatch):
    a = holey(4, 4).to_sparse()
    with pytest.raises(NotImplementedError, match=r"_sparse_softmax would run on the CPU"):
        torch.sparse.softmax(a.vulkan(), 1)
    monkeypatch.setenv("PUMICE_FALLBACK", "quiet")
    before = pumice.fallbacks().get("aten::_to_sparse_bsr", 0)
    check(lambda a: a.to_sparse_bsr((2, 2)), a)
    assert pumice.fallbacks()["aten::_to_sparse_bsr"] == before + 1
    check(lambda a: torch.sparse.softmax(a, 1), a)
    check(lambda a: torch.sparse.mm(a, a), a)
    check(lambda a, i: a.index_select(0, i), a, torch.tensor([3, 0]))
    check(lambda a, b: (torch.smm(a, b), torch.hspmm(a, b)), a, numbers(4, 3))
    batch = a.unsqueeze(0).vulkan()
    with pytest.raises(NotImplementedError, match="aten::baddbmm has no kernel"):
        torch.baddbmm(batch, batch, batch)


@each_plain_layout
def test_what_no_device_takes_is_refused_by_name(layout):
    a = in_layout(holey(4, 6), layout).vulkan()
    with pytest.raises(NotImplementedError, match=r"aten::flip has no kernel .* layout Sparse"):
        a.flip(0)
    with pytest.raises(RuntimeError, match="same device"):
        a @ torch.ones(6, 2)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        a @ torch.ones(5, 2, device="vulkan")


def ones(*sizes):
    return torch.ones(sizes, device="vulkan")


def csr(offsets, columns, entries=None, **options):
    values = [1.0] * (entries or len(columns))
    return torch.sparse_csr_tensor(offsets, columns, values, (2, 3), device="vulkan", **options)


def coo(rows, columns, **options):
    values = [1.0] * len(rows)
    return torch.sparse_coo_tensor([rows, columns], values, (2, 3), device="vulkan", **options)


BAD_TENSORS = {
    "large row": (lambda: coo([0, 2**40], [0, 1]), f"{2**40}"),
    "negative column": (lambda: coo([0, 1], [-1, 1], is_coalesced=True), "index -1"),
    "large column": (lambda: csr([0, 1, 2], [0, 3]), "index 3"),
    "decreasing offsets": (lambda: csr([0, 3, 2], [0, 1]), "must rise from 0 to its 2 entries"),
    "negative offset": (lambda: csr([-9, 1, 2], [0, 1]), "-9 is out of order"),
    "few offsets": (lambda: csr([0, 2], [0, 1]), "cannot have compressed indices of size"),
    "few values": (lambda: csr([0, 1, 2], [0, 1], entries=1), "and values of size"),
}
USES = [
    torch.Tensor.to_dense,
    torch.Tensor.to_sparse_csc,
    lambda a: a.half().to_dense(),
    lambda a: a @ ones(3, 4),
    lambda a: ones(4, 2) @ a,
    lambda a: a * ones(2, 3),
    lambda a: ones(2, 3).sparse_mask(a),
    lambda a: torch.sparse.sampled_addmm(a.to_sparse_csr(), ones(2, 3), ones(3, 3)),
    lambda a: torch.sparse.mm(a.to_sparse_csr(), ones(3, 3), "amax"),
    lambda a: torch.sparse.softmax(a, 1) if a.is_sparse else a.to_sparse_bsr((1, 1)),
]


@pytest.mark.parametrize("name", BAD_TENSORS)
def test_bad_indices_are_reported(name, monkeypatch):
    monkeypatch.setenv("PUMICE_FALLBACK", "quiet")
    make, cause = BAD_TENSORS[name]
    for use in USES:
        with pytest.raises((RuntimeError, IndexError), match=cause):
            use(make())
            torch.vulkan.synchronize()
        torch.vulkan.synchronize()


def test_entries_in_an_empty_dimension_are_reported():
    a = torch.sparse_coo_tensor([[0], [0]], [1.0], (2, 0), device="vulkan")
    for use in (torch.Tensor.to_dense, ones(2, 0).sparse_mask):
        with pytest.raises((RuntimeError, IndexError), match="out of bounds for size 0"):
            use(a)
            torch.vulkan.synchronize()


@pytest.mark.parametrize(
    ("make", "arguments", "cause"),
    [
        (coo, ([0, 2], [0, 1]), "size is 2 but found index 2"),
        (coo, ([0, 1], [-1, 1]), "negative index"),
        (csr, ([1, 1, 2], [0, 1]), r"crow_indices\[..., 0\] == 0"),
        (csr, ([0, 1, 1], [0, 1]), "== nnz"),
        (csr, ([0, 3, 2], [0, 1]), "<= ncols"),
        (csr, ([0, 1, 2], [0, 3]), "col_indices < ncols"),
        (csr, ([0, 2, 2], [1, 0]), "sorted and distinct"),
    ],
)
def test_check_invariants(make, arguments, cause):
    with pytest.raises(RuntimeError, match=cause):
        make(*arguments, check_invariants=True)


def test_results_keep_the_invariants():
    with torch.sparse.check_sparse_tensor_invariants():
        a = holey(4, 6).vulkan().to_sparse_csr()
        check_as_dense(torch.add, a.cpu(), holey(4, 6).to_sparse_csr())
        assert_same(a.to_sparse_csc().to_dense(), a.to_dense())
