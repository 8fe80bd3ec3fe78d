"""Reads and writes .pt2 files."""

from __future__ import annotations

import importlib
import json
import os
import shutil
import zipfile
from pathlib import Path

import torch
from torch.export import ExportedProgram

from pumice import _C
from pumice._files import drafting, open_seekable, temporary_file
from pumice._graph import dynamic_sizes, lowering
from pumice._graph.state import PAYLOAD_LISTS

_KEPT = ("models/model.json", "archive_format", "archive_version", "byteorder", ".data/version")
_SAMPLE_INPUTS = "data/sample_inputs/model.pt"


def write(program: ExportedProgram, path: Path, float16_weights: bool, bits: int | None) -> None:
    """The file appears whole, and only once the engine has read it."""
    lowered = lowering.lower(program, float16_weights, bits)
    with drafting(path) as draft:
        with draft.open("w+b") as file:
            lowering.save(lowered, file)
        try:
            _C.check_archive(os.fsencode(draft))
        except RuntimeError as error:
            raise NotImplementedError(f"cannot export this model: {error}") from None


def _copy_without_pickles(source: zipfile.ZipFile, copy: zipfile.ZipFile) -> None:
    folder = source.namelist()[0].partition("/")[0] if source.namelist() else ""
    if f"{folder}/{_KEPT[0]}" not in source.namelist():
        raise ValueError("it is not a .pt2 archive from torch.export.save")
    if f"{folder}/extra/{lowering.MANIFEST}" in source.namelist():
        raise ValueError("it is already lowered; convert the original")
    names = [*_KEPT, *PAYLOAD_LISTS]
    for listing in PAYLOAD_LISTS:
        for name, payload in json.loads(source.read(f"{folder}/{listing}"))["config"].items():
            if payload["use_pickle"] or not payload["path_name"].startswith(("weight_", "tensor_")):
                raise ValueError(f"the weight {name} is pickled, and Pumice unpickles nothing")
            names.append(f"{listing.rpartition('/')[0]}/{payload['path_name']}")
    for name in dict.fromkeys(names):
        with (
            source.open(f"{folder}/{name}") as old,
            copy.open(f"{folder}/{name}", "w", force_zip64=True) as new,
        ):
            shutil.copyfileobj(old, new)
    copy.writestr(f"{folder}/{_SAMPLE_INPUTS}", b"")


def read(path: Path) -> ExportedProgram:
    """PyTorch's loader would unpickle what it finds, so it is given a copy with no such thing."""
    with open_seekable(path) as file, temporary_file() as cleaned:
        try:
            with zipfile.ZipFile(file) as source, zipfile.ZipFile(cleaned, "w") as copy:
                _copy_without_pickles(source, copy)
                graph = next(name for name in source.namelist() if name.endswith(_KEPT[0]))
                needs_torchvision = b'"torch.ops.torchvision.' in source.read(graph)
        except zipfile.BadZipFile as error:
            raise RuntimeError(f"{path}: it is not a whole .pt2 archive ({error})") from None
        except (KeyError, TypeError, ValueError) as error:
            raise RuntimeError(f"{path}: {error}") from None
        cleaned.seek(0)
        try:
            if needs_torchvision:
                importlib.import_module("torchvision")
            program = torch.export.load(cleaned)
        except Exception as error:
            raise RuntimeError(
                f"{path}: PyTorch {torch.__version__} cannot load it: {error}"
            ) from error
    dynamic_sizes.mend_loaded(program)
    return program
