"""Time Pumice against CUDA where that is present, and otherwise against the CPU."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import re
import statistics
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from _pumice_bench import applications, chart
from _pumice_bench.case import Case
from _pumice_bench.decoder_cases import DECODERS, QUANTIZED_DECODERS, decoder_cases
from _pumice_bench.groups import GROUPS, cases_of
from _pumice_bench.host import physical_memory
from _pumice_bench.runner import (
    Comparison,
    Failure,
    Measurement,
    Outcome,
    PeerFailedError,
    WrongResultError,
    default_peer,
)
from _pumice_bench.side_by_side import ModelCase, SideBySide
from pumice import _vulkan
from pumice._files import typed_path
from pumice._text import format_table

# Each of their models has a process of its own.
MODEL_GROUPS = (*applications.GROUPS, DECODERS, QUANTIZED_DECODERS)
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
    "transformers": (
        "decoding",
        "training",
        "compiled_training",
        "speech",
        "fine_tuning",
        DECODERS,
        QUANTIZED_DECODERS,
    ),
    "diffusers": ("diffusion",),
    "peft": ("fine_tuning",),
}
GROUP_NAMES = (*GROUPS, *MODEL_GROUPS)
FAILURES = ("wrong", "peer_failed", "skipped")
PROGRESS_WIDTH = 20


def _group(name: str) -> str:
    if name not in GROUP_NAMES:
        raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(GROUP_NAMES)}")
    return name


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is no regular expression: {error}") from None


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= threading.TIMEOUT_MAX:
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of seconds")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "groups",
        nargs="*",
        type=_group,
        metavar="GROUP",
        help=f"of {', '.join(GROUP_NAMES)}; default all",
    )
    parser.add_argument(
        "--cases", type=_pattern, metavar="REGEX", help="only those whose names hold a match"
    )
    parser.add_argument(
        "--alone", action="store_true", help="time only Pumice; for the groups of compiled models"
    )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=1800,
        metavar="SECONDS",
        help="give up on a compiled model that takes longer over one step, such as compiling",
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


def _is_chosen(name: str, options: argparse.Namespace) -> bool:
    return options.cases is None or bool(options.cases.search(name))


def _measure(comparison: Comparison, plan: list[tuple[str, int, Case]]) -> Iterator[Outcome]:
    ceilings: dict[str, float] = {}
    plan = [
        ("ceilings", *each) for each in enumerate(cases_of("ceilings", comparison.small))
    ] + plan
    for done, (group, index, case) in enumerate(plan):
        _show_progress(done, len(plan), f"{group}: {case.name}")
        try:
            one = comparison.measure(group, index, case)
        except WrongResultError as error:
            yield Failure("wrong", f"{group}: {error}")
        except PeerFailedError as error:
            yield Failure("peer_failed", f"{group}: {error}")
        else:
            if group == "ceilings":
                ceilings[one.unit] = one.amount / min(one.seconds, one.peer_seconds or one.seconds)
                continue
            if one.unit in ceilings:
                one.share = one.amount / one.seconds / ceilings[one.unit]
            yield one
    if sys.stderr.isatty():
        print("\r\033[K", end="", file=sys.stderr)


def _memory_of_a_side(peer: str | None) -> float:
    """The bytes that each side may take."""
    free, _ = _vulkan.mem_get_info()
    if peer == "cpu" and _vulkan.get_device_properties().kind == "discrete":
        return min(free, physical_memory())
    return free / 2 if peer else free


def _announced(outcome: Outcome) -> Outcome:
    """A compiled model takes minutes, so its result is shown at once."""
    if isinstance(outcome, Failure):
        line = outcome.message
    else:
        line = f"{outcome.group}: {outcome.name}: {outcome.seconds * 1e6:.1f} us"
        if outcome.peer_seconds:
            line += f", against {outcome.peer_seconds * 1e6:.1f} us ({outcome.peer_mode})"
    print(line, file=sys.stderr, flush=True)
    return outcome


def _without_missing_packages(plan: list[tuple[str, int, Case]]) -> list[tuple[str, int, Case]]:
    for package in sorted({case.needs for *_, case in plan if case.needs}):
        if importlib.util.find_spec(package):
            continue
        kept = [each for each in plan if each[2].needs != package]
        message = f"{len(plan) - len(kept)} of the cases need {package}: pip install {package}"
        if not kept:
            raise RuntimeError(message)
        print(f"Leaving out cases: {message}", file=sys.stderr)
        plan = kept
    return plan


def _run_groups(groups: list[str], options: argparse.Namespace) -> dict[str, Any]:
    """The cases that were timed, and what was wrong with those that were not."""
    small = _vulkan.get_device_properties().kind == "software"
    plan = [
        (group, index, case)
        for group in groups
        if group in GROUPS
        for index, case in enumerate(cases_of(group, small))
        if _is_chosen(case.name, options)
    ]
    plan = _without_missing_packages(plan)
    models: list[ModelCase] = [*applications.applications(small), *decoder_cases(small)]
    models = [case for case in models if case.group in groups and _is_chosen(case.name, options)]
    if not plan and not models:
        raise RuntimeError(f"no case of {', '.join(groups)} matches '{options.cases.pattern}'")
    report: dict[str, Any] = {
        "device": "",
        "peer": "torchvulkan" if options.torchvulkan else default_peer(),
        "peer_device": "",
        "reduced_sizes": small,
        "has_whole_groups": options.cases is None,
        **{kind: [] for kind in FAILURES},
        "cases": [],
    }

    def note(outcome: Outcome, names: list[str]) -> None:
        report["device"], report["peer_device"] = names
        if isinstance(outcome, Failure):
            report[outcome.kind].append(outcome.message)
        else:
            report["cases"].append(dataclasses.asdict(outcome))
        if options.json:  # a run that is cut short keeps what it has measured
            options.json.write_text(json.dumps(report, indent=1))

    names = [f"{_vulkan.get_device_name()}, PyTorch {torch.__version__}", ""]
    if plan:
        with contextlib.closing(Comparison(small, options.torchvulkan)) as comparison:
            names = [side.ask("describe") for side in (comparison.ours, comparison.peer)]
            for outcome in _measure(comparison, plan):
                note(outcome, names)
    for has_peer in (True, False):
        peer = report["peer"] if has_peer and not options.alone else None
        runner = SideBySide(small, peer, _memory_of_a_side(peer), options.timeout)
        chosen = [case for case in models if (case.group != QUANTIZED_DECODERS) == has_peer]
        for outcome in runner.measure(chosen):
            note(_announced(outcome), [names[0], names[1] or runner.peer_device])
    return report


def _group_of(failure: str) -> str:
    return failure.partition(":")[0]


def _label(case: dict[str, Any]) -> str:
    """As the message of a wrong result starts."""
    return f"{case['group']}: {case['name']} in torch.{case['dtype']}"


def _load(paths: list[Path]) -> dict[str, Any]:
    """A later file's groups replace an earlier one's, or only its cases if they were chosen."""
    joined: dict[str, Any] = {}
    for path in paths:
        try:
            report = json.loads(path.read_bytes())
            groups = {Measurement(**case).group for case in report["cases"]}
            sides = [report[key] for key in ("device", "peer", "peer_device", "reduced_sizes")]
            groups |= {_group_of(one) for key in FAILURES for one in report.setdefault(key, [])}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise RuntimeError(f"{path} was not written by `pumice bench --json`") from None
        if joined and sides[:2] != [joined["device"], joined["peer"]]:
            raise RuntimeError(f"{path} has another device or peer than {paths[0]}")
        replaced = tuple(f"{group}: " for group in groups)
        if not report.get("has_whole_groups", True):
            replaced = tuple(map(_label, report["cases"]))
        kept = [case for case in joined.get("cases", []) if not _label(case).startswith(replaced)]
        for key in FAILURES:
            report[key] += [one for one in joined.get(key, []) if not one.startswith(replaced)]
        joined = {**report, "cases": kept + report["cases"]}
    return joined


def _figures(results: list[Measurement]) -> dict[str, dict[str, float]]:
    ratios: dict[str, list[float]] = {}
    for one in results:
        if one.in_figure and one.ratio:
            ratios.setdefault(f"{one.group} {one.subgroup}".strip(), []).append(one.ratio)
    return {
        group: {"ratio": statistics.geometric_mean(each), "worst": min(each)}
        for group, each in ratios.items()
    }


def _row(one: Measurement) -> list[str]:
    rate = one.amount / one.seconds
    unit = "TOP/s" if one.unit == "int8" else "TFLOP/s"
    speed = f"{rate / 1e9:.0f} GB/s" if one.unit == "bytes" else f"{rate / 1e12:.3g} {unit}"
    return [
        one.group,
        one.name,
        one.dtype,
        f"{one.seconds * 1e6:.1f}",
        f"{one.peer_seconds * 1e6:.1f}" if one.peer_seconds else "",
        f"{one.ratio:.2f}" if one.ratio else "",
        speed if one.unit else "",
        "" if one.share is None else f"{one.share:.0%}",
        f"{one.peak_bytes / one.peer_peak_bytes:.2f}" if one.peer_peak_bytes > 0 else "",
    ]


def _decoder_row(one: Measurement) -> list[str]:
    peaks = (one.peak_bytes, one.peer_peak_bytes)
    shares = [f"{peak / one.resident_bytes:.3f}" if peak else "" for peak in peaks]
    return [one.name, one.peer_mode, f"{one.resident_bytes / 1e6:.1f}", *shares]


def _application_row(one: Measurement) -> list[str]:
    eager = one.eager_seconds
    first_calls = (one.compile_seconds, one.peer_compile_seconds)
    return [
        one.name,
        f"{eager * 1e6:.1f}" if eager else "",
        f"{eager / one.seconds:.2f}" if eager else "",
        *(f"{seconds:.1f}" if seconds else "" for seconds in first_calls),
    ]


def _choose_groups(options: argparse.Namespace) -> list[str]:
    asked = options.groups
    groups = list(dict.fromkeys(asked or GROUP_NAMES))
    if options.alone and not set(groups) <= set(MODEL_GROUPS):
        raise RuntimeError(f"--alone is only for {', '.join(MODEL_GROUPS)}")
    for group in MODEL_GROUPS if options.torchvulkan else ():
        if group in asked:
            raise RuntimeError(f"the {group} group cannot be compared with torchvulkan")
        groups = [other for other in groups if other != group]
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
    print(f"Pumice on {report['device']}")
    if report["peer_device"]:
        print(f"{peer} on {report['peer_device']}")
    if report["reduced_sizes"]:
        print("This is a software device, so the sizes are reduced.")
    print(f"A ratio is {peer}'s time over Pumice's: above 1, Pumice is faster.\n")
    header = ["group", "case", "dtype", "Pumice us", f"{peer} us", "ratio", "rate", "share"]
    print(format_table([*header, "memory"], [_row(one) for one in results], names=3), end="\n\n")
    if decoders := [_decoder_row(one) for one in results if one.resident_bytes]:
        header = ["decoder", f"{peer}'s mode", "weights and cache MB", "Pumice's peak over them"]
        print(format_table([*header, f"{peer}'s"], decoders, names=2), end="\n\n")
    if compiled := [_application_row(one) for one in results if one.compile_seconds]:
        header = ["compiled", "Pumice eager us", "over compiled", "Pumice's first call s"]
        print(format_table([*header, f"{peer}'s"], compiled), end="\n\n")
    rows = [
        [group, f"{figure['ratio']:.2f}", f"{figure['worst']:.2f}"]
        for group, figure in report["groups"].items()
    ]
    print(format_table(["group", "geometric mean", "worst case"], rows))
    if report["peer_failed"]:
        print("\n  ".join([f"\n{peer} failed on these cases:", *report["peer_failed"]]))
    if report["skipped"]:
        print("\n  ".join(["\nThese cases were skipped:", *report["skipped"]]))


def run(options: argparse.Namespace) -> int:
    for path in filter(None, (options.json, options.chart)):
        if not path.parent.is_dir():
            raise RuntimeError(f"cannot write {path}: its folder does not exist")
    if options.load:
        if options.groups or options.torchvulkan or options.cases or options.alone:
            raise RuntimeError("--load measures nothing, so it takes no groups, cases or peer")
        report = _load(options.load)
    else:
        report = _run_groups(_choose_groups(options), options)

    results = [Measurement(**case) for case in report["cases"]]
    results.sort(key=lambda one: [*GROUP_NAMES, one.group].index(one.group))
    report["groups"] = _figures(results)
    _print(report, results)
    if options.json:
        options.json.write_text(json.dumps(report, indent=1))
    if options.chart:
        ratios = {group: figure["ratio"] for group, figure in report["groups"].items()}
        title = f"{report['peer']}'s time over Pumice's: {report['device']}"
        options.chart.write_text(chart.draw(ratios, title), encoding="utf-8")
    if report["wrong"]:
        raise RuntimeError("\n  ".join(["the figures leave out these cases:", *report["wrong"]]))
    return 0
