"""torch.distributed looks up the back end for a device, and by default serves that device alone."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any


def patch(c10d: ModuleType) -> None:
    c10d.Backend.backend_capability["gloo"].append("vulkan")
    c10d.Backend.default_device_backend_map["vulkan"] = "gloo"
    configure = c10d.BackendConfig.__init__

    @functools.wraps(configure)
    def with_the_cpu(self: Any, *args: Any, **kwargs: Any) -> None:
        configure(self, *args, **kwargs)
        # The device's collectives go by way of the CPU's back end.
        if backend := self.device_backend_map.get("vulkan"):
            self.device_backend_map = {"cpu": backend, **self.device_backend_map}

    c10d.BackendConfig.__init__ = with_the_cpu
