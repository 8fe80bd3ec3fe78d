"""eigh, the SVD and what is built on them. Vectors are judged by residuals and orthogonality."""

import math

import pytest
import torch
from torch import linalg

import pumice
from support.compare import check, name_of
from support.device import is_software

FIELDS = [torch.float32, torch.complex64, torch.float64, torch.complex128]

# Errors are held to this many epsilons, in the 2-norm, times the square root of the size.
# LAPACK's reach about 4 on these matrices.
EPSILONS = 6


def wide(x):
    return x.cpu().to(torch.promote_types(x.dtype, torch.float64))


def drawn(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def spectra(k):
    steps = torch.arange(k, dtype=torch.float64)
    return torch.stack(
        [
            torch.logspace(0, -6, k, dtype=torch.float64),  # ill-conditioned
            torch.logspace(0, -20, k, dtype=torch.float64),  # singular to working precision
            (steps < k / 2) * (1 + steps),  # half the rank
            (steps == 0).double(),
            torch.ones_like(steps),
            1 + steps % 3,  # repeated
            1 + steps * 1e-7,  # clustered
        ]
    )


def hard_matrices(m, n, dtype, hermitian=False):
    """A batch with one matrix of each kind."""
    exact, k = torch.promote_types(dtype, torch.float64), min(m, n)
    plain = drawn(m, n, dtype=exact)
    left = linalg.qr(drawn(m, k, dtype=exact, seed=1)).Q
    right = left if hermitian else linalg.qr(drawn(n, k, dtype=exact, seed=2)).Q
    rows, columns = torch.arange(m)[:, None], torch.arange(n)
    wilkinson = (rows == columns) * (rows - k // 2).abs() + ((rows - columns).abs() == 1)
    limits = torch.finfo(dtype)
    others = [
        plain,
        plain * 0.5 ** (rows + columns),  # graded
        plain * 0.5 ** (m - rows + n - columns),
        plain * (rows % 2) * (columns % 2),  # with rows and columns of zeros
        plain * (limits.max / 1024),
        plain * (limits.tiny * 2**30),
        torch.zeros(m, n),
        torch.ones(m, n),
        torch.eye(m, n),
        wilkinson,
    ]
    shaped = left * spectra(k)[:, None] @ right.mH
    batch = torch.cat([shaped, torch.stack([x.to(exact) for x in others])])
    return ((batch + batch.mH) / 2 if hermitian else batch).to(dtype)


def errors(a, left, values, right, true_values):
    """For each matrix, in epsilons: its residual, its values' error, and its vectors' defects."""
    scale = true_values.abs().amax(-1, keepdim=True)
    scale = scale.masked_fill(scale == 0, 1)
    found = [((wide(values) - true_values) / scale).abs().amax(-1)]
    if left is not None:
        u, v, k = wide(left), wide(right), values.shape[-1]
        product = u[..., :k] * (wide(values) / scale)[..., None, :] @ v[..., :k].mH
        defects = [x.mH @ x - torch.eye(x.shape[-1]) for x in (u, v)]
        residual = product - wide(a) * (1 / scale[..., None])
        found += [linalg.matrix_norm(x, 2) for x in (residual, *defects)]
    return torch.stack(found, -1) / torch.finfo(a.dtype).eps


def assert_small(found, size):
    assert (found <= EPSILONS * math.sqrt(size)).all(), found


def check_eigh(a, vectors=True):
    if vectors:
        values, v = linalg.eigh(a.vulkan())
    else:
        values, v = linalg.eigvalsh(a.vulkan()), None
    assert (values.cpu().diff() >= 0).all()
    assert_small(errors(a, v, values, v, linalg.eigvalsh(wide(a))), a.shape[-1])


def check_svd(a, full=False, vectors=True):
    u = v = None
    if vectors:
        u, values, vh = linalg.svd(a.vulkan(), full)
        v = vh.cpu().mH
        wanted = linalg.svd(a, full)
        assert (u.shape, vh.shape) == (wanted.U.shape, wanted.Vh.shape)
    else:
        values = linalg.svdvals(a.vulkan())
    assert (values.cpu().diff() <= 0).all() and (values.cpu() >= 0).all()
    assert_small(errors(a, u, values, v, linalg.svdvals(wide(a))), max(a.shape[-2:]))


def kernels_run(function, a):
    a = a.vulkan()
    with pumice.profile() as log:
        function(a)
    return [run.name.partition("<")[0] for run in log.runs]


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 9, 16, 17, 32, 33, 70])
def test_eigh_of_each_size(n):
    check_eigh(hard_matrices(n, n, torch.float32, hermitian=True))


