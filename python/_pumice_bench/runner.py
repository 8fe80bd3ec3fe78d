"""Checks and times each case on two back ends, which take turns."""

from __future__ import annotations

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from _pumice_bench.case import Case, dtype_name

ROUNDS = 7

# A result is right if its relative error is within these, or no more than twice the peer's own.
ERROR_BOUNDS = {torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}


class WrongResultError(RuntimeError):
    pass


@dataclass
class Measurement:
    group: str
    subgroup: str
    name: str
    dtype: str
    in_figure: bool
    seconds: float
    peer_seconds: float
    ratio: float
    error: float
    peak_bytes: int
    peer_peak_bytes: int
    # What `amount` counts, and whose ceiling applies: "bytes", a dtype's operations, or nothing.
    unit: str
    amount: int
    share: float | None = None


class BackEnd:
    def __init__(self, device: str) -> None:
        self.device = device
        variables = {**os.environ, "PUMICE_AUTOLOAD": "0", "PUMICE_FALLBACK": "error"}
        self._process = subprocess.Popen(
            [sys.executable, "-m", "_pumice_bench.worker", device],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=variables,
            text=True,
        )

    def send(self, *request: Any) -> None:
        print(json.dumps(request), file=self._process.stdin, flush=True)

    def receive(self) -> Any:
        assert self._process.stdout is not None
        if not (answer := self._process.stdout.readline()):
            raise RuntimeError(f"the {self.device} process stopped; its error is above")
        return json.loads(answer)

    def ask(self, *request: Any) -> Any:
        self.send(*request)
        return self.receive()

    def close(self) -> None:
        self._process.communicate()


def relative_error(results: list[torch.Tensor], reference: list[torch.Tensor]) -> float:
    errors = []
    for got, wanted in zip(results, reference, strict=True):
        if got.shape != wanted.shape:
            errors.append(math.inf)
        elif wanted.is_floating_point():
            errors.append(
                ((got.float() - wanted).norm() / wanted.norm())
                .nan_to_num(math.inf, math.inf)
                .item()
            )
        else:
            errors.append(0.0 if torch.equal(got, wanted) else math.inf)
    return max(errors)


class Comparison:
    """Pumice beside a peer: "cuda" or "cpu"."""

    def __init__(self, peer: str, small: bool) -> None:
        self.small = small
        self.ours, self.peer = BackEnd("vulkan"), BackEnd(peer)

    def close(self) -> None:
        self.ours.close()
        self.peer.close()

    def _prepare(self, group: str, index: int, case: Case) -> tuple[float, Any, Any]:
        with tempfile.TemporaryDirectory() as folder:
            paths = [str(Path(folder, name)) for name in ("ours", "peer", "reference")]
            self.ours.send("prepare", group, self.small, index, paths[0])
            theirs = self.peer.ask("prepare", group, self.small, index, paths[1])
            self.peer.ask("save_reference", paths[2])
            ours = self.ours.receive()
            results, peer_results, reference = (torch.load(path, mmap=True) for path in paths)
            error = relative_error(results, reference)
            is_right = error <= ERROR_BOUNDS[case.dtype] or (
                error < math.inf and error <= 2 * relative_error(peer_results, reference)
            )
        if not is_right:
            raise WrongResultError(
                f"{case.name} in {case.dtype} is wrong: relative error {error:.2g}"
            )
        return error, ours, theirs

    def measure(self, group: str, index: int, case: Case) -> Measurement:
        error, ours, theirs = self._prepare(group, index, case)
        both = (self.ours, self.peer)
        for back_end in both:
            back_end.ask("warm_up")
        rounds = [[back_end.ask("time_batch") for back_end in both] for _ in range(ROUNDS)]
        seconds, peer_seconds = map(statistics.median, zip(*rounds, strict=True))
        unit = dtype_name(case.dtype) if case.operations else "bytes"
        return Measurement(
            group=group,
            subgroup=case.subgroup,
            name=case.name,
            dtype=dtype_name(case.dtype),
            in_figure=case.in_figure,
            seconds=seconds,
            peer_seconds=peer_seconds,
            ratio=peer_seconds / seconds,
            error=error,
            peak_bytes=ours["peak_bytes"],
            peer_peak_bytes=theirs["peak_bytes"],
            unit=unit if case.has_ceiling else "",
            amount=case.operations or ours["bytes"],
        )
