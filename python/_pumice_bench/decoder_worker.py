"""The process that holds one language model on one back end, for all of that model's cases."""

from __future__ import annotations

import gc
import sys
import time
import traceback
from collections.abc import Callable

import torch
from torch._dynamo.utils import counters

from _pumice_bench.decoder import Decoder
from _pumice_bench.decoder_cases import EXPORTED, DecoderCase, Mode, decoder_cases, modes_of
from _pumice_bench.exported_decoder import ExportedDecoder
from _pumice_bench.worker import DeviceWorker, serve

WARM_UP_SECONDS = 0.25
BATCH_SECONDS = 0.05


def _seconds_a_call(run: Callable[[], object], at_least: float) -> float:
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < at_least or not calls:
        run()
        calls += 1
    return elapsed / calls


class DecoderWorker(DeviceWorker):
    decoder: Decoder
    case: DecoderCase
    exported: ExportedDecoder

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name
        self.runs: dict[str, tuple[Mode, Callable[[], object]]] = {}
        self.without_cuda_graphs: set[tuple[Mode, bool]] = set()

    def select(self, small: bool, index: int) -> int:
        """Returns the bytes of the weights and the cache."""
        self.case, self.runs = list(decoder_cases(small))[index], {}
        if not hasattr(self, "decoder"):
            self.decoder = Decoder(self.case.shape, self.case.cache_length, self.device)
        return self.decoder.resident_bytes()

    def save_reference(self, path: str) -> None:
        torch.save(self.decoder.plain_logits(self.case.checked_positions), path)
        self._release_memory()

    def prepare(self, path: str) -> dict[str, str]:
        """Saves each mode's logits by its name. Returns the errors of those that failed."""
        logits, errors = {}, {}
        for mode in modes_of(self.name, self.case.shape):
            skips = counters["inductor"]["cudagraph_skips"]
            try:
                work = self.decoder.prepare(self.case, mode)
                work.run()
            except Exception as error:
                traceback.print_exc()
                errors[mode.name] = f"{type(error).__name__}: {error}".splitlines()[0]
                continue
            name = self._name_of(mode, counters["inductor"]["cudagraph_skips"] > skips)
            logits[name], self.runs[name] = work.logits, (mode, work.run)
        if self.case.work == "exported":
            self.exported = ExportedDecoder(self.case)
            logits[EXPORTED] = self.exported.logits
        torch.save(logits, path)
        self._release_memory()
        return errors

    def _name_of(self, mode: Mode, skipped_cuda_graphs: bool) -> str:
        """Inductor says only once, as it compiles, that a graph cannot be a CUDA graph."""
        graph = (mode, self.case.work == "prompt")
        if skipped_cuda_graphs:
            self.without_cuda_graphs.add(graph)
        return mode.name + (", without CUDA graphs" if graph in self.without_cuda_graphs else "")

    def _release_memory(self) -> None:
        """Other processes share the device."""
        gc.collect()
        if self.device != "cpu":
            self.module.empty_cache()

    def _start(self, name: str) -> Callable[[], object]:
        mode, run = self.runs[name]
        self.decoder.use_experts(mode.experts)
        self.module.synchronize()
        return run

    def warm_up(self, name: str) -> int:
        """Returns the peak memory, where that is known."""
        if name == EXPORTED:  # which warms itself up
            return 0
        run = self._start(name)
        if self.device != "cpu":
            self.module.reset_peak_memory_stats()
        _seconds_a_call(run, WARM_UP_SECONDS)
        return 0 if self.device == "cpu" else int(self.module.max_memory_allocated())

    def time_batch(self, name: str) -> float:
        if name == EXPORTED:
            return self.exported.seconds()
        return _seconds_a_call(self._start(name), BATCH_SECONDS)


if __name__ == "__main__":
    serve(DecoderWorker, sys.argv[1])
