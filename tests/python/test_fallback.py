"""Operators without a kernel run on the CPU, and never silently."""

import itertools

import pytest
import torch

import pumice
from support.compare import assert_same, check, check_writes
from support.process import run_python

LIBRARY = torch.library.Library("pumice_test", "DEF")
NUMBERS = itertools.count()


@pytest.fixture
def cpu_only():
    """A new operator that has only a CPU kernel, and its name."""
    name = f"triple_{next(NUMBERS)}"
    LIBRARY.define(f"{name}(Tensor x) -> Tensor")
    LIBRARY.impl(name, lambda x: x * 3, "CPU")
    return getattr(torch.ops.pumice_test, name), f"pumice_test::{name}"


@pytest.fixture
def quiet(monkeypatch):
    monkeypatch.setenv("PUMICE_FALLBACK", "quiet")


def test_every_call_is_counted_and_the_first_warns():
    """In a process of its own, where no other test has used up the warnings."""
    run_python("""
        import os, warnings

        x, pivots = torch.eye(2, device="vulkan"), torch.tensor([1, 2]).int().vulkan()
        solve = lambda x: torch.linalg.ldl_solve(x, pivots, x)
        for mode, operator, name, count in (
            ("warn", torch.linalg.eig, "aten::linalg_eig", 1),
            ("", torch.linalg.ldl_factor, "aten::linalg_ldl_factor_ex.out", 1),
            ("quiet", solve, "aten::linalg_ldl_solve.out", 0),
        ):
            os.environ["PUMICE_FALLBACK"] = mode
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                for _ in range(3):
                    operator(x)
            assert [f"{name} runs on the CPU" in str(w.message) for w in caught] == [True] * count
            assert pumice.fallbacks()[name] == 3
    """)


def test_the_setting_is_read_at_each_call(monkeypatch, cpu_only):
    operator, name = cpu_only
    x = torch.ones(1, device="vulkan")
    monkeypatch.setenv("PUMICE_FALLBACK", "error")
    with pytest.raises(NotImplementedError, match=f"{name} would run on the CPU"):
        operator(x)
    monkeypatch.setenv("PUMICE_FALLBACK", "loud")
    with pytest.raises(RuntimeError, match="must be warn, error or quiet, not 'loud'"):
        operator(x)
    assert name not in pumice.fallbacks()
    monkeypatch.setenv("PUMICE_FALLBACK", "quiet")
    assert operator(x).item() == 3


@pytest.mark.usefixtures("quiet")
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_results_are_right(dtype):
    x = torch.randn(4, 4, dtype=dtype)
    check(lambda x: torch.linalg.eig(x.mH), x)
    check(torch.linalg.eigvals, x)
    symmetric = x + x.mT
    check(torch.linalg.ldl_factor, symmetric)
    factors, pivots = torch.linalg.ldl_factor(symmetric)
    check(torch.linalg.ldl_solve, factors, pivots, x)

    def solve_into(out, *inputs):
        return torch.linalg.ldl_solve(*inputs, out=out)

    check(solve_into, torch.empty(0, dtype=dtype), factors, pivots, x)
    check_writes(solve_into, torch.randn(5, 8, dtype=dtype)[1:, ::2], factors, pivots, x)


@pytest.mark.usefixtures("quiet")
def test_mixed_devices_are_refused():
    with pytest.raises(RuntimeError, match="same device"):
        torch.linalg.ldl_solve(torch.eye(1, device="vulkan"), torch.ones(1).int(), torch.eye(1))


@pytest.mark.filterwarnings("ignore:.*prototype stage")
def test_the_cpu_still_takes_nested_tensors():
    x = torch.ones(2, requires_grad=True)
    torch.nested.as_nested_tensor([x, x[:1]]).to_padded_tensor(0).sum().backward()
    assert x.grad.tolist() == [2, 1]


@pytest.mark.parametrize(
    "make",
    [
        lambda x: torch.nested.nested_tensor([x, x]).relu(),
        lambda x: torch.nested.as_nested_tensor([x.requires_grad_() * 2, x]),
        lambda x: torch.nested.as_nested_tensor([x.cpu().requires_grad_()], device=x.device),
        lambda x: torch.nested.as_nested_tensor(x.requires_grad_()[None]),
    ],
)
@pytest.mark.usefixtures("quiet")
@pytest.mark.filterwarnings("ignore:.*prototype stage")
def test_strided_nested_tensors_are_refused_by_name(make):
    with pytest.raises(NotImplementedError, match=r"aten::.* needs a nested tensor"):
        make(torch.eye(2, device="vulkan"))


