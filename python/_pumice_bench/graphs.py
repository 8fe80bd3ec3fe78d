"""The groups that run on the graph engine. The peer runs eagerly, or as a CUDA graph."""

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

from _pumice_bench.case import Case, is_pumice
from _pumice_bench.models import Training, models, training

Runs = Callable[[torch.Tensor], torch.Tensor]
WARM_UP_CALLS = 3


def _compiled(model: nn.Module) -> Any:
    torch.compiler.reset()
    return torch.compile(model)


def _as_cuda_graph(model: nn.Module, images: torch.Tensor) -> Runs:
    """The CPU has no such thing, and runs eagerly."""
    if not images.is_cuda or is_pumice():
        return model
    for _ in range(WARM_UP_CALLS):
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

        self._folder = tempfile.TemporaryDirectory()
        path, given, self._output = (
            Path(self._folder.name, n) for n in ("m.pt2", "x.npy", "y.npy")
        )
        pumice.export(model, (images,), path)
        np.save(given, images.cpu().numpy())
        self._command: list[str | Path] = [
            Path(pumice.__file__).with_name("pumice-run"),
            path,
            "--input",
            given,
        ]

    def __call__(self, _: torch.Tensor) -> torch.Tensor:
        import numpy as np

        subprocess.run([*self._command, "--output", self._output], check=True)
        return torch.from_numpy(np.load(self._output))

    def seconds(self) -> float:
        return float(subprocess.check_output([*self._command, "--time"]).split()[0]) / 1000


def _start(
    ours: Callable[..., Runs], peers: Callable[..., Runs], model: nn.Module, images: torch.Tensor
) -> tuple[Runs, torch.Tensor]:
    return (ours if is_pumice() else peers)(model, images), images


def _variant(case: Case, how: str, ours: Callable[..., Runs], peers: Callable[..., Runs]) -> Case:
    name = case.name.replace("eager", how)
    return dataclasses.replace(case, name=name, start=partial(_start, ours, peers))


def compiled(small: bool) -> Iterator[Case]:
    for case in models(small):
        yield _variant(case, "compiled", lambda model, _: _compiled(model), lambda model, _: model)


def against_graphs(small: bool) -> Iterator[Case]:
    for how, ours in (("compiled", lambda model, _: _compiled(model)), ("pumice-run", _Exported)):
        for case in models(small):
            if case.subgroup == "batch 1":
                yield dataclasses.replace(
                    _variant(case, how, ours, _as_cuda_graph),
                    subgroup=how,
                    shows_memory=False,
                    times_itself=lambda run, _: (
                        run.seconds() if isinstance(run, _Exported) else None
                    ),
                )


def _start_training(start: Callable[..., tuple[Training]], *inputs: Any) -> tuple[Training]:
    (started,) = start(*inputs)
    if is_pumice():
        started.model = _compiled(started.model)
    return (started,)


def compiled_training(small: bool) -> Iterator[Case]:
    for case in training(small):
        yield dataclasses.replace(case, start=partial(_start_training, case.start))
