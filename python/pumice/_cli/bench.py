"""Time Pumice against CUDA where that is present, and otherwise against the CPU."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import statistics
import sys
from pathlib import Path

import torch

from _pumice_bench.groups import GROUPS, cases_of
from _pumice_bench.runner import Comparison, Measurement, WrongResultError
from pumice import _vulkan
from pumice._text import format_table

NEEDED_BY = {
    "torchvision": ("conv", "models", "training"),
    "transformers": ("decoding", "training"),
}
PROGRESS_WIDTH = 20


def _group(name: str) -> str:
    if name not in GROUPS:
        raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(GROUPS)}")
    return name


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "groups",
        nargs="*",
        type=_group,
        metavar="GROUP",
        help=f"of {', '.join(GROUPS)}; default all",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")


def _show_progress(done: int, total: int, label: str) -> None:
    if not sys.stderr.isatty():
        print(f"[{done + 1}/{total}] {label}", file=sys.stderr, flush=True)
        return
    bar = ("#" * (PROGRESS_WIDTH * done // total)).ljust(PROGRESS_WIDTH, ".")
    print(f"\r\033[K[{bar}] {done}/{total} {label[:48]}", end="", file=sys.stderr, flush=True)


def _measure(comparison: Comparison, groups: list[str]) -> tuple[list[Measurement], list[str]]:
    """The cases that were timed, and what was wrong with those that were not."""
    plan = [
        (group, index, case)
        for group in ("ceilings", *groups)
        for index, case in enumerate(cases_of(group, comparison.small))
    ]
    results, wrong = [], []
    for done, (group, index, case) in enumerate(plan):
        _show_progress(done, len(plan), f"{group}: {case.name}")
        try:
            results.append(comparison.measure(group, index, case))
        except WrongResultError as error:
            wrong.append(str(error))
    if sys.stderr.isatty():
        print("\r\033[K", end="", file=sys.stderr)
    ceilings = {
        one.unit: one.amount / min(one.seconds, one.peer_seconds)
        for one in results
        if one.group == "ceilings"
    }
    for one in results:
        if one.unit in ceilings:
            one.share = one.amount / one.seconds / ceilings[one.unit]
    return [one for one in results if one.group != "ceilings"], wrong


def _figures(results: list[Measurement]) -> dict[str, dict[str, float]]:
    ratios: dict[str, list[float]] = {}
    for one in results:
        if one.in_figure:
            ratios.setdefault(f"{one.group} {one.subgroup}".strip(), []).append(one.ratio)
    return {
        group: {"ratio": statistics.geometric_mean(each), "worst": min(each)}
        for group, each in ratios.items()
    }


def _row(one: Measurement) -> list[str]:
    rate = one.amount / one.seconds
    speed = f"{rate / 1e9:.0f} GB/s" if one.unit == "bytes" else f"{rate / 1e12:.3g} TFLOP/s"
    return [
        one.group,
        one.name,
        one.dtype,
        f"{one.seconds * 1e6:.1f}",
        f"{one.peer_seconds * 1e6:.1f}",
        f"{one.ratio:.2f}",
        speed if one.unit else "",
        "" if one.share is None else f"{one.share:.0%}",
        f"{one.peak_bytes / one.peer_peak_bytes:.2f}" if one.peer_peak_bytes > 0 else "",
    ]


def _choose_groups(asked: list[str]) -> list[str]:
    groups = list(dict.fromkeys(asked or GROUPS))
    for package, needing in NEEDED_BY.items():
        skipped = [group for group in groups if group in needing]
        if not skipped or importlib.util.find_spec(package):
            continue
        message = f"{' and '.join(skipped)} need {package}: pip install {package}"
        if asked:
            raise RuntimeError(message)
        print(f"Leaving out groups: {message}", file=sys.stderr)
        groups = [group for group in groups if group not in skipped]
    return groups


def run(options: argparse.Namespace) -> int:
    if options.json and not options.json.parent.is_dir():
        raise RuntimeError(f"cannot write {options.json}: its folder does not exist")
    groups = _choose_groups(options.groups)
    small = _vulkan.get_device_properties().kind == "software"
    peer = "cuda" if torch.cuda.device_count() > 0 else "cpu"
    with contextlib.closing(Comparison(peer, small)) as comparison:
        names = [side.ask("describe") for side in (comparison.ours, comparison.peer)]
        results, wrong = _measure(comparison, groups)

    figures = _figures(results)
    print(f"Pumice on {names[0]}\n{peer} on {names[1]}")
    if small:
        print("This is a software device, so the sizes are reduced.")
    print(f"A ratio is {peer}'s time over Pumice's: above 1, Pumice is faster.\n")
    header = [
        "group",
        "case",
        "dtype",
        "Pumice us",
        f"{peer} us",
        "ratio",
        "rate",
        "share",
        "memory",
    ]
    print(format_table(header, [_row(one) for one in results], names=3), end="\n\n")
    rows = [[group, f"{f['ratio']:.2f}", f"{f['worst']:.2f}"] for group, f in figures.items()]
    print(format_table(["group", "geometric mean", "worst case"], rows))
    if options.json:
        report = {
            "device": names[0],
            "peer": peer,
            "peer_device": names[1],
            "reduced_sizes": small,
            "wrong": wrong,
            "groups": figures,
            "cases": [dataclasses.asdict(one) for one in results],
        }
        options.json.write_text(json.dumps(report, indent=1))
    if wrong:
        raise RuntimeError("\n  ".join(["the figures leave out these cases:", *wrong]))
    return 0