def test_device_without_float64():
    run_python(
        """
        import os
        from pytest import raises

        assert not torch.vulkan.get_device_properties().float64
        host = 1 + torch.arange(2000, dtype=torch.float64) * 2**-40
        x = host.vulkan()
        assert torch.equal(torch.cat([x[::2], x]).cpu(), torch.cat([host[::2], host]))
        assert torch.full_like(x, 0.1)[5].item() == 0.1 and len(x.nonzero()) == 2000
        assert str(x).startswith("tensor([1.0000, 1.0000, 1.0000,  ...,")
        for make in (torch.arange, torch.linspace, torch.logspace):
            torch.testing.assert_close(make(-2, 2.5, 10, device="vulkan").cpu(), make(-2, 2.5, 10))
        with raises(NotImplementedError, match="cannot compute in float64"):
            x * x

        os.environ["PUMICE_FALLBACK"] = "quiet"
        assert torch.equal((x * x).cpu(), host * host)
        assert torch.equal(x.float().cpu(), host.float())
        assert torch.equal(torch.cat([x, x.float()]).cpu(), torch.cat([host, host.float()]))
        assert torch.arange(1, 2, 0.1, dtype=torch.float64, device="vulkan")[1].item() == 1.1
        assert pumice.fallbacks()["aten::mul.Tensor"] == 1

        square = torch.randn(3, 3, dtype=torch.float64) + 3 * torch.eye(3)
        for function in (torch.linalg.inv, torch.geqrf, torch.cholesky_inverse, torch.matrix_exp):
            torch.testing.assert_close(
                function(square.vulkan()), function(square), check_device=False
            )

        cpu_state = torch.get_rng_state()
        out, kept = torch.native_dropout(x, 0.5, True)
        assert torch.equal(out.cpu(), host * kept.cpu() * 2)

        def draw(**source):
            return torch.randn(50, dtype=torch.float64, device="vulkan", **source).tolist()

        torch.vulkan.manual_seed(1)
        first = draw()
        assert draw() != first == draw(generator=torch.Generator("vulkan").manual_seed(1))
        assert torch.equal(torch.get_rng_state(), cpu_state)
        """,
        PUMICE_LIMITS="float64=0",
        PUMICE_FALLBACK="error",
    )


def test_what_the_cpu_cannot_stand_in_for_works_without_float64():
    run_python(
        """
        from torch import nn

        def results(layer, device):
            torch.manual_seed(0)
            x = torch.randn(3, 2, 5, dtype=torch.float64).to(device).requires_grad_()
            y = layer.to(device)(x)
            y = y[0] if isinstance(y, tuple) else y
            gradients = torch.autograd.grad(y.sin().sum(), [x, *layer.parameters()])
            return [each.cpu() for each in (y, *gradients)]

        for layer in (nn.LSTM(5, 7), nn.GRU(5, 7), nn.GRU(5, 7, bias=False), nn.RMSNorm((2, 5))):
            expected = results(layer.double(), "cpu")
            torch.testing.assert_close(results(layer, "vulkan"), expected, rtol=1e-12, atol=1e-12)

        z = torch.randn(3, 2, dtype=torch.complex128)
        assert torch.equal(z.vulkan().conj().resolve_conj().cpu(), z.conj())
        assert torch.equal(z.vulkan().conj().imag.clone().cpu(), -z.imag)
        """,
        PUMICE_LIMITS="float64=0",
        PUMICE_FALLBACK="quiet",
    )


def test_python_floats_need_no_float64():
    run_python(
        """
        x = torch.arange(5.0, device="vulkan")
        assert torch.searchsorted(x, 2.5).item() == 3 and torch.isin(2.0, x).item()
        for ends in ((-1000, 1000, 0.1), (1e-30, 7.0, 1 / 3), (5.0, -3e6, -5001.0)):
            made = torch.arange(*ends, device="vulkan").cpu()
            exact = torch.arange(*ends, dtype=torch.float64).float()
            torch.testing.assert_close(made, exact, rtol=3e-7, atol=1e-7)
            assert made[0] == exact[0]
        """,
        PUMICE_LIMITS="float64=0",
        PUMICE_FALLBACK="error",
    )


@pytest.mark.usefixtures("quiet")
def test_a_result_stays_on_the_device_after_a_cpu_scalar():
    LIBRARY.define("scaled(Tensor factor, Tensor x) -> Tensor")
    LIBRARY.impl("scaled", torch.mul, "CPU")
    scalar, x = torch.tensor(2.0), torch.randn(3)
    product = torch.ops.pumice_test.scaled(scalar, x.vulkan())
    assert product.is_vulkan
    assert_same(product, scalar * x)
