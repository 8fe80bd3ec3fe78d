"""A language model's exported file, with its cache as state, in pumice-run."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import nn

from _pumice_bench.decoder_cases import CHECKED_STEPS, DecoderCase
from _pumice_bench.decoder_models import seeded_model, seeded_tokens


class _LastLogits(nn.Module):
    def __init__(self, model: Any, cache_length: int) -> None:
        from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

        super().__init__()
        model.generation_config.cache_implementation = "static"
        self.decoder = TorchExportableModuleForDecoderOnlyLM(model, 1, cache_length).model

    def forward(self, tokens: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.decoder(input_ids=tokens, cache_position=positions)
        return logits[:, -1].float()  # .npy has no bfloat16


class ExportedDecoder:
    """One file takes a prompt and then the checked steps, of which the last is timed."""

    def __init__(self, case: DecoderCase) -> None:
        import numpy as np

        import pumice
        from _pumice_launcher import RUNNER

        self._folder = tempfile.TemporaryDirectory()
        folder = Path(self._folder.name)
        tokens = seeded_tokens(case.shape, case.cache_length, "cpu")
        length = torch.export.Dim("length", min=1, max=case.cache_length)
        pumice.export(
            _LastLogits(seeded_model(case.shape, "cpu"), case.cache_length).eval(),
            (tokens[:, :2].clone(), torch.arange(2)),
            folder / "model.pt2",
            dynamic_shapes=({1: length}, {0: length}),
        )
        self._command: list[str | Path] = [RUNNER, folder / "model.pt2", "--input"]
        runs = torch.arange(case.keys).split([case.keys - CHECKED_STEPS, *[1] * CHECKED_STEPS])
        for number, positions in enumerate(runs):
            for name, values in (("tokens", tokens[:, positions]), ("positions", positions)):
                np.save(path := folder / f"{name}{number}.npy", values.numpy())
                self._command.append(path)
        outputs = [folder / f"logits{number}.npy" for number in range(len(runs))]
        subprocess.run([*self._command, "--output", *outputs], check=True)
        self.logits = torch.cat([torch.from_numpy(np.load(path)) for path in outputs[1:]])

    def seconds(self) -> float:
        return float(subprocess.check_output([*self._command, "--time"]).split()[0]) / 1000
