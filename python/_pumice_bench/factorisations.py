"""Linear algebra: one large matrix, and many small ones."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, linalg

from _pumice_bench.case import Case


def _general(*shape: int) -> tuple[Tensor]:
    return (torch.randn(shape),)


def _regular(*shape: int) -> tuple[Tensor]:
    """Well conditioned, so that solutions can be compared, and in need of pivoting."""
    side = shape[-1]
    return (torch.randn(shape) + 4 * side**0.5 * torch.eye(side)[torch.randperm(side)],)


def _system(*shape: int) -> tuple[Tensor, Tensor]:
    return *_regular(*shape), torch.randn(*shape[:-1], 1)


def _positive(*shape: int) -> tuple[Tensor]:
    root = torch.randn(shape)
    return (root @ root.mT / shape[-1] + torch.eye(shape[-1]),)


# Orthonormal factors are not unique. These give what is: values, products and Gram matrices.


def _checked_qr(a: Tensor) -> tuple[Tensor, ...]:
    q, r = linalg.qr(a)
    return q @ r.triu(), q.mT @ q


def _checked_eigh(a: Tensor) -> tuple[Tensor, ...]:
    values, v = linalg.eigh(a)
    return values, v * values.unsqueeze(-2) @ v.mT, v.mT @ v


def _checked_svd(a: Tensor) -> tuple[Tensor, ...]:
    u, values, vh = linalg.svd(a, full_matrices=False)
    return values, u * values.unsqueeze(-2) @ vh, u.mT @ u, vh @ vh.mT


# The inputs, the timed call, and what is checked.
_KINDS: dict[str, tuple[Callable[..., Any], ...]] = {
    "cholesky": (_positive, linalg.cholesky, linalg.cholesky),
    "solve": (_system, linalg.solve, linalg.solve),
    "inv": (_regular, linalg.inv, linalg.inv),
    "qr": (_general, linalg.qr, _checked_qr),
    "eigh": (_positive, linalg.eigh, _checked_eigh),
    "svd": (_general, partial(linalg.svd, full_matrices=False), _checked_svd),
}


def _case(kind: str, subgroup: str, *shape: int) -> Case:
    make_inputs, run, checked = _KINDS[kind]
    return Case(
        f"{kind} of {'x'.join(map(str, shape))}",
        torch.float32,
        partial(make_inputs, *shape),
        run,
        subgroup=subgroup,
        has_ceiling=False,
        checked=checked,
        reference=lambda *inputs: checked(*(each.double() for each in inputs)),
    )


def _against_the_fallback(case: Case) -> Case:
    """The fallback copies a matrix to the CPU, and its factors back."""

    def on_the_cpu(a: Tensor) -> list[Tensor]:
        return [factor.to(a.device) for factor in case.run(a.cpu())]

    def without_function(function: Any) -> Callable[..., Any]:
        return lambda _, a: function(a)

    return dataclasses.replace(
        case,
        name=f"{case.name}, against the CPU",
        start=lambda a: (case.run, a),
        baseline=lambda a: (on_the_cpu, a),
        run=lambda function, a: function(a),
        checked=without_function(case.checked),
        reference=without_function(case.reference),
    )


def factorisations(small: bool) -> Iterator[Case]:
    count, large = (64, 128) if small else (16384, 2048)
    for side in (4, 16):
        for kind in ("inv", "solve", "svd", "eigh"):
            yield _case(kind, "many small", count, side, side)
    for kind in ("cholesky", "solve", "qr"):
        yield _case(kind, "large", large, large)
    yield _case("eigh", "large eigh", large, large)
    for side in (large // 8, large // 2, large):
        for kind in ("eigh", "svd"):
            yield _against_the_fallback(_case(kind, "against the CPU", side, side))
