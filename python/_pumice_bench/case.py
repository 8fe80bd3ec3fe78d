"""What a benchmark case is."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

NO_MATRIX_UNITS = "cooperative_matrix=0"
# Inductor runs a graph once as it is, and once to capture it, before it replays it.
CALLS_UNTIL_REPLAY = 3


@dataclass(frozen=True)
class Case:
    name: str
    dtype: torch.dtype
    # Tensors and modules in float32 on the CPU, made after seeding. They are cast and moved.
    make_inputs: Callable[[], tuple[Any, ...]]
    run: Callable[..., Any]
    # Without a count of operations, a case is measured by the bytes of its inputs and outputs.
    operations: int = 0
    calls: int | None = None  # in a timed batch; by default, enough to be measurable
    in_figure: bool = True  # otherwise it is only reported beside its group
    subgroup: str = ""
    has_ceiling: bool = True  # host-bound cases and whole models have none
    shows_memory: bool = False
    casts_inputs: bool = True  # otherwise `dtype` is that of autocast
    precision: str = "highest"  # of Pumice's float32 matmul; a peer always has the highest
    sums_in_float16: bool = False  # Pumice's float16 matmul may; a peer's never does
    error_bound: float | None = None  # in place of the dtype's
    limits: str = ""  # added to PUMICE_LIMITS
    needs: str = ""  # a package, without which the case is left out
    # Untimed work on the device, which turns the inputs into the arguments of the other functions.
    start: Callable[..., tuple[Any, ...]] = lambda *inputs: inputs
    # Where the timed call's result cannot be compared: what is, and what gives it in float32.
    checked: Callable[..., Any] | None = None
    reference: Callable[..., Any] | None = None
    # Another `start`. Pumice is then timed on its arguments too, in the peer's place.
    baseline: Callable[..., tuple[Any, ...]] | None = None
    # The seconds that a call takes, where another process makes and times it.
    times_itself: Callable[..., float | None] = lambda *arguments: None


def is_pumice() -> bool:
    """Whether this is Pumice's process. A peer may call its device "vulkan" too."""
    return "pumice" in sys.modules


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
