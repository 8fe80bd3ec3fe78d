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
from typing import Any

from _pumice_bench import chart
from _pumice_bench.groups import GROUPS, cases_of
from _pumice_bench.runner import Comparison, Measurement, PeerFailedError, WrongResultError
from pumice import _vulkan
from pumice._files import typed_path
from pumice._text import format_table

NEEDED_BY = {
    "torchvision": (
        "conv",
        "plain",
        "models",
        "training",
        "compiled",
        "against_graphs",
        "compiled_training",
    ),
    "transformers": ("decoding", "training", "compiled_training"),
}
FAILURES = ("wrong", "peer_failed")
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
    parser.add_argument(
        "--json", type=typed_path, metavar="FILE", help="also write the results here"
    )
    parser.add_argument(
        "--chart", type=typed_path, metavar="FILE", help="also draw them, as an SVG"
    )
    parser.add_argument(
        "--load", type=typed_path, nargs="+", metavar="FILE", help="take them from --json's files"
    )
    parser.add_argument(
        "--torchvulkan",
        type=typed_path,
        metavar="PYTHON",
        help="compare with torchvulkan, in the environment of this Python",
    )


def _show_progress(done: int, total: int, label: str) -> None:
    if not sys.stderr.isatty():
        print(f"[{done + 1}/{total}] {label}", file=sys.stderr, flush=True)
        return
    bar = ("#" * (PROGRESS_WIDTH * done // total)).ljust(PROGRESS_WIDTH, ".")
    print(f"\r\033[K[{bar}] {done}/{total} {label[:48]}", end="", file=sys.stderr, flush=True)


def _measure(comparison: Comparison, groups: list[str]) -> dict[str, Any]:
    """The cases that were timed, and what was wrong with those that were not."""
    names = [side.ask("describe") for side in (comparison.ours, comparison.peer)]
    plan = [
        (group, index, case)
        for group in ("ceilings", *groups)
        for index, case in enumerate(cases_of(group, comparison.small))
    ]
    results, wrong, peer_failed = [], [], []
    for done, (group, index, case) in enumerate(plan):
        _show_progress(done, len(plan), f"{group}: {case.name}")
        try:
            results.append(comparison.measure(group, index, case))
        except WrongResultError as error:
            wrong.append(f"{group}: {error}")
        except PeerFailedError as error:
            peer_failed.append(f"{group}: {error}")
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
    return {
        "device": names[0],
        "peer": comparison.peer.name,
        "peer_device": names[1],
        "reduced_sizes": comparison.small,
        "wrong": wrong,
        "peer_failed": peer_failed,
        "cases": [dataclasses.asdict(one) for one in results if one.group != "ceilings"],
    }


def _group_of(failure: str) -> str:
    return failure.partition(":")[0]


def _load(paths: list[Path]) -> dict[str, Any]:
    """A later file's groups replace an earlier one's."""
    joined: dict[str, Any] = {}
    for path in paths:
        try:
            report = json.loads(path.read_text())
            groups = {Measurement(**case).group for case in report["cases"]}
            sides = [report[key] for key in ("device", "peer", "peer_device", "reduced_sizes")]
            groups |= {_group_of(one) for key in FAILURES for one in report.setdefault(key, [])}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise RuntimeError(f"{path} was not written by `pumice bench --json`") from None
        if joined and sides[:2] != [joined["device"], joined["peer"]]:
            raise RuntimeError(f"{path} has another device or peer than {paths[0]}")
        kept = [case for case in joined.get("cases", []) if case["group"] not in groups]
        for key in FAILURES:
            report[key] += [one for one in joined.get(key, []) if _group_of(one) not in groups]
        joined = {**report, "cases": kept + report["cases"]}
    return joined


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


def _print(report: dict[str, Any], results: list[Measurement]) -> None:
    peer = report["peer"]
    print(f"Pumice on {report['device']}\n{peer} on {report['peer_device']}")
    if report["reduced_sizes"]:
        print("This is a software device, so the sizes are reduced.")
    print(f"A ratio is {peer}'s time over Pumice's: above 1, Pumice is faster.\n")
    header = ["group", "case", "dtype", "Pumice us", f"{peer} us", "ratio", "rate", "share"]
    print(format_table([*header, "memory"], [_row(one) for one in results], names=3), end="\n\n")
    rows = [
        [group, f"{figure['ratio']:.2f}", f"{figure['worst']:.2f}"]
        for group, figure in report["groups"].items()
    ]
    print(format_table(["group", "geometric mean", "worst case"], rows))
    if report["peer_failed"]:
        print("\n  ".join([f"\n{peer} failed on these cases:", *report["peer_failed"]]))


def run(options: argparse.Namespace) -> int:
    for path in filter(None, (options.json, options.chart)):
        if not path.parent.is_dir():
            raise RuntimeError(f"cannot write {path}: its folder does not exist")
    if options.load:
        if options.groups or options.torchvulkan:
            raise RuntimeError("--load measures nothing, so it takes no groups and no peer")
        report = _load(options.load)
    else:
        groups = _choose_groups(options.groups)
        small = _vulkan.get_device_properties().kind == "software"
        with contextlib.closing(Comparison(small, options.torchvulkan)) as comparison:
            report = _measure(comparison, groups)

    results = [Measurement(**case) for case in report["cases"]]
    results.sort(key=lambda one: [*GROUPS, one.group].index(one.group))
    report["groups"] = _figures(results)
    _print(report, results)
    if options.json:
        options.json.write_text(json.dumps(report, indent=1))
    if options.chart:
        ratios = {group: figure["ratio"] for group, figure in report["groups"].items()}
        title = f"{report['peer']}'s time over Pumice's: {report['device']}"
        options.chart.write_text(chart.draw(ratios, title))
    if report["wrong"]:
        raise RuntimeError("\n  ".join(["the figures leave out these cases:", *report["wrong"]]))
    return 0
