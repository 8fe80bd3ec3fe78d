"""Cholesky, LU and QR, and what is built on them, judged by residuals and orthogonality."""

import math

import pytest
import torch
from torch import linalg

import pumice
from support.compare import assert_same, check, check_writes, name_of, to_device
from support.device import has_feature, is_software

# Lavapipe's tiles hold 16 columns and 256 rows, and a GPU's up to 64 and 8,192. Each variant of a
# kernel is slow to compile there, so its cases are few.
if is_software():
    SIDES, TALL = (3, 37), ((260, 3),)
    SHAPES = ((3, 3), (37, 37), (3, 21), *TALL)
else:
    SIDES, TALL = (1, 3, 16, 31, 64, 65, 300, 1100), ((2100, 40), (5000, 9), (9000, 5), (70000, 3))
    SHAPES = (*((n, n) for n in SIDES), (7, 3), (3, 21), (70, 200), (200, 70), *TALL)
SMALL, LARGE = 3, 37 if is_software() else 150

WIDE = (torch.float64, torch.complex128) if has_feature("float64") else ()
DTYPES = (torch.float32, torch.complex64, *(WIDE[-1:] if is_software() else WIDE))
each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
small_and_large = pytest.mark.parametrize("n", [SMALL, LARGE])


def sized(sizes):
    """Every size in float32, and the small and a blocked one in the other dtypes."""
    few = [size for size in sizes if size in (3, 37, 65, (3, 3), (37, 37), (65, 65), (9000, 5))]
    cases = [(size, dtype) for dtype in DTYPES for size in (sizes if dtype is DTYPES[0] else few)]
    return pytest.mark.parametrize(("size", "dtype"), cases, ids=name_of)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def exact(x):
    return x.cpu().to(torch.complex128 if x.is_complex() else torch.float64)


def with_singular_values(values, rows, columns, dtype):
    wide = torch.promote_types(dtype, torch.float64)
    u, v = (linalg.qr(torch.randn(n, len(values), dtype=wide)).Q for n in (rows, columns))
    return (u * values @ v.mH).to(dtype)


def hard_matrices(rows, columns, dtype):
    """A random one, an ill-conditioned one, and two of rank 1."""
    graded = torch.logspace(0, -6, min(rows, columns), dtype=torch.float64)
    return torch.stack(
        [
            torch.randn(rows, columns, dtype=dtype),
            with_singular_values(graded, rows, columns, dtype),
            with_singular_values(graded[:1], rows, columns, dtype),
            torch.ones(rows, columns, dtype=dtype),
        ]
    )


def positive_definite(n, dtype):
    vectors = linalg.qr(torch.randn(2, n, n, dtype=torch.promote_types(dtype, torch.float64))).Q
    values = torch.stack([torch.linspace(1, 2, n), torch.logspace(0, -4, n)])
    return (vectors * values[:, None] @ vectors.mH).to(dtype)


def assert_product(left, right, expected):
    """The backward error of a stable algorithm: a few ulps of the factors' norms."""
    ulp = torch.finfo(left.dtype).eps
    left, right = exact(left), exact(right)
    error = linalg.matrix_norm(left @ right - exact(expected))
    bound = 8 * ulp * linalg.matrix_norm(left) * linalg.matrix_norm(right)
    assert (error <= bound).all(), error / bound


def gram(q):
    """Q^H Q, summed pairwise. The CPU's matmul of 9,000 equal terms is off by hundreds of ulps."""
    if q.shape[-2] <= max(16, q.shape[-1]):
        return q.mH @ q
    return sum(map(gram, q.chunk(2, -2)))


def assert_orthonormal(q):
    error = linalg.matrix_norm(gram(exact(q)) - torch.eye(q.shape[-1]))
    assert (error <= 8 * torch.finfo(q.dtype).eps * q.shape[-1]).all(), error


def dispatches(function, *args):
    torch.vulkan.synchronize()
    with pumice.profile() as log:
        function(*args)
    return sum(run.name != "poison" for run in log.runs)


