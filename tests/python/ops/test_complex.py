"""Complex tensors in the shared loops. test_complex_math.py has the functions' errors."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F

import pumice
from support.compare import check, check_writes, name_of

PRECISIONS = pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=name_of)


def draw(*sizes, dtype=torch.complex64):
    return torch.randn(sizes, dtype=dtype)


def test_rotary_embedding_and_its_gradients():
    def rotated(x, angles):
        x, angles = x.requires_grad_(), angles.requires_grad_()
        turns = torch.polar(torch.ones_like(angles), angles)
        y = torch.view_as_real(torch.view_as_complex(x) * turns)
        return y.detach(), torch.autograd.grad(y, (x, angles), x.detach() + 1)

    check(rotated, torch.randn(5, 4, 2), torch.randn(5, 4))


def test_products_with_reals_scalars_and_itself():
    z = torch.randn(4, 6, dtype=torch.complex64)
    check(lambda z, x: (z * x, x * 2j, z.conj() * (1 - 3j)), z, torch.randn(6))
    check_writes(lambda view: view.mul_(view), z[1:, ::2])


def test_sign_and_conjugate():
    z = torch.tensor([0, 3 + 4j, -1e30j, 2])
    check(lambda z: (z.sgn(), z.conj_physical(), z.clone().conj_physical_()), z)


def test_parts_must_be_floats_of_one_dtype():
    x = torch.ones(3, device="vulkan")
    with pytest.raises(RuntimeError, match="for second argument"):
        torch.complex(x, x.double())
    with pytest.raises(RuntimeError, match="Half, Float or Double"):
        torch.polar(x.long(), x.long())


@PRECISIONS
def test_complex_scalars(dtype):
    def blended(a, b):
        return a.add(b, alpha=2 - 1j), a.addcmul(b, b, value=3j), a.lerp(b, 0.7j), a == b[0].item()

    a = draw(5, dtype=dtype)
    check(blended, a, a.flip(0))


def test_tests_and_selections():
    def tested(z):
        return z.isnan(), z.isinf(), ~z.bool(), z.logical_xor(z.flip(0)), z.where(z != 0, 2j)

    z = torch.tensor([0, 1j, 2, complex(0, math.nan), complex(1, -math.inf), complex(math.inf, 1)])
    check(tested, z)
    check(lambda z: (z.nan_to_num(), z.nan_to_num(1, 2, 3)), z)


def test_real_results_take_any_float_output():
    z = draw(3, 2)
    check_writes(lambda out, z: torch.abs(z, out=out), torch.zeros(2, 3).t(), z)
    check_writes(lambda out, z: torch.angle(z, out=out), draw(3, 2), z)
    with pytest.raises(RuntimeError, match="In-place abs is not supported"):
        z.to("vulkan").abs_()
    with pytest.raises(RuntimeError, match="can't be cast to the desired output type"):
        torch.abs(z.to("vulkan"), out=torch.empty(3, 2, dtype=torch.int32, device="vulkan"))


def test_lazy_bits():
    def resolved(z):
        target = torch.empty_like(z).conj().copy_(z)
        both = torch._neg_view(z.conj()).clone()
        return target.clone(), both, z.conj().conj_physical(), z.conj().imag.clone()

    check(resolved, draw(7))


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_complex32_computes_in_float32():
    z = draw(4, 4).chalf()
    for function in (lambda z: z * z, lambda z: z.sum(0), lambda z: z @ z):
        actual = function(z.to("vulkan"))
        assert actual.dtype == torch.complex32
        torch.testing.assert_close(actual.cpu().cfloat(), function(z.cfloat()), rtol=2e-3, atol=0)


@PRECISIONS
@pytest.mark.parametrize("dim", [0, 1])
def test_reductions_and_scans(dim, dtype):
    def reduced(z):
        return z.mean(dim), z.prod(dim), torch.std_mean(z, dim), z.norm(dim=dim), z.cumprod(dim)

    check(reduced, draw(6, 10, dtype=dtype))


def test_reductions_to_real_numbers():
    z = torch.tensor([[0, 1j, 3 - 4j], [0, 0, -2j]])
    check(lambda z: [torch.linalg.vector_norm(z, p, 1) for p in (0, 1, 3, math.inf)], z)
    check(lambda z: (z.any(0), z.all(0), z.count_nonzero(1), z.renorm(2, 0, 3)), z)


def test_long_rows():
    z = torch.view_as_complex(torch.randint(-3, 4, (100_000, 2)).float())
    check(lambda z: (z.sum(), z.cumsum(0), z.var()), z)


def test_logcumsumexp_is_a_logarithm_of_the_sums():
    z = draw(3, 40)
    actual = z.to("vulkan").logcumsumexp(1).cpu()
    torch.testing.assert_close(actual.exp(), z.exp().cumsum(1), rtol=1e-5, atol=1e-4)


def laid_out(z, is_transposed, is_conjugate):
    z = z.mT.clone(memory_format=torch.contiguous_format).mT if is_transposed else z.clone()
    return z.conj_physical().conj() if is_conjugate else z


@pytest.mark.parametrize("sizes", [(5, 3, 4), (2, 6, 7), (1, 4, 1), (3, 0, 2)], ids=str)
def test_matmul_in_every_layout_and_conjugation(sizes):
    def products(a, b, c):
        for layouts in itertools.product([False, True], repeat=3):
            for conjugates in itertools.product([False, True], repeat=3):
                left, right, out = map(laid_out, (a, b, c), layouts, conjugates)
                yield out.addmm_(left, right, beta=2, alpha=-1).resolve_conj()

    m, k, n = sizes
    a, b, c = draw(m, k), draw(k, n), draw(m, n)
    for actual in products(a.to("vulkan"), b.to("vulkan"), c.to("vulkan")):
        torch.testing.assert_close(actual.cpu(), 2 * c - a @ b)


@PRECISIONS
def test_matmul_with_complex_factors_and_shared_batches(dtype):
    def products(a, b, bias):
        batches = b.expand(3, -1, -1)
        unread = torch.full_like(bias, math.nan)
        return (
            torch.baddbmm(bias.conj(), a, batches, beta=1j, alpha=2 - 1j),
            torch.baddbmm(unread, a, batches, beta=0, alpha=1j),
            torch.vdot(b[0], b[1].conj()),
            torch.addr(b, a[0, 0], bias, beta=1j, alpha=-2j),
        )

    check(products, draw(3, 2, 4, dtype=dtype), draw(4, 5, dtype=dtype), draw(5, dtype=dtype))


def test_a_complex_product_is_one_real_gemm():
    a = draw(32, 32).to("vulkan")
    with pumice.profile() as log:
        a @ a.mH
    names = [run.name for run in log.runs if run.name != "poison"]
    assert len(names) == 2, names
    assert names[0].startswith("expand_complex")


@PRECISIONS
@pytest.mark.filterwarnings("ignore:The reduce argument")
def test_indexing(dtype):
    def indexed(z, source, index):
        each = index[:, None].expand(-1, 3)
        return (
            z[index],
            z.index_add(0, index, source, alpha=2j),
            z.scatter_add(0, each, source),
            z.scatter(0, each, source, reduce="multiply"),
            z.index_copy(0, index[:2], source[:2]),
            z.index_fill(0, index, 1j),
            z.masked_scatter(z.real > 0, source),
        )

    check(indexed, draw(4, 3, dtype=dtype), draw(4, 3, dtype=dtype), torch.tensor([2, 0, 2, 2]))


@PRECISIONS
def test_data_movement_and_its_gradients(dtype):
    def moved(z):
        z.requires_grad_()
        outputs = [F.pad(z, (1, 2, 0, 1), "reflect"), F.unfold(z, 2), z.unfold(2, 2, 1)]
        outputs.append(torch.cat([z.flip(2), z.triu()], 3))
        values = [output.detach() for output in outputs]
        return values, torch.autograd.grad(outputs, z, values)

    check(moved, draw(1, 2, 3, 4, dtype=dtype))


def test_gradients_are_conjugated():
    def gradients(z, w):
        z.requires_grad_(), w.requires_grad_()
        loss = ((z @ w.mH).tanh() / w[:, 0]).sigmoid().abs().sum()
        return torch.autograd.grad(loss, (z, w))

    check(gradients, draw(3, 4) / 4, draw(2, 4) / 4 + 1)


def test_logspace():
    actual = torch.logspace(-1j, 2 + 1j, 7, device="vulkan")
    torch.testing.assert_close(actual.cpu(), torch.logspace(-1j, 2 + 1j, 7))


@pytest.mark.parametrize(
    "function",
    [
        lambda z: z.sort(),
        lambda z: z.amax(),
        lambda z: z.cummax(0),
        lambda z: z < z,
        lambda z: z.real.addcmul(z.real, z.real, value=1j),
        lambda z: z.real.addmm(z.real, z.real, alpha=1j),
    ],
)
def test_what_the_cpu_refuses_is_refused(function, monkeypatch):
    monkeypatch.setenv("PUMICE_FALLBACK", "quiet")
    with pytest.raises((RuntimeError, TypeError, ValueError), match=r"(?i)complex|overflow"):
        function(draw(2, 2).to("vulkan"))
