"""The `pumice` command."""

from __future__ import annotations

import argparse
import sys

from pumice import __version__
from pumice._cli import bench, convert, doctor, tune
from pumice._text import printable


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pumice", description="Vulkan GPUs as PyTorch devices.")
    parser.add_argument("--version", action="version", version=f"pumice {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in (
        ("doctor", doctor),
        ("bench", bench),
        ("convert", convert),
        ("tune", tune),
    ):
        options = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_options(options)
        options.set_defaults(run=command.run)
    chosen = parser.parse_args(arguments)
    try:
        status = int(chosen.run(chosen))
        sys.stdout.flush()
        return status
    except (RuntimeError, OSError) as error:
        print(printable(f"pumice: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
