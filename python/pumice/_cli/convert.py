"""Lowers an archive from torch.export.save, so that pumice-run and libpumice can run it."""

from __future__ import annotations

import argparse
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pumice._files import STANDARD_INPUT, STANDARD_OUTPUT, typed_path
from pumice._quantized.quantizers import BITS, bits_named
from pumice._text import printable

# The graph itself says which sizes are equal.
_EQUAL_SIZES = re.compile(r"\S+\.size\(\)\[\d+\] == \S+\.size\(\)\[\d+\]")


def _path_or(stream: Path) -> Callable[[str], Path]:
    return lambda typed: stream if typed == "-" else typed_path(typed)


def _bits(typed: str) -> int:
    try:
        return bits_named(typed)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=_path_or(STANDARD_INPUT), metavar="IN.pt2")
    parser.add_argument("target", type=_path_or(STANDARD_OUTPUT), metavar="OUT.pt2")
    parser.add_argument(
        "--float16-weights", action="store_true", help="store float32 weights in half the space"
    )
    parser.add_argument(
        "--quantize",
        type=_bits,
        metavar="|".join(BITS),
        help="pack the weights of linear layers, experts and embeddings",
    )


def _doubts(program: Any) -> Iterator[str]:
    for guard in program._guards_code:
        if not _EQUAL_SIZES.fullmatch(guard):
            yield f"assumes {guard}, which only pumice.export keeps"
    given = program.graph_signature.user_inputs
    inputs = [node for node in program.graph.find_nodes(op="placeholder") if node.name in given]
    kinds = [str(node.meta.get("val")) for node in inputs]
    for node, kind in zip(inputs, kinds, strict=True):
        if not node.users and kinds.count(kind) > 1:
            yield (
                f"never reads its input {node.name}; if it should, export it again with a tensor "
                "of its own for each input"
            )


def run(options: argparse.Namespace) -> int:
    from pumice._graph import archives

    program = archives.read(options.source)
    for doubt in _doubts(program):
        print(printable(f"pumice: {options.source} {doubt}"), file=sys.stderr)
    try:
        with warnings.catch_warnings(record=True) as caught:
            archives.write(program, options.target, options.float16_weights, options.quantize)
    except (NotImplementedError, ValueError) as error:
        raise RuntimeError(f"{options.source}: {error}") from None
    for warning in caught:
        if issubclass(warning.category, UserWarning):
            print(printable(f"pumice: {options.source}: {warning.message}"), file=sys.stderr)
    return 0
