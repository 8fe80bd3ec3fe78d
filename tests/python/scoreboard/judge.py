"""Whether the device's answer is the CPU's."""

import torch
from torch.testing._comparison import default_tolerances
from torch.utils._pytree import tree_leaves, tree_map

WIDER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.float32: torch.float64,
    torch.complex64: torch.complex128,
}
# The device adds in another order than the CPU, so its rounding errors are as large but not equal.
ERROR_RATIO = 4


def widened(tree):
    def widen(value):
        if isinstance(value, torch.Tensor) and value.dtype in WIDER:
            return value.detach().to(WIDER[value.dtype]).requires_grad_(value.requires_grad)
        return WIDER.get(value, value) if isinstance(value, torch.dtype) else value

    return tree_map(widen, tree)


def _dense(tensor):
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    tensor = tensor if tensor.layout == torch.strided else tensor.to_dense()
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _is_as_accurate(got, cpu, exact):
    """Whether `got` is about as near to `exact` as the CPU is, by their largest errors."""
    rtol, atol = default_tolerances(cpu.dtype)
    rounded = exact.to(cpu.dtype).double()
    got, cpu, exact = got.double(), cpu.double(), exact.double()
    near = torch.isclose(got, cpu, rtol, atol, True) | torch.isclose(got, rounded, rtol, atol, True)
    finite = cpu.isfinite() & exact.isfinite()
    if finite.any():
        allowed = ERROR_RATIO * (cpu - exact)[finite].abs().max() + rtol * exact[finite].abs().max()
        near |= finite & ((got - exact).abs() <= allowed)
    return bool(near.all())


def assert_same_form(actual, expected):
    actual, expected = tree_leaves(actual), tree_leaves(expected)
    assert len(actual) == len(expected), "another number of results"
    for got, wanted in zip(actual, expected, strict=True):
        if isinstance(wanted, torch.Tensor):
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), (
                f"{got.dtype}{list(got.shape)} for {wanted.dtype}{list(wanted.shape)}"
            )


def assert_same_answer(actual, expected, run_wider):
    """`run_wider` gives the CPU's results in a wider dtype, and is called only where needed."""
    assert_same_form(actual, expected)
    pairs = zip(tree_leaves(actual), tree_leaves(expected), strict=True)
    for place, (got, wanted) in enumerate(pairs):
        if not isinstance(wanted, torch.Tensor):
            assert got == wanted or (got != got and wanted != wanted), f"{got} for {wanted}"
            continue
        got, wanted = _dense(got), _dense(wanted)
        try:
            torch.testing.assert_close(got, wanted, equal_nan=True)
        except AssertionError:
            exact = _dense(tree_leaves(run_wider())[place])
            if exact.shape != wanted.shape:
                raise
            if wanted.is_floating_point():
                if not _is_as_accurate(got, wanted, exact):
                    raise
            elif not torch.equal(got, exact):
                raise
