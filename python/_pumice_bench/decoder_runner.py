"""Checks and times the decoders. Their processes compile side by side, and are timed one by one."""

from __future__ import annotations

import contextlib
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import torch

from _pumice_bench.case import dtype_name
from _pumice_bench.decoder_cases import EXPORTED, DecoderCase, decoder_cases
from _pumice_bench.decoder_models import DTYPE, Shape
from _pumice_bench.runner import (
    ERROR_BOUNDS,
    ROUNDS,
    BackEnd,
    Failure,
    Measurement,
    Outcome,
    is_right,
    relative_error,
)

WORKER = "_pumice_bench.decoder_worker"
# A process's own memory, a prompt's activations, and one module of the reference in float32.
WORKING_BYTES = 5 << 29
# pumice-run takes a median of its own, and loads the file anew each time.
EXPORTED_ROUNDS = 3


@dataclass
class _Trial:
    """One case on one back end. After its process has failed, it asks for nothing more."""

    back_end: BackEnd
    folder: Path
    failures: list[str] = field(default_factory=list)
    has_stopped: bool = False
    resident_bytes: int = 0
    # These are by the name of a mode. Only modes that are right have an error.
    errors: dict[str, float] = field(default_factory=dict)
    peak_bytes: dict[str, int] = field(default_factory=dict)
    seconds: dict[str, list[float]] = field(default_factory=dict)

    def ask(self, *request: Any) -> Any:
        if self.has_stopped:
            return None
        try:
            return self.back_end.ask(*request)
        except RuntimeError as error:
            self.failures.append(str(error))
            self.has_stopped = True
            return None

    def prepare(self, small: bool, index: int, is_judge: bool) -> None:
        self.resident_bytes = self.ask("select", small, index)
        if is_judge:
            self.save_reference()
        errors = self.ask("prepare", str(self.folder / self.back_end.name)) or {}
        self.failures += [f"{mode}: {error}" for mode, error in errors.items()]

    def save_reference(self) -> None:
        self.ask("save_reference", str(self.folder / "reference"))

    def check(self) -> None:
        if self.has_stopped:
            return
        judges, reference = ([each] for each in torch.load(self.folder / "reference"))
        for mode, logits in torch.load(self.folder / self.back_end.name).items():
            error = relative_error([logits], reference)
            if is_right(error, ERROR_BOUNDS[DTYPE], judges, reference):
                self.errors[mode] = error
            else:
                own = relative_error(judges, reference)
                self.failures.append(f"{mode}: relative error {error:.2g}, and eager's {own:.2g}")

    def fastest(self, exported: bool = False) -> tuple[str, float | None]:
        modes = [mode for mode in self.seconds if (mode == EXPORTED) == exported]
        if self.has_stopped or not modes:
            return "", None
        medians = {mode: statistics.median(self.seconds[mode]) for mode in modes}
        return min(medians.items(), key=lambda each: each[1])


def _label(case: DecoderCase) -> str:
    return f"{case.group}: {case.name} in {DTYPE}"


