"""One back end's process. It answers a line of JSON on standard input with one on its output."""

from __future__ import annotations

import copy
import functools
import gc
import importlib
import json
import os
import sys
import time
import warnings
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from _pumice_bench.case import is_pumice
from _pumice_bench.groups import cases_of

# A timed batch is long enough that synchronising is a small part of it.
BATCH_SECONDS = 0.02


def _results(value: Any) -> list[torch.Tensor]:
    return [torch.as_tensor(leaf).cpu() for leaf in tree_leaves(value)]


class DeviceWorker:
    def __init__(self, name: str) -> None:
        """`name` is a device that PyTorch has, or a package that adds "vulkan"."""
        self.device = name if name in ("cpu", "cuda") else "vulkan"
        if self.device == "vulkan":
            warnings.filterwarnings("ignore", "importing pumice makes Vulkan")
            # torchvulkan's strict mode lets a dtype that the device lacks through with a warning.
            warnings.filterwarnings("error", "torchvulkan.*back to CPU")
            importlib.import_module(name)
        if name == "pumice":  # which is "cuda" under `pumice launch`
            self.device = torch._C._get_privateuse1_backend_name()
        self.module = getattr(torch, self.device)

    def describe(self) -> str:
        name = "the CPU" if self.device == "cpu" else self.module.get_device_name()
        return f"{name}, PyTorch {torch.__version__}"


class Worker(DeviceWorker):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.cases = functools.cache(cases_of)
        self.arguments: tuple[Any, ...] = ()
        self.baseline_arguments: tuple[Any, ...] = ()
        self.calls: dict[bool, int] = {}

    def _arguments(self, *dtypes: torch.dtype, start: Any = None) -> tuple[Any, ...]:
        """The case's seeded inputs, cast to each of `dtypes` in turn, and started on the device."""

        def moved(value: Any) -> Any:
            if isinstance(value, list):
                return value
            if is_module := isinstance(value, torch.nn.Module):
                value = copy.deepcopy(value)  # a module moves in place
            if self.case.casts_inputs and (is_module or value.is_floating_point()):
                value = functools.reduce(lambda x, dtype: x.to(dtype), dtypes, value)
            return value.to(self.device)

        return tuple((start or self.case.start)(*map(moved, self.host_inputs)))

    def prepare(self, group: str, small: bool, index: int, path: str) -> dict[str, int]:
        """Runs a case and saves its results. Returns its bytes moved and its peak memory."""
        self.case = self.cases(group, small)[index]
        self.arguments = self.baseline_arguments = ()
        gc.collect()
        torch.set_float32_matmul_precision(self.case.precision if is_pumice() else "highest")
        if is_pumice():
            torch.backends.cuda.matmul.allow_fp16_accumulation = self.case.sums_in_float16
        torch.manual_seed(0)
        self.host_inputs = self.case.make_inputs()
        self.arguments = self._arguments(self.case.dtype)
        results = _results((self.case.checked or self.case.run)(*self.arguments))
        torch.save(results, path)
        tensors = [x for x in (*self.arguments, *results) if isinstance(x, torch.Tensor)]
        return {"bytes": sum(tensor.nbytes for tensor in tensors), "peak_bytes": self._peak_bytes()}

    def _peak_bytes(self) -> int:
        if self.device == "cpu" or not self.case.shows_memory:
            return 0
        self.module.reset_peak_memory_stats()
        for _ in range(2):  # an optimizer has no state until its first step ends
            self.case.run(*self.arguments)
        return int(self.module.max_memory_allocated())

    def save_reference(self, path: str) -> None:
        """The prepared case's results in full float32, on the same values."""
        run = self.case.reference or self.case.checked or self.case.run
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            torch.save(_results(run(*self._arguments(self.case.dtype, torch.float32))), path)

    def warm_up(self, is_baseline: bool) -> None:
        if is_baseline:
            self.baseline_arguments = self._arguments(self.case.dtype, start=self.case.baseline)
            self.case.run(*self.baseline_arguments)  # which compiles its kernel
        self.calls[is_baseline] = 2
        self.calls[is_baseline] = self.case.calls or max(
            2, round(BATCH_SECONDS / self.time_batch(is_baseline))
        )
        self.time_batch(is_baseline)

    def time_batch(self, is_baseline: bool) -> float:
        """Seconds a call."""
        run, calls = self.case.run, self.calls[is_baseline]
        arguments = self.baseline_arguments if is_baseline else self.arguments
        self.module.synchronize()
        if seconds := self.case.times_itself(*arguments):
            return seconds
        start = time.perf_counter()
        for _ in range(calls):
            run(*arguments)
        self.module.synchronize()
        return (time.perf_counter() - start) / calls


def serve(kind: type[DeviceWorker], name: str) -> None:
    # Whatever a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    torch.set_grad_enabled(False)
    torch.serialization.set_crc32_options(False)
    worker = kind(name)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=answers)


if __name__ == "__main__":
    serve(Worker, sys.argv[1])
