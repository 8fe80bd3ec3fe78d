"""One back end's process. It answers a line of JSON on standard input with one on its output."""

from __future__ import annotations

import copy
import functools
import json
import os
import sys
import time
import warnings
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from _pumice_bench.groups import cases_of

# A timed batch is long enough that synchronising is a small part of it.
BATCH_SECONDS = 0.02


def _results(value: Any) -> list[torch.Tensor]:
    return [torch.as_tensor(leaf).cpu() for leaf in tree_leaves(value)]


class Worker:
    def __init__(self, device: str) -> None:
        if device == "vulkan":
            warnings.filterwarnings("ignore", "importing pumice makes Vulkan")
            import pumice  # noqa: F401
        self.device = device
        self.module = getattr(torch, device)
        self.cases = functools.cache(cases_of)
        self.inputs: list[Any] = []

    def describe(self) -> str:
        name = "the CPU" if self.device == "cpu" else self.module.get_device_name()
        return f"{name}, PyTorch {torch.__version__}"

    def _moved(self, values: Any, dtype: torch.dtype) -> list[Any]:
        return [x if isinstance(x, list) else x.to(dtype).to(self.device) for x in values]

    def prepare(self, group: str, small: bool, index: int, path: str) -> dict[str, int]:
        """Runs a case once and saves its results. Returns its bytes moved and its peak memory."""
        self.case = self.cases(group, small)[index]
        self.inputs = []
        torch.manual_seed(0)
        self.inputs = self._moved(self.case.make_inputs(), self.case.dtype)
        if self.device != "cpu":
            self.module.reset_peak_memory_stats()
        results = _results(self.case.run(*self.inputs))
        torch.save(results, path)
        tensors = [x for x in self.inputs + results if isinstance(x, torch.Tensor)]
        return {
            "bytes": sum(tensor.nbytes for tensor in tensors),
            "peak_bytes": 0 if self.device == "cpu" else self.module.max_memory_allocated(),
        }

    def save_reference(self, path: str) -> None:
        """The prepared case's results in full float32, on the same values."""
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            wide = self._moved(copy.deepcopy(self.inputs), torch.float32)
            torch.save(_results(self.case.run(*wide)), path)

    def warm_up(self) -> None:
        self.calls = 2
        self.calls = self.case.calls or max(2, round(BATCH_SECONDS / self.time_batch()))
        self.time_batch()

    def time_batch(self) -> float:
        """Seconds a call."""
        run, inputs = self.case.run, self.inputs
        self.module.synchronize()
        start = time.perf_counter()
        for _ in range(self.calls):
            run(*inputs)
        self.module.synchronize()
        return (time.perf_counter() - start) / self.calls


def serve(device: str) -> None:
    # Whatever a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    torch.set_grad_enabled(False)
    worker = Worker(device)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=answers)


if __name__ == "__main__":
    serve(sys.argv[1])
