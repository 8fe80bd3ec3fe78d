"""The `pumice` command."""

from __future__ import annotations

import argparse
import io
import sys

from pumice import __version__
from pumice._cli import bench, convert, doctor, launch, tune
from pumice._text import printable


def main(arguments: list[str] | None = None) -> int:
    # Windows writes redirected output in a code page, which may lack a letter of a path.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.platform == "win32":
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="pumice", description="Vulkan GPUs as PyTorch devices.")
    parser.add_argument("--version", action="version", version=f"pumice {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in (
        ("launch", launch),
        ("doctor", doctor),
        ("bench", bench),
        ("convert", convert),
        ("tune", tune),
    ):
        options = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_options(options)
        options.set_defaults(run=command.run)
    words = sys.argv[1:] if arguments is None else arguments
    chosen = (words[:1] == ["launch"] and launch.parse(words[1:])) or parser.parse_args(words)
    try:
        status = int(chosen.run(chosen))
        sys.stdout.flush()
        return status
    except (RuntimeError, OSError) as error:
        print(printable(f"pumice: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
