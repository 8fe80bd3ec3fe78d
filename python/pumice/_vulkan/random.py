"""Seeds and states of the default generators. None of this opens a device."""

from __future__ import annotations

import secrets
from collections.abc import Iterable

import torch

from pumice import _C
from pumice._vulkan.devices import DeviceLike, current_device, device_count, index_of


def _unsigned(seed: int) -> int:
    return int(seed) % 2**64


def manual_seed(seed: int) -> None:
    _C.set_rng_state(current_device(), _unsigned(seed), 0)


def manual_seed_all(seed: int) -> None:
    for index in range(_C.MAX_DEVICES):
        _C.set_rng_state(index, _unsigned(seed), 0)


def seed() -> None:
    manual_seed(secrets.randbits(64))


def seed_all() -> None:
    manual_seed_all(secrets.randbits(64))


def initial_seed() -> int:
    return _C.rng_state(current_device())[0]


def get_rng_state(device: DeviceLike = None) -> torch.Tensor:
    """The same 16 bytes as `torch.Generator.get_state` gives."""
    words = _C.rng_state(index_of(device))
    return torch.tensor(words, dtype=torch.uint64, device="cpu").view(torch.uint8)


def set_rng_state(new_state: torch.Tensor, device: DeviceLike = None) -> None:
    if new_state.dtype != torch.uint8 or new_state.shape != (16,):
        raise RuntimeError("a Vulkan generator's state is a tensor of 16 uint8")
    _C.set_rng_state(index_of(device), *new_state.cpu().clone().view(torch.uint64).tolist())


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
