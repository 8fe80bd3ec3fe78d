"""Draws the groups' figures as an SVG: a bar for each, from 1 on a logarithmic scale."""

from __future__ import annotations

import math
from html import escape

LABELS, PLOT, MARGIN, TOP, ROW = 250, 450, 50, 64, 22
FASTER, SLOWER, INK, GRID = "#2a7f62", "#b5482a", "#222222", "#d8d8d8"


def _text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(ratios: dict[str, float], title: str) -> str:
    powers = [0, *map(math.log2, ratios.values())]
    lowest, highest = math.floor(min(powers) - 0.5), math.ceil(max(powers) + 0.5)
    width, bottom = LABELS + PLOT + MARGIN, TOP + ROW * len(ratios)

    def place(ratio: float) -> float:
        return LABELS + PLOT * (math.log2(ratio) - lowest) / (highest - lowest)

    shapes = [_text(width / 2, 24, title, "middle")]
    for power in range(lowest, highest + 1):
        x, colour = place(2.0**power), GRID if power else INK
        shapes.append(f'<path d="M{x:.0f} {TOP - 6}V{bottom}" stroke="{colour}"/>')
        shapes.append(_text(x, TOP - 12, f"{2.0**power:.3g}", "middle"))
    for row, (group, ratio) in enumerate(ratios.items()):
        middle, end = TOP + ROW * (row + 0.5), place(ratio)
        colour, gap, anchor = (FASTER, 5, "start") if ratio >= 1 else (SLOWER, -5, "end")
        shapes += [
            _text(LABELS - 10, middle + 4, group, "end"),
            f'<path d="M{place(1):.0f} {middle:.0f}H{end:.0f}" stroke="{colour}" '
            'stroke-width="14"/>',
            _text(end + gap, middle + 4, f"{ratio:.2f}", anchor),
        ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 12}" '
            f'font-family="sans-serif" font-size="13" fill="{INK}">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
