"""Operators without a kernel run on the CPU, and never silently."""

import itertools

import pytest
import torch
import torch.nn.functional as F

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

        x = torch.eye(2, device="vulkan")
        for mode, operator, name, count in (
            ("warn", torch.geqrf, "aten::geqrf", 1),
            ("", torch.matrix_exp, "aten::linalg_matrix_exp", 1),
            ("quiet", torch.cholesky_inverse, "aten::cholesky_inverse", 0),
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
def test_results_are_right():
    x = torch.randn(4, 4)
    check(torch.linalg.slogdet, x.t())
    check(lambda x, out: torch.linalg.inv(x, out=out), x, torch.empty(0))
    z = torch.randn(4, 6, dtype=torch.complex64)
    check(lambda z: z.conj() * z + 1, z)
    check_writes(lambda view: view.add_(2j), z[1:, ::2])
    assert_same(torch.logspace(0, 1j, 5, device="vulkan"), torch.logspace(0, 1j, 5))


@pytest.mark.usefixtures("quiet")
def test_mixed_devices_are_refused():
    with pytest.raises(RuntimeError, match="same device"):
        torch.cholesky_solve(torch.eye(3, device="vulkan"), torch.eye(3))


@pytest.mark.filterwarnings("ignore:.*prototype stage")
def test_the_cpu_still_takes_nested_tensors():
    x = torch.ones(2, requires_grad=True)
    torch.nested.as_nested_tensor([x, x[:1]]).to_padded_tensor(0).sum().backward()
    assert x.grad.tolist() == [2, 1]


def attend_to_a_jagged_tensor(x):
    offsets = torch.tensor([0, 1, 2], device=x.device)
    jagged = torch.nested.nested_tensor_from_jagged(x.requires_grad_().repeat(1, 4), offsets)
    heads = jagged.unflatten(2, (2, 4)).transpose(1, 2)
    F.scaled_dot_product_attention(heads, heads, heads)


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("sparse", lambda x: x.to_sparse()),
        ("sparse", lambda x: x.cpu().to_sparse_csr().to("vulkan") @ x),
        (
            "sparse",
            lambda x: F.embedding(x.long(), x.requires_grad_(), sparse=True).sum().backward(),
        ),
        ("nested", lambda x: torch.nested.nested_tensor([x, x]).relu()),
        ("nested", lambda x: torch.nested.as_nested_tensor([x.requires_grad_() * 2, x])),
        (
            "nested",
            lambda x: torch.nested.as_nested_tensor([x.cpu().requires_grad_()], device=x.device),
        ),
        ("nested", lambda x: torch.nested.as_nested_tensor(x.requires_grad_()[None])),
        ("nested", attend_to_a_jagged_tensor),
        ("sparse", lambda x: x.cpu().to_sparse_csr().to(x.device)),
        ("sparse", lambda x: x.cpu().to_sparse_csc().requires_grad_().to(x.device)),
        ("sparse", lambda x: x.cpu().to_sparse_bsr(2).to(x.device)),
        ("sparse", lambda x: x.to_sparse_bsc(2)),
        ("sparse", lambda x: torch.sparse_csr_tensor([0, 1], [0], [1.0], device=x.device)),
        ("sparse", lambda x: torch.zeros_like(x.cpu().to_sparse_csr(), device=x.device)),
    ],
)
@pytest.mark.usefixtures("quiet")
@pytest.mark.filterwarnings("ignore:.*(beta state|prototype stage)")
def test_other_layouts_are_refused_by_name(kind, make):
    with pytest.raises(NotImplementedError, match=f"aten::.* needs a {kind} tensor"):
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
    scalar, z = torch.tensor(2j), torch.randn(3, dtype=torch.complex64)
    quotient = scalar / z.vulkan()
    assert quotient.is_vulkan
    assert_same(quotient, scalar / z)
