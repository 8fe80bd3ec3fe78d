"""What the processes that each hold one model share. `side_by_side` drives them."""

from __future__ import annotations

import gc
import math
import time
from collections.abc import Callable

from _pumice_bench.worker import DeviceWorker

WARM_UP_SECONDS = 0.25
BATCH_SECONDS = 0.05
# Modes of Pumice's process that are reported beside its torch.compile.
EXPORTED = "pumice-run"
UNCOMPILED = "uncompiled"


class ModelWorker(DeviceWorker):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name
        self.first_call: float | None = None
        self.calls: dict[str, int] = {}

    def start(self, mode: str) -> Callable[[], object]:
        """What is timed."""
        raise NotImplementedError

    def compile_seconds(self) -> float | None:
        return self.first_call

    def empty_cache(self) -> None:
        """Other processes share the device."""
        if self.device != "cpu":
            self.module.empty_cache()

    def release_memory(self) -> None:
        gc.collect()
        self.empty_cache()

    def _seconds_a_call(self, mode: str, calls: int) -> float:
        run = self.start(mode)
        self.module.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            run()
        self.module.synchronize()
        return (time.perf_counter() - start) / calls

    def warm_up(self, mode: str) -> int:
        """Returns the peak memory, where that is known."""
        self._seconds_a_call(mode, 1)  # an optimizer has no state until its first step ends
        if self.device != "cpu":
            self.module.reset_peak_memory_stats()
        calls = math.ceil(WARM_UP_SECONDS / self._seconds_a_call(mode, 1))
        self.calls[mode] = max(2, round(BATCH_SECONDS / self._seconds_a_call(mode, max(calls, 1))))
        return 0 if self.device == "cpu" else int(self.module.max_memory_allocated())

    def time_batch(self, mode: str) -> float:
        return self._seconds_a_call(mode, self.calls[mode])
