"""One comparison of a device with the CPU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from pumice import _vulkan

ERROR_BOUNDS = {
    torch.float32: 1e-5,
    torch.float16: 2e-3,
    torch.bfloat16: 2e-2,
    torch.float64: 1e-12,
    torch.int64: 0.0,
    torch.uint8: 0.0,
}
FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)


@dataclass
class Check:
    """`run` takes a seeded tensor of each shape."""

    name: str
    shapes: Sequence[Sequence[int]]
    run: Callable[..., torch.Tensor]
    dtypes: Sequence[torch.dtype] = FLOATS
    has_gradients: bool = True

    def dtypes_on(self, device: str) -> list[torch.dtype]:
        has_float64 = _vulkan.get_device_properties(device).float64
        return [dtype for dtype in self.dtypes if has_float64 or dtype != torch.float64]

    def _results(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        if not (self.has_gradients and inputs[0].is_floating_point()):
            return [self.run(*inputs)]
        result = self.run(*(x.requires_grad_() for x in inputs))
        seed = torch.Generator().manual_seed(1)
        weights = torch.randint(1, 4, result.shape, generator=seed).to(result)
        return [result.detach(), *torch.autograd.grad(result, inputs, weights)]

    def find_fault(self, dtype: torch.dtype, device: str) -> str:
        """Says how the device differs from the CPU, or returns ""."""
        seed = torch.Generator().manual_seed(0)
        drawn = [torch.randn(shape, generator=seed) for shape in self.shapes]
        inputs = [(x if dtype.is_floating_point else (x * 40).long()).to(dtype) for x in drawn]
        exact = torch.float64 if dtype.is_floating_point else dtype
        expected = self._results([x.to(exact, copy=True) for x in inputs])
        try:
            found = [x.cpu() for x in self._results([x.to(device) for x in inputs])]
        except RuntimeError as error:
            return str(error)
        for number, (got, wanted) in enumerate(zip(found, expected, strict=True)):
            if difference := _difference(got, wanted, ERROR_BOUNDS[dtype]):
                return f"gradient {number} is {difference}" if number else difference
        return ""


def _difference(got: torch.Tensor, wanted: torch.Tensor, bound: float) -> str:
    if not wanted.is_floating_point():
        return "" if torch.equal(got, wanted) else f"wrong in {(got != wanted).sum()} places"
    error = (got.double() - wanted).norm() / wanted.norm()
    return "" if error <= bound else f"off by {error:.2g}"
