"""The shader log: which kernels ran, and for how long."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pumice import _C
from pumice._files import typed_path
from pumice._text import format_table
from pumice._vulkan.devices import DeviceLike, existing_index


class Run(NamedTuple):
    name: str
    start_us: float
    duration_us: float


class KernelTotal(NamedTuple):
    name: str
    calls: int
    total_us: float


@dataclass
class Profile:
    """What `profile` recorded. It is filled in when the `with` block ends."""

    runs: list[Run] = field(default_factory=list)

    def kernels(self) -> list[KernelTotal]:
        """One entry for each kernel, the most costly first."""
        durations: dict[str, list[float]] = {}
        for run in self.runs:
            durations.setdefault(run.name, []).append(run.duration_us)
        totals = [KernelTotal(name, len(each), sum(each)) for name, each in durations.items()]
        return sorted(totals, key=lambda kernel: -kernel.total_us)

    def table(self) -> str:
        whole = sum(run.duration_us for run in self.runs) or 1
        rows = [
            [name, str(calls), f"{total:.1f}", f"{total / calls:.1f}", f"{total / whole:.0%}"]
            for name, calls, total in self.kernels()
        ]
        return format_table(["kernel", "count", "GPU us", "us each", "share"], rows)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for chrome://tracing or Perfetto."""
        events = [
            {"name": name, "cat": "kernel", "ph": "X", "ts": start, "dur": span, "pid": 0, "tid": 0}
            for name, start, span in self.runs
        ]
        typed_path(path).write_text(json.dumps({"traceEvents": events}))

    def __str__(self) -> str:
        return self.table()


@contextlib.contextmanager
def profile(device: DeviceLike = None) -> Iterator[Profile]:
    """Logs a device's kernels and transfers. They run one at a time, so each time is its own."""
    index = existing_index(device)
    log = Profile()
    opened_at = _C.open_log(index)
    try:
        yield log
    finally:
        log.runs = [Run(*run) for run in _C.close_log(index, opened_at)]
