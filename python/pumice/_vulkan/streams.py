"""Streams and events. A device has one in-order stream, which every `Stream` of it stands for."""

from __future__ import annotations

import contextlib

import torch

from pumice._name import NAME
from pumice._vulkan.devices import DeviceLike, device, existing_index


class _OnVulkan(type):
    """For a class that stands for the objects of a PyTorch class that are on a Vulkan device.

    They cannot be a subclass: PyTorch makes streams itself, and refuses a subclass of Event as the
    argument of elapsed_time.
    """

    _stands_for: type[torch.Stream | torch.Event]

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls._stands_for) and instance.device.type == NAME


class Stream(metaclass=_OnVulkan):
    """A `torch.Stream`. Work on it runs in order with all other work on its device."""

    _stands_for = torch.Stream

    def __new__(cls, device: DeviceLike = None, priority: int = 0) -> torch.Stream:  # type: ignore[misc]
        return torch.Stream(torch.device(NAME, existing_index(device)), priority=priority)


class Event(metaclass=_OnVulkan):
    """A `torch.Event`: a point in a device's stream, to wait for or to time."""

    _stands_for = torch.Event

    def __new__(cls, enable_timing: bool = False, blocking: bool = False) -> torch.Event:  # type: ignore[misc]
        return torch.Event(NAME, enable_timing=enable_timing, blocking=blocking)


def current_stream(device: DeviceLike = None) -> torch.Stream:
    return torch.accelerator.current_stream(existing_index(device))


def default_stream(device: DeviceLike = None) -> torch.Stream:
    return current_stream(device)


def set_stream(stream: torch.Stream | None) -> None:
    """Makes the stream's device current."""
    if stream is not None:
        torch.accelerator.set_stream(stream)


def stream(stream: torch.Stream | None) -> contextlib.AbstractContextManager[object]:
    """A context in which the stream's device is current. None changes nothing."""
    # Entering the stream itself would do nothing, since it is already its device's current one.
    return contextlib.nullcontext() if stream is None else device(stream.device)
