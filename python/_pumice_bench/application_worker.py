"""The process that holds one application on one back end."""

from __future__ import annotations

import copy
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from _pumice_bench.applications import applications, started
from _pumice_bench.case import CALLS_UNTIL_REPLAY
from _pumice_bench.model_worker import UNCOMPILED, ModelWorker
from _pumice_bench.training import Training
from _pumice_bench.worker import serve


def _on_host(results: Any) -> list[torch.Tensor]:
    """The next replay of a CUDA graph overwrites its results."""
    return [each.to("cpu", torch.float32, copy=True) for each in tree_leaves(results)]


class ApplicationWorker(ModelWorker):
    def select(self, small: bool, name: str) -> int:
        self.case = next(case for case in applications(small) if case.name == name)
        self.model, self.arguments = started(self.case, self.device)
        recipe = self.case.recipe
        self.training = recipe and Training(recipe, self.model, *self.arguments)
        compiled = torch.compile(self.model, mode=None if recipe else "reduce-overhead")
        # The CPU is only eager, as in the other groups.
        self.modes = {"eager": self.model} if self.name == "cpu" else {"compiled": compiled}
        if self.name == "pumice":
            self.modes[UNCOMPILED] = self.model
        self.release_memory()
        return 0

    def start(self, mode: str) -> Callable[[], object]:
        if not self.training:
            return partial(self.modes[mode], *self.arguments)
        self.training.forward = self.modes[mode]
        return self.training.step

    def results(self, forward: Callable[..., Any]) -> list[torch.Tensor]:
        if not self.training:
            return _on_host(forward(*self.arguments))
        self.training.forward = forward
        return _on_host(self.training.loss_and_gradient())

    def save_reference(self, path: str) -> None:
        """Eager mode's results as they are, and in full float32 on the same values."""
        rounded = self.results(self.model)
        model = copy.deepcopy(self.model).float()
        arguments = [each.float() if each.is_floating_point() else each for each in self.arguments]
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            if recipe := self.case.recipe:
                exact = Training(recipe, model, *arguments).loss_and_gradient(may_autocast=False)
            else:
                exact = model(*arguments)
        torch.save((rounded, _on_host(exact)), path)
        del model, exact
        self.release_memory()

    def prepare(self, path: str) -> dict[str, str]:
        """Saves each mode's results by its name. It leaves the weights as they are."""
        results = {}
        for mode, forward in self.modes.items():
            start = time.perf_counter()
            results[mode] = self.results(forward)
            if forward is not self.model:
                self.first_call = time.perf_counter() - start
            for _ in range(CALLS_UNTIL_REPLAY):
                if self.training:
                    self.training.backward()  # with dropout, which is another graph
                else:
                    results[mode] = self.results(forward)
        torch.save(results, path)
        self.release_memory()
        return {}


if __name__ == "__main__":
    serve(ApplicationWorker, sys.argv[1])
