"""Checks and times each case on two back ends, which take turns."""

from __future__ import annotations

import contextlib
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from _pumice_bench.case import NO_MATRIX_UNITS, Case, dtype_name
from pumice_launch._process import is_launched, without_launch

ROUNDS = 7

# A result is right if its relative error is within these, or no more than twice the judge's own.
ERROR_BOUNDS = {torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3, torch.int8: 0}


class WrongResultError(RuntimeError):
    pass


class PeerFailedError(RuntimeError):
    pass


@dataclass
class Measurement:
    group: str
    subgroup: str
    name: str
    dtype: str
    in_figure: bool
    seconds: float
    peer_seconds: float | None  # None if only Pumice was timed
    ratio: float | None
    error: float
    peak_bytes: int
    peer_peak_bytes: int
    # What `amount` counts, and whose ceiling applies: "bytes", a dtype's operations, or nothing.
    unit: str
    amount: int
    share: float | None = None
    # Of a decoder: its weights and cache, and how the peer ran it fastest.
    resident_bytes: int = 0
    peer_mode: str = ""
    # Of an application: Pumice's eager mode, and each side's first call.
    eager_seconds: float | None = None
    compile_seconds: float | None = None
    peer_compile_seconds: float | None = None


@dataclass
class Failure:
    """A case that has no figure. `kind` is the list of the report that takes the message."""

    kind: str
    message: str


Outcome = Measurement | Failure


class BackEnd:
    """A worker's process. Neither Vulkan back end may fall back to the CPU."""

    def __init__(
        self,
        name: str,
        python: Path | None = None,
        limits: str = "",
        module: str = "_pumice_bench.worker",
        timeout: float | None = None,
    ) -> None:
        """A process that takes more than `timeout` seconds to answer, or to end, is killed."""
        self.name = name
        self.limits = limits
        self._timeout = timeout
        self._command = [python or sys.executable, "-m", module, name]
        self._variables = {
            **(os.environ if name == "pumice" else without_launch(os.environ)),
            "PUMICE_AUTOLOAD": "0",
            "PUMICE_FALLBACK": "error",
            "TORCHVULKAN_STRICT": "1",
        }
        if limits:
            self._variables["PUMICE_LIMITS"] = f"{os.environ.get('PUMICE_LIMITS', '')},{limits}"
        if python:  # It gets this package, and none of those installed beside it.
            self._copy = tempfile.TemporaryDirectory()
            shutil.copytree(Path(__file__).parent, Path(self._copy.name, "_pumice_bench"))
            self._variables["PYTHONPATH"] = self._copy.name
        self._start()

    def _start(self) -> None:
        self._has_stopped = False
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._variables,
            text=True,
        )

    def restart_if_stopped(self) -> None:
        if self._has_stopped:
            self.close()
            self._start()

    def send(self, *request: Any) -> None:
        with contextlib.suppress(OSError):  # a broken pipe, which `receive` reports
            print(json.dumps(request), file=self._process.stdin, flush=True)

    @contextlib.contextmanager
    def _deadline(self) -> Iterator[threading.Event]:
        is_late = threading.Event()

        def kill() -> None:
            is_late.set()
            self._process.kill()

        timer = threading.Timer(self._timeout or threading.TIMEOUT_MAX, kill)
        timer.start()
        try:
            yield is_late
        finally:
            timer.cancel()

    def receive(self) -> Any:
        assert self._process.stdout is not None
        with self._deadline() as is_late:
            answer = self._process.stdout.readline()
        if not answer:
            self._has_stopped = True
            if is_late.is_set():
                raise RuntimeError(f"the {self.name} process gave no answer in {self._timeout:g} s")
            raise RuntimeError(f"the {self.name} process stopped; its error is above")
        return json.loads(answer)

    def ask(self, *request: Any) -> Any:
        self.send(*request)
        return self.receive()

    def close(self) -> None:
        with self._deadline():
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


def is_right(
    error: float, bound: float, judges: list[torch.Tensor], reference: list[torch.Tensor]
) -> bool:
    return error <= bound or (error < math.inf and error <= 2 * relative_error(judges, reference))


def _checked_error(case: Case, paths: list[str]) -> float:
    results, judges, reference = (torch.load(path, mmap=True) for path in paths)
    error = relative_error(results, reference)
    if is_right(error, case.error_bound or ERROR_BOUNDS[case.dtype], judges, reference):
        return error
    raise WrongResultError(f"{case.name} in {case.dtype} is wrong: relative error {error:.2g}")


def _has_cuda() -> bool:
    """Under `pumice launch`, only another process can tell."""
    if not is_launched():
        return torch.cuda.device_count() > 0
    command = [sys.executable, "-c", "import sys, torch; sys.exit(not torch.cuda.device_count())"]
    return subprocess.run(command, env=without_launch(os.environ)).returncode == 0


def default_peer() -> str:
    return "cuda" if _has_cuda() else "cpu"


class Comparison:
    """Pumice beside a peer. Results are judged by CUDA where that is present, or else by the CPU.

    That is also the peer, unless `torchvulkan` names the Python of an environment that has it.
    """

    def __init__(self, small: bool, torchvulkan: Path | None = None) -> None:
        self.small = small
        self.ours = BackEnd("pumice")
        self.judge = BackEnd(default_peer())
        self.peer = BackEnd("torchvulkan", torchvulkan) if torchvulkan else self.judge

    def close(self) -> None:
        for back_end in {self.ours, self.judge, self.peer}:
            back_end.close()

    def _prepare(self, group: str, index: int, case: Case) -> tuple[float, Any, Any]:
        request = ("prepare", group, self.small, index)
        # Windows removes no file that an exception's frames still have mapped.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            paths = [str(Path(folder, name)) for name in ("result", "judge", "reference")]
            self.ours.send(*request, paths[0])
            theirs = self.judge.ask(*request, paths[1])
            self.judge.ask("save_reference", paths[2])
            ours = self.ours.receive()
            error = _checked_error(case, paths)
            if self.peer is not self.judge:
                try:
                    theirs = self.peer.ask(*request, paths[0])
                    _checked_error(case, paths)
                except RuntimeError as reason:
                    self.peer.restart_if_stopped()
                    raise PeerFailedError(f"{case.name}: {reason}") from None
        return error, ours, theirs

    def measure(self, group: str, index: int, case: Case) -> Measurement:
        if case.limits != self.ours.limits:  # a process reads them once
            self.ours.close()
            self.ours = BackEnd("pumice", limits=case.limits)
        error, ours, theirs = self._prepare(group, index, case)
        both = ((self.ours, False), (self.ours, True) if case.baseline else (self.peer, False))
        for side, is_baseline in both:
            side.ask("warm_up", is_baseline)
        rounds = [
            [side.ask("time_batch", is_baseline) for side, is_baseline in both]
            for _ in range(ROUNDS)
        ]
        seconds, peer_seconds = map(statistics.median, zip(*rounds, strict=True))
        is_widened = case.limits == NO_MATRIX_UNITS and case.dtype.is_floating_point
        computed_as = torch.float32 if is_widened else case.dtype
        unit = dtype_name(computed_as) if case.operations else "bytes"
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