@pytest.mark.parametrize(
    ("m", "n"), [(1, 1), (1, 4), (4, 3), (5, 8), (16, 16), (17, 2), (32, 32), (33, 33), (3, 40)]
)
def test_svd_of_each_size(m, n):
    a = hard_matrices(m, n, torch.float32)
    check_svd(a)
    if m != n:
        check_svd(a, full=True)


def test_svd_of_a_tall_matrix_whose_triangle_is_large():
    check_svd(hard_matrices(45, 34, torch.float32)[:8], full=True)


@pytest.mark.skipif(is_software(), reason="too slow without a GPU")
def test_large_matrices():
    check_eigh(hard_matrices(301, 301, torch.float32, hermitian=True))
    check_svd(hard_matrices(270, 270, torch.float32))


@pytest.mark.skipif(is_software(), reason="too slow without a GPU")
def test_a_batch_that_goes_in_parts():
    copies = 480
    a = hard_matrices(33, 33, torch.float32, hermitian=True)
    many = a.vulkan().repeat(copies, 1, 1)
    values, v = (x[-len(a) :] for x in linalg.eigh(many))
    assert_small(errors(a, v, values, v, linalg.eigvalsh(wide(a))), 33)
    u, values, vh = (x[-len(a) :] for x in linalg.svd(many))
    assert_small(errors(a, u, values, vh.mT, linalg.svdvals(wide(a))), 33)


@pytest.mark.parametrize("dtype", FIELDS[1:], ids=name_of)
@pytest.mark.parametrize("n", [4, 33])
@pytest.mark.no_fallback  # which would judge LAPACK
def test_the_other_dtypes(n, dtype):
    check_eigh(hard_matrices(n, n, dtype, hermitian=True))
    check_svd(hard_matrices(n, n, dtype))


@pytest.mark.parametrize("n", [4, 33])
def test_values_alone(n):
    check_eigh(hard_matrices(n, n, torch.float32, hermitian=True), vectors=False)
    check_svd(hard_matrices(n, n, torch.float32), vectors=False)


@pytest.mark.parametrize("n", [4, 33])
def test_a_diagonal_matrix_has_exact_values(n):
    diagonal = drawn(n).index_fill(0, torch.tensor([1]), 0)
    a = diagonal.diag().vulkan()
    for values in (linalg.eigvalsh(a), linalg.eigh(a).eigenvalues):
        assert torch.equal(values.cpu(), diagonal.sort().values)


@pytest.mark.parametrize("triangle", ["L", "U"])
@pytest.mark.parametrize("n", [4, 33])
def test_eigh_reads_one_triangle(n, triangle):
    a = drawn(2, n, n, dtype=torch.complex64)
    keep = torch.tril if triangle == "L" else torch.triu
    values, v = linalg.eigh(a.where(keep(torch.ones(n, n).bool()), math.nan).vulkan(), triangle)
    beside = keep(a, -1 if triangle == "L" else 1)
    whole = beside + beside.mH + a.diagonal(0, -2, -1).real.diag_embed()
    assert_small(errors(whole, v, values, v, linalg.eigvalsh(wide(whole))), n)


def test_views_and_out_arguments():
    stored = drawn(3, 2, 8, 4, dtype=torch.complex64)
    a = stored.transpose(0, 1)[..., ::2, :].conj()
    u, vh = (torch.empty(3, 2, 4, 4, dtype=a.dtype).vulkan().transpose(0, 1) for _ in range(2))
    values = torch.empty(2, 3, 8).vulkan()[..., ::2]
    linalg.svd(stored.vulkan().transpose(0, 1)[..., ::2, :].conj(), out=(u, values, vh))
    assert_small(errors(a, u, values, vh.cpu().mH, linalg.svdvals(wide(a))), 4)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (0, 3, 3), (2, 0, 0), (2, 40, 0)])
def test_empty_matrices(shape):
    a = torch.empty(shape)
    for full in (False, True):
        check(linalg.svd, a, full)
    if shape[-1] == shape[-2]:
        check(linalg.eigh, a)


def test_many_small_matrices_take_one_dispatch():
    a = drawn(70001, 2, 2)
    check_svd(a)
    check_eigh(a + a.mT)
    for function, name in ((linalg.eigh, "jacobi_eigh"), (linalg.svd, "jacobi_svd")):
        kernels = kernels_run(function, drawn(100, 16, 16))
        assert [each for each in kernels if each.startswith(("jacobi", "gemm"))] == [name]


def test_a_result_does_not_depend_on_the_rest_of_the_batch():
    a = hard_matrices(4, 4, torch.float32, hermitian=True).vulkan()
    for function in (linalg.eigh, linalg.svd):
        for together, alone in zip(function(a), function(a[7]), strict=True):
            assert torch.equal(together[7].cpu(), alone.cpu())


