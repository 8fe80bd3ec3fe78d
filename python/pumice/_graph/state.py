"""The state of an exported model: the buffers that it changes, such as a key-value cache."""

from __future__ import annotations

import itertools
import json
import zipfile
from collections.abc import Iterable
from typing import IO, Any

import torch
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

PAYLOAD_LISTS = (
    "data/weights/model_weights_config.json",
    "data/constants/model_constants_config.json",
)


def identity(tensor: torch.Tensor) -> Any:
    """A key that is equal for tied tensors, and only for them."""
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def names(program: ExportedProgram) -> list[str]:
    """The program must be functional, as a lowered one is."""
    specs = program.graph_signature.output_specs
    return [s.target for s in specs if s.kind == OutputKind.BUFFER_MUTATION and s.target]


def _store_of(program: ExportedProgram, name: str) -> dict[str, Any]:
    store: dict[str, Any] = program.state_dict if name in program.state_dict else program.constants
    return store


def merge_aliases(program: ExportedProgram) -> None:
    """Tracing takes a buffer that is reached through another object, as Transformers' caches are,
    for a constant of its own. PyTorch cannot then make a write to it functional."""
    signature = program.graph_signature
    placeholders = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    kinds = (InputKind.BUFFER, InputKind.CONSTANT_TENSOR)
    firsts: dict[Any, str] = {}
    merged, changed = set(), names(program)
    for spec in [spec for kind in kinds for spec in signature.input_specs if spec.kind == kind]:
        assert spec.target
        tensor, name = _store_of(program, spec.target)[spec.target], spec.arg.name
        if tensor.layout != torch.strided or tensor.numel() == 0 or spec.target in changed:
            continue
        if (first := firsts.setdefault(identity(tensor), name)) != name:
            with program.graph_module._set_replace_hook(signature.get_replace_hook()):
                placeholders[name].replace_all_uses_with(placeholders[first])
            program.graph.erase_node(placeholders[name])
            del _store_of(program, spec.target)[spec.target]
            merged.add(name)
        elif tensor.grad_fn:  # which tracing has left on it, and PyTorch would warn of
            _store_of(program, spec.target)[spec.target] = tensor.detach()
    signature.input_specs = [spec for spec in signature.input_specs if spec.arg.name not in merged]
    program.graph_module.recompile()


def find_overlaps(program: ExportedProgram) -> dict[str, str]:
    """For each stored tensor whose range of memory meets another's, the name of that other."""
    ranges = []
    for spec in program.graph_signature.input_specs:
        tensor = spec.target and _store_of(program, spec.target)[spec.target]
        if isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided and tensor.numel():
            last = sum(
                (n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True)
            )
            start = tensor.data_ptr()
            ranges.append((start, start + (last + 1) * tensor.itemsize, str(spec.target)))
    overlaps: dict[str, str] = {}
    for (_, end, first), (start, _, second) in itertools.combinations(sorted(ranges), 2):
        if start < end:
            overlaps |= {first: second, second: first}
    return overlaps


def refuse_overlaps(overlaps: dict[str, str], buffers: Iterable[str]) -> None:
    for name in buffers:
        if name in overlaps:
            raise NotImplementedError(
                f"cannot export a model that changes a buffer while {name} and {overlaps[name]} "
                "share memory"
            )


def store_apart(lowered: ExportedProgram) -> None:
    """Makes each initial value row-major in a storage of its own, or a fake tensor if it is all
    zeros: PyTorch saves no bytes for that, and loads an empty entry as zeros."""
    lowered._state_dict, lowered._constants = dict(lowered.state_dict), dict(lowered.constants)
    fakes = FakeTensorMode()
    for name in names(lowered):
        store = _store_of(lowered, name)
        store[name] = value = store[name].detach().clone(memory_format=torch.contiguous_format)
        if not value.view(-1).view(torch.uint8).any():
            store[name] = fakes.from_tensor(value, static_shapes=True)


def untie_zeros(lowered: ExportedProgram, file: IO[bytes]) -> None:
    """PyTorch has saved all fake tensors of a dtype in one entry, and would load them as one."""
    zeros = [n for n in names(lowered) if isinstance(_store_of(lowered, n)[n], FakeTensor)]
    if not zeros:
        return
    with zipfile.ZipFile(file, "a") as archive:
        folder = archive.namelist()[0].partition("/")[0]
        for listing in (f"{folder}/{each}" for each in PAYLOAD_LISTS):
            listed = json.loads(archive.read(listing))
            for number, name in enumerate(zeros):
                if payload := listed["config"].get(name):
                    payload["path_name"] += f"_zeros_{number}"
                    archive.writestr(f"{listing.rpartition('/')[0]}/{payload['path_name']}", b"")
            # Dropping the old list from the directory spares copying the weights to a new file.
            archive.filelist.remove(archive.NameToInfo.pop(listing))
            archive.writestr(listing, json.dumps(listed))