@sized(SIDES)
def test_cholesky(size, dtype):
    a, b = positive_definite(size, dtype), torch.randn(2, size, 3, dtype=dtype)
    is_unread = torch.ones(size, size, dtype=torch.bool).triu(1)
    lower = linalg.cholesky(a.masked_fill(is_unread, math.nan).vulkan())
    upper = linalg.cholesky(a.masked_fill(is_unread.mT, math.nan).vulkan(), upper=True)
    for factor in (lower.cpu(), upper.cpu().mH):
        assert torch.equal(factor, factor.tril())
        assert_product(factor, factor.mH, a)
    assert_product(a, torch.cholesky_solve(b.vulkan(), lower), b)
    assert_product(a, torch.cholesky_solve(b.vulkan(), upper, upper=True), b)


@sized(SHAPES)
def test_lu(size, dtype):
    a = hard_matrices(*size, dtype)
    packed, pivots, _ = linalg.lu_factor_ex(a.vulkan())
    permutation, lower, upper = torch.lu_unpack(packed.cpu(), pivots.cpu(), True, size[0] < 2000)
    assert lower.abs().max() <= (math.sqrt(2) if dtype.is_complex else 1) + 1e-6
    order = list(range(size[0]))
    for matrix, exchanges in zip(a, pivots.tolist(), strict=True):
        rows = order.copy()
        for k, pivot in enumerate(exchanges):
            rows[k], rows[pivot - 1] = rows[pivot - 1], rows[k]
        matrix.copy_(matrix[rows])
    assert_product(lower, upper, a)
    if size[0] < 2000:
        assert_same(torch.lu_unpack(packed, pivots), (permutation, lower, upper), rtol=0, atol=0)


@pytest.mark.parametrize("size", [(SMALL, SMALL), (LARGE, LARGE), TALL[-1]], ids=str)
def test_lu_without_pivoting(size):
    a = torch.randn(size) + 2 * math.sqrt(min(size)) * torch.eye(*size)
    a[-1, 0] = 100
    packed, pivots = linalg.lu_factor(a.vulkan(), pivot=False)
    assert pivots.tolist() == list(range(1, min(size) + 1))
    assert_product(*torch.lu_unpack(packed.cpu(), pivots.cpu(), unpack_pivots=False)[1:], a)


@pytest.mark.parametrize("dtype", [torch.int64, torch.bool], ids=name_of)
def test_lu_unpack_takes_any_dtype(dtype):
    packed, pivots = linalg.lu_factor(torch.randn(2, 3, 3) * 9)
    check(torch.lu_unpack, packed.to(dtype), pivots)


@sized(SIDES)
def test_solve_and_inverse(size, dtype):
    a, b = hard_matrices(size, size, dtype)[:2], torch.randn(2, size, 3, dtype=dtype)
    assert_product(a, linalg.solve(a.vulkan(), b.vulkan()), b)
    assert_product(a, linalg.inv(a.vulkan()), torch.eye(size))
    factors = linalg.lu_factor(a.vulkan())
    for adjoint, form in ((False, a), (True, a.mH)):
        assert_product(form, linalg.lu_solve(*factors, b.vulkan(), adjoint=adjoint), b)
        x = linalg.lu_solve(*factors, b.vulkan().mT, left=False, adjoint=adjoint)
        assert_product(x, form, b.mT)


@small_and_large
@pytest.mark.parametrize("dtype", DTYPES[:2], ids=name_of)
def test_triangular_solves_read_one_triangle(n, dtype):
    a = torch.randn(n, n, dtype=dtype) / n + torch.eye(n)
    b = torch.randn(2, n, 3, dtype=dtype)
    for upper, unit in ((False, False), (True, False), (True, True)):
        is_read = torch.ones(n, n, dtype=torch.bool).triu(int(unit))
        hidden = a.where(is_read if upper else is_read.mT, math.nan)
        triangle = hidden.nan_to_num(0) + unit * torch.eye(n)
        form = {"upper": upper, "unitriangular": unit}
        assert_product(triangle, linalg.solve_triangular(hidden.vulkan(), b.vulkan(), **form), b)
        x = linalg.solve_triangular(hidden.vulkan().conj(), b.vulkan().mH, left=False, **form)
        assert_product(x, triangle.conj(), b.mH)


