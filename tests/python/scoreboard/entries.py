"""The cells of the scoreboard, and those that are known not to pass."""

from pathlib import Path
from typing import NamedTuple

import tomllib
import torch
from torch.testing._internal.common_methods_invocations import op_db

DTYPE_COLUMNS = ("float32", "float16", "bfloat16", "int64", "bool", "complex64")
GRADIENT_COLUMNS = {"gradient": "float32", "complex_gradient": "complex64"}
COLUMNS = (*DTYPE_COLUMNS, *GRADIENT_COLUMNS)


class KnownFailure(NamedTuple):
    outcome: str  # "fallback" or "error"
    reason: str
    message: str  # a part of the error that the entry raises


def dtype_of(column):
    return getattr(torch, GRADIENT_COLUMNS.get(column, column))


def columns_of(op):
    """Those that the CPU supports."""
    if op.name.startswith("jiterator"):  # these list dtypes for the CPU, but run only on CUDA
        return []
    found = [column for column in DTYPE_COLUMNS if dtype_of(column) in op.supported_dtypes("cpu")]
    differentiable = op.supported_backward_dtypes("cpu") if op.supports_autograd else ()
    return found + [
        column
        for column, of in GRADIENT_COLUMNS.items()
        if of in found and dtype_of(of) in differentiable
    ]


def cells():
    return [(op, column) for op in op_db for column in columns_of(op)]


def known_failures():
    """By (entry, column). A name in the file stands for all columns, or is "name: column ..."."""
    known = {}
    for group in tomllib.loads(Path(__file__).with_name("known_failures.toml").read_text())[
        "group"
    ]:
        for entry in group["entries"]:
            name, _, columns = entry.partition(": ")
            for column in columns.split() or COLUMNS:
                known[name, column] = KnownFailure(
                    group["outcome"], group["reason"], group.get("message", "")
                )
    return known
