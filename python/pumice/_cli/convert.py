"""Lowers an archive from torch.export.save, so that pumice-run and libpumice can run it."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

# The graph itself says which sizes are equal.
_EQUAL_SIZES = re.compile(r"\S+\.size\(\)\[\d+\] == \S+\.size\(\)\[\d+\]")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN.pt2")
    parser.add_argument("target", type=Path, metavar="OUT.pt2")
    parser.add_argument(
        "--float16-weights", action="store_true", help="store float32 weights in half the space"
    )


def run(options: argparse.Namespace) -> int:
    from pumice._graph import archives

    program = archives.read(options.source)
    for guard in program._guards_code:
        if not _EQUAL_SIZES.fullmatch(guard):
            print(
                f"pumice: {options.source} assumes {guard}, which only pumice.export keeps",
                file=sys.stderr,
            )
    try:
        archives.write(program, options.target, options.float16_weights)
    except NotImplementedError as error:
        raise RuntimeError(f"{options.source}: {error}") from None
    return 0