@sized(SHAPES)
def test_qr(size, dtype):
    a = hard_matrices(*size, dtype)
    q, r = linalg.qr(a.vulkan())
    assert_orthonormal(q)
    assert_product(q, r, a)
    assert torch.equal(r.cpu(), r.cpu().triu())

    # LAPACK must find the same Q in the packed form.
    packed, tau = (x.cpu() for x in torch.geqrf(a.vulkan()))
    steps = min(size)
    q = linalg.householder_product(exact(packed[..., :steps]), exact(tau)).to(dtype)
    assert_product(q, packed[:, :steps].triu(), a)
    assert_same(tau[0, :3], torch.geqrf(a[0]).tau[:3], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES[:2], ids=name_of)
def test_qr_of_long_constant_columns(dtype):
    """Equal terms all round the same way, so a sum in turn would lose digits."""
    a = torch.ones(70000, 3, dtype=dtype)
    q, r = linalg.qr(a.vulkan())
    assert_orthonormal(q)
    assert_product(q, r, a)


@small_and_large
@pytest.mark.parametrize("dtype", DTYPES[:2], ids=name_of)
def test_products_with_reflectors(n, dtype):
    packed, tau = torch.geqrf(torch.randn(2, n, n, dtype=dtype))
    c, tolerance = torch.randn(2, n, 3, dtype=dtype), {"rtol": 1e-4, "atol": 1e-5}
    check(linalg.householder_product, packed, tau[:, :-1], tolerance=tolerance)
    for transpose in (False, True):
        check(torch.ormqr, packed, tau, c, True, transpose, tolerance=tolerance)
        check(torch.ormqr, packed, tau, c.mT, False, transpose, tolerance=tolerance)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_qr_neither_overflows_nor_underflows(scale):
    a = torch.randn(4, 3) * scale
    q, r = linalg.qr(a.vulkan(), mode="complete")
    assert_orthonormal(q)
    assert_product(q, r, a)


@small_and_large
@pytest.mark.parametrize("dtype", DTYPES[:2], ids=name_of)
def test_determinants(n, dtype):
    a = torch.randn(3, n, n, dtype=dtype) / n + torch.eye(n)[torch.randperm(n)]
    a[1, :, 1] = 0
    a[2] *= 1e20
    check(linalg.det, a[:2], tolerance={"rtol": 1e-4, "atol": 0})
    check(linalg.slogdet, a, tolerance={"rtol": 1e-5, "atol": 1e-4})


@pytest.mark.parametrize("n", [SMALL, 20])
@each_dtype
def test_matrix_exp(n, dtype):
    scales = torch.tensor([0, 0.01, 1, 8])[:, None, None]
    a = torch.randn(4, n, n, dtype=dtype) * scales / math.sqrt(n)
    expected = linalg.matrix_exp(exact(a))
    error = linalg.matrix_norm(exact(linalg.matrix_exp(a.vulkan())) - expected)
    assert (error <= 200 * torch.finfo(dtype).eps * linalg.matrix_norm(expected)).all(), error


@pytest.mark.parametrize("n", [SMALL, 20])
def test_matrix_exp_of_extremes(n):
    a = torch.eye(n).repeat(4, 1, 1)
    a[0, 0, 1], a[1, 1, 0] = math.nan, math.inf
    a[2] *= -1e30
    result = linalg.matrix_exp(a.vulkan()).cpu()
    assert result[:2].isnan().all()
    assert_same(result[2:], torch.stack([torch.zeros(n, n), math.e * torch.eye(n)]))


def test_matrix_exp_rounds_bfloat16_once():
    check(linalg.matrix_exp, torch.randn(2, 3, 3, dtype=torch.bfloat16))


def test_many_small_matrices_take_one_dispatch():
    a = torch.eye(3) + 0.05 * torch.randn(65539, 3, 3)
    b = torch.randn(65539, 3, 3)
    check(linalg.solve, a, b)
    check(linalg.inv, a)
    a, b = a[:100].vulkan(), b[:100].vulkan()
    for function in (linalg.inv_ex, linalg.lu_factor_ex, linalg.cholesky_ex, linalg.qr, linalg.det):
        assert dispatches(function, a) == 1
    assert dispatches(linalg.matrix_exp, a) == 1
    assert dispatches(linalg.solve_ex, a, b) == 1
    assert dispatches(torch.cholesky_solve, b, a) == 1
    assert dispatches(linalg.lu_solve, *linalg.lu_factor(a), b) == 1


