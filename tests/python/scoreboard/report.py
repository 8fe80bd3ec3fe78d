"""Writes docs/operators.md, once a whole run has borne out the list of known failures."""

import textwrap
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db

from scoreboard.entries import COLUMNS, columns_of, known_failures

PAGE = Path(__file__).parents[3] / "docs" / "operators.md"
MARKS = {"fallback": "CPU", "error": "error"}

INTRODUCTION = """\
# Operators

`./dev scoreboard` wrote this page. It ran every sample of PyTorch {version}'s OpInfo database on
{device}, with the CPU fallback forbidden, in each of these dtypes that the CPU supports.
The gradients are those of the float32 and of the complex64 samples, under seeded weights.

A result passes if it is within `torch.testing`'s default tolerance of the CPU's. Failing that, its
largest error against the CPU in a wider dtype must be at most four times the CPU's own, plus the
default relative tolerance of the largest result. Of random and uninitialised results only the
shapes and dtypes are compared, and where ties leave indices open, the elements that they point at.
Eigenvectors and singular vectors are judged by the product of the factors and by their Gram
matrices, since their signs are open.
"""


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _name(op):
    return op.full_name.replace("nn.functional.", "F.")


def _totals(known):
    rows = []
    for column in COLUMNS:
        failures = [known.get((op.full_name, column)) for op in op_db if column in columns_of(op)]
        outcomes = [failure.outcome if failure else "pass" for failure in failures]
        counts = [len(outcomes), *map(outcomes.count, ("pass", "fallback", "error"))]
        rows.append([column, *map(str, counts), f"{counts[1] / counts[0]:.1%}"])
    return _table(["column", "entries", "pass", "right on the CPU", "error", "share passing"], rows)


def _failures(known):
    rows = {}
    for op in sorted(op_db, key=_name):
        failures = {column: known.get((op.full_name, column)) for column in columns_of(op)}
        marks = {column: MARKS[it.outcome] if it else "pass" for column, it in failures.items()}
        for reason in {failure.reason for failure in failures.values() if failure}:
            row = [f"`{_name(op)}`", *(marks.get(column, "") for column in COLUMNS)]
            rows.setdefault(reason, []).append(row)
    return "\n".join(
        f"{textwrap.fill(reason, 100)}\n\n{_table(['entry', *COLUMNS], rows[reason])}"
        for reason in sorted(rows)
    )


def _passes(known):
    names = {}
    for op in sorted(op_db, key=_name):
        columns = columns_of(op)
        if columns and not any((op.full_name, column) in known for column in columns):
            names.setdefault(", ".join(columns), []).append(f"`{_name(op)}`")
    return "\n".join(
        f"**{columns}**\n\n{textwrap.fill(', '.join(each), 100, break_on_hyphens=False)}\n"
        for columns, each in sorted(names.items(), key=lambda group: -len(group[1]))
    )


def write_page():
    known = known_failures()
    version = torch.__version__.split("+")[0]
    parts = [
        INTRODUCTION.format(version=version, device=torch.vulkan.get_device_name()),
        _totals(known),
        "## Entries that do not pass\n",
        "*CPU* means the right answer, through the fallback. The CPU lacks the empty cells.\n",
        _failures(known),
        "## Entries that pass\n",
        "In all the columns that the CPU supports.\n",
        _passes(known),
    ]
    PAGE.write_text("\n".join(parts))