@pytest.mark.parametrize("shape", [(4, 4), (33, 33), (40, 3)])
def test_svd_of_what_is_not_finite(shape):
    a = drawn(2, *shape)
    a[1, 2, 1] = math.inf
    for result in linalg.svd(a.vulkan(), full_matrices=False):
        assert result.cpu()[0].isfinite().all() and result.cpu()[1].isnan().all()
    a[1, 0, 0] = math.nan
    with pytest.raises(linalg.LinAlgError, match=r"Batch element 1.*non-finite values"):
        linalg.svd(a.vulkan())


@pytest.mark.parametrize("n", [4, 33])
def test_eigh_of_what_is_not_finite(n):
    assert linalg.eigvalsh(torch.full((2, 2), math.nan).vulkan()).cpu().isnan().all()
    a = drawn(2, n, n)
    a[1, 2, 1] = -math.inf
    for result in linalg.eigh(a.vulkan()):
        assert result.cpu()[0].isfinite().all() and result.cpu()[1].isnan().all()
    a[1, 1, 0] = math.nan
    with pytest.raises(linalg.LinAlgError, match="failed to converge"):
        linalg.eigh(a.vulkan())


def test_bad_arguments():
    a = drawn(3, 3).vulkan()
    with pytest.raises(NotImplementedError, match="not implemented for 'Half'"):
        linalg.eigh(a.half())
    with pytest.raises(RuntimeError, match="unknown svd driver"):
        linalg.svd(a, driver="gesdd")
    with pytest.raises(RuntimeError, match="should be one of"):
        linalg.lstsq(a, a, driver="gesvd")
    with pytest.raises(RuntimeError, match=r"should match other\.size\(-2\)"):
        linalg.lstsq(a, a[:2])
    with pytest.raises(linalg.LinAlgError, match=r"full rank \(error code: 2\)"):
        linalg.lstsq(torch.tensor([[1.0, 0], [0, 0], [0, 0]]).vulkan(), a, driver="gels")


CLOSE = {"rtol": 1e-4, "atol": 1e-5}


@pytest.mark.parametrize("driver", [None, "gels", "gelsd", "gelss"])
@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((4, 2), (4, 3)),
        ((2, 4), (2,)),
        ((2, 4, 3), (2, 4)),
        ((1, 4, 2), (3, 4, 2)),
        ((0, 3), (0, 2)),
        ((0, 4, 3), (0, 4, 2)),
    ],
)
def test_least_squares(a_shape, b_shape, driver):
    a, b = drawn(*a_shape), drawn(*b_shape, seed=1)
    check(linalg.lstsq, a, b, driver=driver, tolerance=CLOSE)


@pytest.mark.parametrize("driver", ["gels", "gelsd"])
def test_least_squares_keep_their_precision_under_autocast(driver):
    a, b = drawn(2, 4, 3), drawn(2, 4, 2, seed=1)
    with torch.autocast("vulkan", torch.bfloat16):
        check(linalg.lstsq, a, b, driver=driver, tolerance=CLOSE)


@pytest.mark.parametrize("shape", [(4, 3), (3, 4)])
def test_least_squares_of_deficient_rank(shape):
    a = drawn(2, shape[0], 2, dtype=torch.complex64) @ drawn(2, shape[1], dtype=torch.complex64)
    a[1] = 0
    b = drawn(2, shape[0], 2, dtype=torch.complex64, seed=1)
    check(linalg.lstsq, a, b, 1e-4, driver="gelsd", tolerance=CLOSE)
    assert linalg.lstsq(a.vulkan(), b.vulkan(), 1e-4).rank.tolist() == [2, 0]


@pytest.mark.parametrize(
    "function",
    [
        linalg.pinv,
        torch.pinverse,
        linalg.matrix_rank,
        linalg.cond,
        lambda a: linalg.pinv(a, atol=1.0),
        lambda a: linalg.pinv(a + a.mT, rtol=0.5, hermitian=True),
        lambda a: linalg.matrix_rank(a, 1.0),
        lambda a: linalg.matrix_rank(a, atol=a[:, 0, 0].abs()),
        lambda a: linalg.matrix_rank(a[..., :2] @ a[:, :2]),
        lambda a: linalg.matrix_norm(a, 2),
        lambda a: linalg.matrix_norm(a, "nuc"),
    ],
)
def test_what_is_built_on_them(function):
    check(function, drawn(3, 4, 4) + 2 * torch.eye(4), tolerance=CLOSE)


def test_gradients():
    def gradient(a):
        a = a.detach().requires_grad_()
        values, v = linalg.eigh(a + a.mT)
        u, singular_values, vh = linalg.svd(a)
        results = (values.square(), v.abs(), u @ vh, singular_values, linalg.pinv(a, rtol=1e-3))
        return torch.autograd.grad(sum(each.sum() for each in results), a)

    check(gradient, drawn(4, 4) + torch.arange(4.0).diag(), tolerance=CLOSE)
