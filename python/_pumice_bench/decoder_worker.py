"""The process that holds one language model on one back end, for all of that model's cases."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable

import torch
from torch._dynamo.utils import counters

from _pumice_bench.decoder import Decoder
from _pumice_bench.decoder_cases import DecoderCase, Mode, decoder_cases, modes_of
from _pumice_bench.exported_decoder import ExportedDecoder
from _pumice_bench.model_worker import EXPORTED, ModelWorker
from _pumice_bench.worker import serve


class DecoderWorker(ModelWorker):
    decoder: Decoder
    case: DecoderCase
    exported: ExportedDecoder

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.runs: dict[str, tuple[Mode, Callable[[], object]]] = {}
        self.without_cuda_graphs: set[tuple[Mode, bool]] = set()

    def select(self, small: bool, name: str) -> int:
        """Returns the bytes of the weights and the cache."""
        self.case = next(case for case in decoder_cases(small) if case.name == name)
        self.runs = {}
        if not hasattr(self, "decoder"):
            self.decoder = Decoder(self.case.shape, self.case.cache_length, self.device)
        return self.decoder.resident_bytes()

    def save_reference(self, path: str) -> None:
        torch.save(self.decoder.plain_logits(self.case.checked_positions), path)
        self.release_memory()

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
        if self.case.is_exported:
            self.exported = ExportedDecoder(self.case)
            logits[EXPORTED] = self.exported.logits
        torch.save(logits, path)
        self.release_memory()
        return errors

    def _name_of(self, mode: Mode, skipped_cuda_graphs: bool) -> str:
        """Inductor says only once, as it compiles, that a graph cannot be a CUDA graph."""
        graph = (mode, self.case.work == "prompt")
        if skipped_cuda_graphs:
            self.without_cuda_graphs.add(graph)
        return mode.name + (", without CUDA graphs" if graph in self.without_cuda_graphs else "")

    def start(self, mode: str) -> Callable[[], object]:
        settings, run = self.runs[mode]
        self.decoder.use_experts(settings.experts)
        return run

    def warm_up(self, mode: str) -> int:
        return 0 if mode == EXPORTED else super().warm_up(mode)  # pumice-run warms itself up

    def time_batch(self, mode: str) -> float:
        return self.exported.seconds() if mode == EXPORTED else super().time_batch(mode)


if __name__ == "__main__":
    serve(DecoderWorker, sys.argv[1])
