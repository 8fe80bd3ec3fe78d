"""Checks and times large models. Their processes compile side by side, and are timed one by one."""

from __future__ import annotations

import contextlib
import statistics
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from _pumice_bench.applications import Application
from _pumice_bench.case import dtype_name
from _pumice_bench.decoder_cases import DecoderCase
from _pumice_bench.model_worker import EXPORTED, UNCOMPILED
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

ModelCase = DecoderCase | Application
# pumice-run takes a median of its own, and loads the file anew each time.
EXPORTED_ROUNDS = 3
# A reference in float32 takes more memory than its case is given.
_one_reference_at_a_time = threading.Lock()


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

    def prepare(self, small: bool, case: ModelCase, is_judge: bool) -> None:
        self.resident_bytes = self.ask("select", small, case.name)
        errors = self.ask("prepare", str(self.folder / self.back_end.name)) or {}
        self.failures += [f"{mode}: {error}" for mode, error in errors.items()]
        if is_judge:
            self.save_reference()

    def save_reference(self) -> None:
        with _one_reference_at_a_time:
            self.ask("save_reference", str(self.folder / "reference"))

    def check(self, bound: float) -> None:
        if self.has_stopped:
            return
        judges, reference = map(tree_leaves, torch.load(self.folder / "reference"))
        for mode, results in torch.load(self.folder / self.back_end.name).items():
            error = relative_error(tree_leaves(results), reference)
            if is_right(error, bound, judges, reference):
                self.errors[mode] = error
            else:
                own = relative_error(judges, reference)
                self.failures.append(f"{mode}: relative error {error:.2g}, and eager's {own:.2g}")

    def median(self, mode: str) -> float | None:
        is_timed = mode in self.seconds and not self.has_stopped
        return statistics.median(self.seconds[mode]) if is_timed else None

    def fastest(self) -> str:
        modes = [mode for mode in self.seconds if mode not in (EXPORTED, UNCOMPILED)]
        return min(modes, key=lambda mode: self.median(mode) or 0, default="")


def _label(case: ModelCase) -> str:
    return f"{case.group}: {case.name} in {case.dtype}"


def _finish(case: ModelCase, trials: list[_Trial]) -> Iterator[Outcome]:
    ours, *peers = trials
    if not (ours.folder / "reference").exists():  # the peer failed before it could judge
        ours.save_reference()
    for trial in trials if not ours.has_stopped else []:
        trial.check(ERROR_BOUNDS[case.dtype])
    # Without Pumice's time, a peer's is of no use.
    turns = [(trial, mode) for trial in trials for mode in trial.errors if ours.errors]
    for trial, mode in turns:
        trial.peak_bytes[mode] = trial.ask("warm_up", mode)
    for trial, mode in turns * (EXPORTED_ROUNDS if case.is_exported else ROUNDS):
        trial.seconds.setdefault(mode, []).append(trial.ask("time_batch", mode))

    for trial in trials:
        kind = "wrong" if trial is ours else "peer_failed"
        yield from (Failure(kind, f"{_label(case)}: {each}") for each in trial.failures)
    mode = EXPORTED if case.is_exported else ours.fastest()
    seconds = ours.median(mode)
    peer_mode = peers[0].fastest() if peers else ""
    peer_seconds = peers[0].median(peer_mode) if peers else None
    if case.is_exported:
        peer_mode, peer_seconds = "none: Pumice's torch.compile", ours.median(ours.fastest())
    # A CUDA graph's own memory is not counted, so only training's peaks can be compared.
    shows_memory = isinstance(case, DecoderCase) or case.recipe
    if seconds:
        yield Measurement(
            group=case.group,
            subgroup=case.subgroup,
            name=case.name,
            dtype=dtype_name(case.dtype),
            in_figure=not case.is_exported,
            seconds=seconds,
            peer_seconds=peer_seconds,
            ratio=peer_seconds and peer_seconds / seconds,
            error=ours.errors[mode],
            peak_bytes=ours.peak_bytes[mode],
            peer_peak_bytes=peers[0].peak_bytes[peer_mode]
            if peers and peer_seconds and shows_memory
            else 0,
            unit="",
            amount=0,
            resident_bytes=ours.resident_bytes,
            peer_mode=peer_mode,
            eager_seconds=ours.median(UNCOMPILED),
            compile_seconds=ours.ask("compile_seconds"),
            peer_compile_seconds=peers[0].ask("compile_seconds") if peers else None,
        )
    for trial in trials:
        trial.ask("empty_cache")


class SideBySide:
    def __init__(self, small: bool, peer: str | None, memory: float, timeout: float) -> None:
        """`memory` is the bytes that each side may take. Without a peer, Pumice judges itself."""
        self.small = small
        self.sides = ["pumice", peer] if peer else ["pumice"]
        self.memory = memory
        self.timeout = timeout
        self.peer_device = ""

    def measure(self, cases: list[ModelCase]) -> Iterator[Outcome]:
        models: dict[str, list[ModelCase]] = {}
        for case in cases:
            models.setdefault(case.model, []).append(case)
        wave: list[list[ModelCase]] = []
        for model in models.values():
            if (needed := model[0].needed_bytes) > self.memory:
                why = f"it needs {needed / 1e9:.3g} GB, and a side has {self.memory / 1e9:.3g} GB"
                yield from (Failure("skipped", f"{_label(case)}: {why}") for case in model)
                continue
            if sum(case.needed_bytes for case, *_ in (*wave, model)) > self.memory:
                yield from self._measure_together(wave)
                wave = []
            wave.append(model)
        if wave:
            yield from self._measure_together(wave)

    def _measure_together(self, models: list[list[ModelCase]]) -> Iterator[Outcome]:
        processes = [
            [BackEnd(side, module=case.worker, timeout=self.timeout) for side in self.sides]
            for case, *_ in models
        ]
        everyone = [back_end for sides in processes for back_end in sides]
        with ThreadPoolExecutor(len(everyone)) as pool:
            try:
                for cases in zip_longest(*models):
                    pairs = zip(cases, processes, strict=True)
                    yield from self._round(pool, {case: sides for case, sides in pairs if case})
            finally:
                list(pool.map(BackEnd.close, everyone))

    def _round(
        self, pool: ThreadPoolExecutor, cases: dict[ModelCase, list[BackEnd]]
    ) -> Iterator[Outcome]:
        """One case of each model. None is timed until all have been prepared."""
        trials: dict[ModelCase, list[_Trial]] = {}
        preparing = []
        with contextlib.ExitStack() as folders:
            for case, sides in cases.items():
                folder = Path(folders.enter_context(tempfile.TemporaryDirectory()))
                trials[case] = [
                    _Trial(side, folder) for side in (sides[:1] if case.is_exported else sides)
                ]
                preparing += [
                    pool.submit(trial.prepare, self.small, case, trial is trials[case][-1])
                    for trial in trials[case]
                ]
            for each in preparing:
                each.result()
            for case, (ours, *peers) in trials.items():
                for peer in peers:
                    self.peer_device = self.peer_device or peer.ask("describe") or ""
                yield from _finish(case, [ours, *peers])
