"""Models at batch 1, against Inductor's kernels in a CUDA graph, which takes its host time away."""

from __future__ import annotations

import dataclasses
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from _pumice_bench.case import CALLS_UNTIL_REPLAY, Case, is_pumice
from _pumice_bench.models import models

Runs = Callable[[torch.Tensor], torch.Tensor]


def _compiled(model: nn.Module) -> Any:
    torch.compiler.reset()
    return torch.compile(model)


def _as_cuda_graph(model: nn.Module, images: torch.Tensor) -> Runs:
    """The CPU has no such thing, and runs eagerly, as the reference in float32 does."""
    if not images.is_cuda or images.dtype == torch.float32:
        return model
    model = _compiled(model)
    for _ in range(CALLS_UNTIL_REPLAY):
        model(images)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result: torch.Tensor = model(images)

    # The default argument keeps the weights alive.
    def replay(_: torch.Tensor, model: nn.Module = model) -> torch.Tensor:
        graph.replay()
        return result

    return replay


class _Exported:
    """pumice-run, in a process of its own."""

    def __init__(self, model: nn.Module, images: torch.Tensor) -> None:
        import numpy as np

        import pumice
        from _pumice_launcher import RUNNER

        self._folder = tempfile.TemporaryDirectory()
        path, given, self._output = (
            Path(self._folder.name, n) for n in ("m.pt2", "x.npy", "y.npy")
        )
        pumice.export(model, (images,), path)
        np.save(given, images.cpu().numpy())
        self._command: list[str | Path] = [RUNNER, path, "--input", given]

    def __call__(self, _: torch.Tensor) -> torch.Tensor:
        import numpy as np

        subprocess.run([*self._command, "--output", self._output], check=True)
        return torch.from_numpy(np.load(self._output))

    def seconds(self) -> float:
        return float(subprocess.check_output([*self._command, "--time"]).split()[0]) / 1000


def _start(
    ours: Callable[..., Runs], model: nn.Module, images: torch.Tensor
) -> tuple[Runs, torch.Tensor]:
    return (ours if is_pumice() else _as_cuda_graph)(model, images), images


def against_graphs(small: bool) -> Iterator[Case]:
    for how, ours in (("compiled", lambda model, _: _compiled(model)), ("pumice-run", _Exported)):
        for case in models(small):
            if case.subgroup == "batch 1":
                yield dataclasses.replace(
                    case,
                    name=case.name.replace("eager", how),
                    start=partial(_start, ours),
                    subgroup=how,
                    shows_memory=False,
                    times_itself=lambda run, _: (
                        run.seconds() if isinstance(run, _Exported) else None
                    ),
                )
