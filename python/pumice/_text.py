"""Plain-text output."""

from __future__ import annotations

import re
from collections.abc import Sequence


def printable(text: str) -> str:
    """Escapes the control characters that a terminal would obey, but keeps lines."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1) -> str:
    """Aligns the first `names` columns to the left, and the rest, being numbers, to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        return "  ".join(
            cell.ljust(width) if column < names else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(cells, widths, strict=True))
        ).rstrip()

    return "\n".join(map(line, [header, ["-" * width for width in widths], *rows]))
