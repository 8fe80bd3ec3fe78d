"""`ProfilerActivity.CUDA` times the device's operators, and starts nothing of CUDA's."""

from __future__ import annotations

import functools
from typing import Any

from torch._C._profiler import ProfilerState
from torch.autograd.profiler import profile


def install() -> None:
    construct = profile.__init__

    @functools.wraps(construct)
    def without_cupti(self: Any, *args: Any, **options: Any) -> None:
        is_asked = options.pop("use_cuda", False) or options.get("use_device") == "cuda"
        if is_asked:
            options |= {"use_device": None, "use_cpu": True}
        construct(self, *args, **options)
        if is_asked:
            self.use_device = "cuda"
            self.profiler_kind = ProfilerState.KINETO_PRIVATEUSE1_FALLBACK

    setattr(profile, "__init__", without_cupti)  # noqa: B010