def _finish(case: DecoderCase, trials: list[_Trial]) -> Iterator[Outcome]:
    ours, *peers = trials
    if not (ours.folder / "reference").exists():  # the peer failed before it could judge
        ours.save_reference()
    for trial in trials if not ours.has_stopped else []:
        trial.check()
    # Without Pumice's time, a peer's is of no use.
    turns = [(trial, mode) for trial in trials for mode in trial.errors if ours.errors]
    for trial, mode in turns:
        trial.peak_bytes[mode] = trial.ask("warm_up", mode)
    is_exported = case.work == "exported"
    for trial, mode in turns * (EXPORTED_ROUNDS if is_exported else ROUNDS):
        trial.seconds.setdefault(mode, []).append(trial.ask("time_batch", mode))

    for trial in trials:
        kind = "wrong" if trial is ours else "peer_failed"
        yield from (Failure(kind, f"{_label(case)}: {each}") for each in trial.failures)
    mode, seconds = ours.fastest(is_exported)
    peer_mode, peer_seconds = peers[0].fastest() if peers else ("", None)
    if is_exported:
        peer_mode, peer_seconds = "none: Pumice's torch.compile", ours.fastest()[1]
    if seconds:
        yield Measurement(
            group=case.group,
            subgroup=case.subgroup,
            name=case.name,
            dtype=dtype_name(DTYPE),
            in_figure=not is_exported,
            seconds=seconds,
            peer_seconds=peer_seconds,
            ratio=peer_seconds and peer_seconds / seconds,
            error=ours.errors[mode],
            peak_bytes=ours.peak_bytes[mode],
            peer_peak_bytes=peers[0].peak_bytes[peer_mode] if peers and peer_mode else 0,
            unit="",
            amount=0,
            resident_bytes=ours.resident_bytes,
            peer_mode=peer_mode,
        )


class DecoderRunner:
    def __init__(self, small: bool, peer: str | None, memory: float, timeout: float) -> None:
        """`memory` is the bytes that each side may take. Without a peer, Pumice judges itself."""
        self.small = small
        self.sides = ["pumice", peer] if peer else ["pumice"]
        self.memory = memory
        self.timeout = timeout
        self.peer_device = ""

    def _bytes_of(self, models: list[list[DecoderCase]]) -> int:
        working = 0 if self.small else WORKING_BYTES
        return sum(case.shape.resident_bytes(case.cache_length) + working for case, *_ in models)

    def measure(self, cases: list[DecoderCase]) -> Iterator[Outcome]:
        models: dict[Shape, list[DecoderCase]] = {}
        for case in cases:
            models.setdefault(case.shape, []).append(case)
        wave: list[list[DecoderCase]] = []
        for model in models.values():
            if (needed := self._bytes_of([model])) > self.memory:
                why = f"it needs {needed / 1e9:.3g} GB, and a side has {self.memory / 1e9:.3g} GB"
                yield from (Failure("skipped", f"{_label(case)}: {why}") for case in model)
                continue
            if self._bytes_of([*wave, model]) > self.memory:
                yield from self._measure_together(wave)
                wave = []
            wave.append(model)
        if wave:
            yield from self._measure_together(wave)

    def _measure_together(self, models: list[list[DecoderCase]]) -> Iterator[Outcome]:
        start = partial(BackEnd, module=WORKER, timeout=self.timeout)
        processes = [[start(side) for side in self.sides] for _ in models]
        everyone = [back_end for sides in processes for back_end in sides]
        with ThreadPoolExecutor(len(everyone)) as pool:
            try:
                for cases in zip_longest(*models):
                    pairs = zip(cases, processes, strict=True)
                    yield from self._round(pool, {case: sides for case, sides in pairs if case})
            finally:
                list(pool.map(BackEnd.close, everyone))

    def _round(
        self, pool: ThreadPoolExecutor, cases: dict[DecoderCase, list[BackEnd]]
    ) -> Iterator[Outcome]:
        """One case of each model. None is timed until all have been prepared."""
        trials: dict[DecoderCase, list[_Trial]] = {}
        preparing = []
        with contextlib.ExitStack() as folders:
            for case, sides in cases.items():
                folder = Path(folders.enter_context(tempfile.TemporaryDirectory()))
                trials[case] = [
                    _Trial(side, folder)
                    for side in (sides[:1] if case.work == "exported" else sides)
                ]
                index = list(decoder_cases(self.small)).index(case)
                preparing += [
                    pool.submit(trial.prepare, self.small, index, trial is trials[case][-1])
                    for trial in trials[case]
                ]
            for each in preparing:
                each.result()
            for case, (ours, *peers) in trials.items():
                for peer in peers:
                    self.peer_device = self.peer_device or peer.ask("describe") or ""
                yield from _finish(case, [ours, *peers])
