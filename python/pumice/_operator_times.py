"""Makes `torch.profiler` ask the device for each operator's time."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from torch._C._profiler import ProfilerState
from torch.autograd.profiler import profile

from pumice import _C
from pumice._name import NAME


def _times_vulkan(profiler: Any) -> bool:
    return bool(profiler.enabled and profiler.use_cpu and profiler.use_device == NAME)


def install() -> None:
    """PyTorch expects a Kineto plug-in of the device, which 2.11 has no way to register.

    Its older mode, with an event on each side of an operator, has no switch in `torch.profiler`.
    """
    start, stop = profile._start_trace, profile.__exit__

    @functools.wraps(start)
    def start_timing(profiler: Any) -> None:
        if _times_vulkan(profiler):
            profiler.profiler_kind = ProfilerState.KINETO_PRIVATEUSE1_FALLBACK
        _C.own_backward_faults()  # which cannot be arranged under the profiler
        start(profiler)  # type: ignore[no-untyped-call]
        if _times_vulkan(profiler):
            _C.start_timing_operators()

    @functools.wraps(stop)
    def stop_timing(profiler: Any, *exception: Any) -> Any:
        try:
            with contextlib.ExitStack() as waits:
                # A fault at PyTorch's own wait would leave its profiler running.
                if profiler.enabled and profiler.use_device == NAME:
                    waits.callback(_C.synchronize, _C.current_device())
                if _times_vulkan(profiler):
                    _C.stop_timing_operators()
        finally:
            suppresses = stop(profiler, *exception)  # type: ignore[no-untyped-call]
        return suppresses

    for name, method in (("_start_trace", start_timing), ("__exit__", stop_timing)):
        setattr(profile, name, method)