def test_batches_broadcast_and_outputs_may_be_inputs():
    a, b = torch.randn(2, 1, 3, 3) + 4 * torch.eye(3), torch.randn(5, 3, 3)
    check(linalg.solve, a, b)
    check(linalg.solve, a, b, left=False)
    check(linalg.inv, a.expand(2, 5, 3, 3))
    check_writes(lambda x: linalg.inv(x.mT, out=x), a)
    check_writes(
        lambda x, a: linalg.solve(a, x, out=x), torch.randn(5, 4, 3, 3)[:, ::2].transpose(0, 1), a
    )


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0)])
def test_empty_matrices(shape):
    a = torch.empty(shape)
    for function in (linalg.inv_ex, linalg.cholesky_ex, linalg.lu, linalg.qr, linalg.slogdet):
        check(function, a)
    check(linalg.solve, a, a)
    check(linalg.qr, torch.empty(3, 0), mode="complete")


@small_and_large
def test_info_is_lapacks(n):
    a = torch.eye(n).repeat(4, 1, 1)
    a[1, n - 1, n - 1] = 0
    a[2, 1, 1] = a[2, n - 1, n - 1] = 0
    a[3, n - 2, n - 2] = -1
    for function in (linalg.cholesky_ex, linalg.lu_factor_ex, linalg.inv_ex):
        check(lambda a, function=function: function(a).info, a)
    for function in (
        linalg.cholesky,
        linalg.inv,
        torch.cholesky_inverse,
        lambda a: linalg.solve(a, a),
        lambda a: linalg.solve_ex(a[1], a[1], check_errors=True),
        lambda a: linalg.inv_ex(a, check_errors=True),
        lambda a: linalg.cholesky_ex(a, check_errors=True),
        lambda a: linalg.lu_factor_ex(a, check_errors=True),
    ):
        with pytest.raises(RuntimeError) as expected:
            function(a)
        with pytest.raises(expected.type) as raised:
            function(a.vulkan())
        assert str(raised.value) == str(expected.value)


@small_and_large
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_what_is_not_finite_stays_in_its_matrix(n, bad):
    a = positive_definite(n, torch.float32)[:1].repeat(2, 1, 1)
    a[0, 1, 0] = a[0, 0, 1] = a[0, 0, 0] = bad
    a = a.vulkan()
    for result in (linalg.inv_ex(a)[0], linalg.cholesky_ex(a)[0], linalg.qr(a).R):
        assert result.cpu().isfinite().flatten(1).all(1).tolist() == [False, True]


@small_and_large
@pytest.mark.parametrize("bad", [0, -7, 1 << 30])
def test_bad_pivots_are_reported(n, bad):
    packed, pivots = torch.eye(n).vulkan(), torch.full((n,), bad, dtype=torch.int32).vulkan()
    complaint = f"pivots must be between 1 and {n}, but one is {bad}"
    with pytest.raises(RuntimeError, match=complaint):
        linalg.lu_solve(packed, pivots, packed).cpu()
    with pytest.raises(RuntimeError, match=complaint):
        torch.lu_unpack(packed, pivots)[0].cpu()


def test_half_precision_is_refused_as_on_the_cpu():
    with pytest.raises(NotImplementedError, match="not implemented for 'Half'"):
        linalg.cholesky(torch.eye(2).half().vulkan())


@pytest.mark.parametrize("dtype", DTYPES[:2], ids=name_of)
def test_gradients(dtype):
    def gradients(a, b):
        a, b = a.requires_grad_(), b.requires_grad_()
        results = (
            linalg.solve(a, b),
            linalg.cholesky(a @ a.mH),
            linalg.det(a),
            linalg.slogdet(a.mT)[1],
            *linalg.qr(a),
        )
        return torch.autograd.grad(results, (a, b), [x.detach() for x in results])

    a, b = torch.randn(2, 2, 3, 3, dtype=dtype)
    inputs = (a / 4 + torch.eye(3), b)
    assert_same(gradients(*to_device(inputs)), gradients(*inputs), rtol=1e-4, atol=1e-4)


def test_solves_compile():
    def function(a, b):
        x = linalg.solve(a * 2, b + 1) * 3
        return linalg.solve_triangular(linalg.qr(a).R, x, upper=True) + linalg.inv(a)

    a, b = torch.randn(9, 3, 3) + 4 * torch.eye(3), torch.randn(9, 3, 3)
    assert_same(torch.compile(function)(a.vulkan(), b.vulkan()), function(a, b))
